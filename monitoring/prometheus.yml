# Scrapes the agents where `stormbreak up` and `docker compose up` put them.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: agent_a
    static_configs:
      - targets: ["127.0.0.1:8000"]
  - job_name: agent_b
    static_configs:
      - targets: ["127.0.0.1:8001"]
