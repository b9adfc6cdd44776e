# Written by `python -m edgeledger.deploy.generate`: change that, not this. See docs/deployment.md.
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [alerts.yaml]
scrape_configs:
- job_name: edgeledger
  static_configs:
  - targets: ['edge-1:9100']
    labels: {node: edge-1, role: edge}
  - targets: ['edge-2:9100']
    labels: {node: edge-2, role: edge}
  - targets: ['edge-3:9100']
    labels: {node: edge-3, role: edge}
  - targets: ['edge-4:9100']
    labels: {node: edge-4, role: edge}
  - targets: ['edge-5:9100']
    labels: {node: edge-5, role: edge}
  - targets: ['cloud:9100']
    labels: {node: cloud, role: cloud}
  - targets: ['cell-1:9100']
    labels: {node: cell-1, role: cell}
  - targets: ['cell-2:9100']
    labels: {node: cell-2, role: cell}
  - targets: ['cell-3:9100']
    labels: {node: cell-3, role: cell}
  - targets: ['cell-4:9100']
    labels: {node: cell-4, role: cell}
  - targets: ['cell-5:9100']
    labels: {node: cell-5, role: cell}
  - targets: ['controller:9100']
    labels: {node: controller, role: controller}
