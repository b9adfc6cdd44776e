# Cases for `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yaml]
evaluation_interval: 2s
tests:
  - name: a chain that stops while records wait, but not one that grows or has nothing to do
    interval: 2s
    input_series:
      - {series: edgeledger_run_active, values: 1x90}
      - {series: edgeledger_chain_height, values: 0+2x30 60x60}
      - {series: edgeledger_mempool_records, values: 5x30 0x30 5x30}
    promql_expr_test:
      - {eval_time: 50s, expr: ALERTS, exp_samples: []}
      - {eval_time: 120s, expr: ALERTS, exp_samples: []}
      - eval_time: 140s
        expr: count by (alertname, alertstate) (ALERTS)
        exp_samples: [{labels: '{alertname="ChainStalled", alertstate="firing"}', value: 1}]

  - name: a node that stays down, but not one that misses a scrape
    interval: 2s
    input_series:
      - {series: 'up{job="edgeledger", node="edge-1"}', values: 1x5 0x10}
      - {series: 'up{job="edgeledger", node="edge-2"}', values: 1x9 0 1x5}
    promql_expr_test:
      - eval_time: 20s
        expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="NodeDown", node="edge-1"}', value: 1}]

  - name: a node whose events run late, but not one with a rare late event
    interval: 2s
    input_series:
      - {series: 'edgeledger_host_lag_seconds_bucket{node="edge-1", le="0.05"}', values: 0+80x20}
      - {series: 'edgeledger_host_lag_seconds_bucket{node="edge-1", le="0.25"}', values: 0+100x20}
      - {series: 'edgeledger_host_lag_seconds_bucket{node="edge-1", le="+Inf"}', values: 0+100x20}
      - {series: 'edgeledger_host_lag_seconds_bucket{node="edge-2", le="0.05"}', values: 0+99x20}
      - {series: 'edgeledger_host_lag_seconds_bucket{node="edge-2", le="0.25"}', values: 0+100x20}
      - {series: 'edgeledger_host_lag_seconds_bucket{node="edge-2", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - eval_time: 30s
        expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="HostOverloaded", node="edge-1"}', value: 1}]
