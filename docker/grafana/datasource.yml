apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    basicAuth: true
    basicAuthUser: procshift
    secureJsonData:
      basicAuthPassword: $__file{/secrets/prometheus/password}
    jsonData:
      # The scrape interval, from which Grafana works out its steps and $__rate_interval.
      timeInterval: 15s
