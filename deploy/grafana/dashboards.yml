apiVersion: 1
providers:
  - { name: wolfram, type: file, options: { path: /etc/grafana/dashboards } }
