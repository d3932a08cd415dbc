global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [rules.yml]

# One job for each group of workers. A shadow needs its own, such as rumorwatch-shadow.
scrape_configs:
  - job_name: rumorwatch
    dns_sd_configs:
      - {names: [worker], type: A, port: 6066, refresh_interval: 15s}
