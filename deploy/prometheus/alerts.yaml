groups:
  - name: edgeledger
    rules:
      - alert: ChainStalled
        # No empty block is ever made, so a still chain is a fault only while records wait.
        expr: >-
          sum(edgeledger_mempool_records) > 0
          and sum(changes(edgeledger_chain_height[20s])) == 0
          and max(edgeledger_run_active) == 1
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: Records are waiting, and no block has been committed for 30 s.
          description: A quorum of the validators is probably down or cut off.

      - alert: NodeDown
        expr: up{job="edgeledger"} == 0
        for: 6s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} does not answer."
          description: Unless the scenario has killed or paused it, read its log.

      - alert: HostOverloaded
        expr: histogram_quantile(0.95, sum by (le, node) (rate(edgeledger_host_lag_seconds_bucket[20s]))) > 0.05
        for: 10s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} runs one event in twenty more than 50 ms late."
          description: The host is distorting the run. Raise time_scale, lower work_scale, or free some cores.
