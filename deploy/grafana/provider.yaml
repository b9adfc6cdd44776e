apiVersion: 1
providers:
  - name: edgeledger
    type: file
    disableDeletion: true
    options:
      path: /etc/grafana/dashboards
