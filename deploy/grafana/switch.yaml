# compose.yaml's grafana service extends the one that EDGELEDGER_GRAFANA names. Scaling it to zero would not do:
# Compose would still pull its image.
services:
  "on": {}
  "off":
    profiles: [grafana]
