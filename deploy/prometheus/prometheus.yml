global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: wolfram
    # Keeps the service's own `instance` and `service` labels.
    honor_labels: true
    static_configs:
      - targets: ["wolfram:8080"]
