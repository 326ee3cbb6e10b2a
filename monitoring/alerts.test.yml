# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 10s

tests:
  - name: a storm in agent_a fires after a minute, summed over replicas, and then clears
    interval: 10s
    input_series:
      - series: stormbreak_caller_calls_total{job="a", instance="1", mode="immediate", outcome="failure"}
        values: 0+100x60
      - series: stormbreak_caller_calls_total{job="a", instance="2", mode="immediate", outcome="success"}
        values: 0+100x60
      - series: stormbreak_caller_attempts_total{job="a", instance="1", mode="immediate", outcome="failure"}
        values: 0+500x30 15100+100x29
      - series: stormbreak_caller_attempts_total{job="a", instance="2", mode="immediate", outcome="success"}
        values: 0+100x60
    alert_rule_test:
      - {eval_time: 50s, alertname: RetryAmplification}
      - eval_time: 2m
        alertname: RetryAmplification
        exp_alerts:
          - exp_labels: {job: a, mode: immediate, severity: critical}
            exp_annotations:
              summary: a (immediate) sends 3.0 attempts for each call.
              description: &storm >-
                Most of the load on its backend is retries, which can keep the backend down after
                the fault has gone. Cut the attempts, or give the policy a budget.
      - {eval_time: 6m, alertname: RetryAmplification}

  - name: in a service, only a busy policy above twice its load fires
    interval: 10s
    input_series:
      - {series: 'stormbreak_calls_total{job="shop", policy="storm"}', values: 0+100x30}
      - {series: 'stormbreak_attempts_total{job="shop", policy="storm"}', values: 0+210x30}
      - {series: 'stormbreak_calls_total{job="shop", policy="flaky"}', values: 0+100x30}
      - {series: 'stormbreak_attempts_total{job="shop", policy="flaky"}', values: 0+190x30}
      - {series: 'stormbreak_calls_total{job="shop", policy="quiet"}', values: 0+1x30}
      - {series: 'stormbreak_attempts_total{job="shop", policy="quiet"}', values: 0+5x30}
      - {series: 'stormbreak_calls_total{job="shop", policy="idle"}', values: 0+0x30}
      - {series: 'stormbreak_attempts_total{job="shop", policy="idle"}', values: 0+0x30}
    alert_rule_test:
      - eval_time: 4m
        alertname: RetryAmplification
        exp_alerts:
          - exp_labels: {job: shop, policy: storm, severity: critical}
            exp_annotations:
              summary: shop (storm) sends 2.1 attempts for each call.
              description: *storm

  - name: a budget that ends many calls fires after two minutes, and no other stop does
    interval: 10s
    input_series:
      - {series: 'stormbreak_calls_total{job="shop", policy="spent"}', values: 0+100x30}
      - series: stormbreak_stops_total{job="shop", policy="spent", reason="budget_exhausted"}
        values: 0+6x30
      - {series: 'stormbreak_calls_total{job="shop", policy="late"}', values: 0+100x30}
      - series: stormbreak_stops_total{job="shop", policy="late", reason="budget_exhausted"}
        values: 0+4x30
      - series: stormbreak_stops_total{job="shop", policy="late", reason="deadline"}
        values: 0+50x30
      - {series: 'stormbreak_caller_calls_total{job="a", mode="token-bucket"}', values: 0+100x30}
      - series: stormbreak_caller_stops_total{job="a", mode="token-bucket", reason="budget_exhausted"}
        values: 0+30x30
    alert_rule_test:
      - {eval_time: 110s, alertname: RetryBudgetExhausted}
      - eval_time: 4m
        alertname: RetryBudgetExhausted
        exp_alerts:
          - exp_labels: {job: shop, policy: spent, severity: warning}
            exp_annotations:
              summary: shop (spent) has no retry budget for 6% of its calls.
              description: &spent >-
                The backend fails more often than the budget can cover. Look at the backend first:
                a larger budget would add to its load.
          - exp_labels: {job: a, mode: token-bucket, severity: warning}
            exp_annotations:
              summary: a (token-bucket) has no retry budget for 30% of its calls.
              description: *spent
