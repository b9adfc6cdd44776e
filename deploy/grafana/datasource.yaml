apiVersion: 1
datasources:
  - name: Prometheus
    uid: edgeledger-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    editable: false
    jsonData:
      timeInterval: 2s # The scrape interval, from which Grafana derives the window of every rate.
