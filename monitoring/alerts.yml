# For a service that calls Policy::record_metrics (label `policy`), and for agent_a (label `mode`).
groups:
  - name: stormbreak
    rules:
      - record: job:stormbreak_calls:rate1m
        expr: |
          sum by (job, policy) (rate(stormbreak_calls_total[1m]))
          or sum by (job, mode) (rate(stormbreak_caller_calls_total[1m]))
      - record: job:stormbreak_attempts:rate1m
        expr: |
          sum by (job, policy) (rate(stormbreak_attempts_total[1m]))
          or sum by (job, mode) (rate(stormbreak_caller_attempts_total[1m]))
      - record: job:stormbreak_budget_stops:rate1m
        expr: |
          sum by (job, policy) (rate(stormbreak_stops_total{reason="budget_exhausted"}[1m]))
          or sum by (job, mode) (rate(stormbreak_caller_stops_total{reason="budget_exhausted"}[1m]))

      # Below one call a second, a few unlucky calls would decide either ratio.
      - alert: RetryAmplification
        expr: job:stormbreak_attempts:rate1m / (job:stormbreak_calls:rate1m >= 1) > 2
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.job }} ({{ $labels.policy }}{{ $labels.mode }}) sends
            {{ printf "%.1f" $value }} attempts for each call.
          description: >-
            Most of the load on its backend is retries, which can keep the backend down after the
            fault has gone. Cut the attempts, or give the policy a budget.
      - alert: RetryBudgetExhausted
        expr: job:stormbreak_budget_stops:rate1m / (job:stormbreak_calls:rate1m >= 1) > 0.05
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }} ({{ $labels.policy }}{{ $labels.mode }}) has no retry budget for
            {{ humanizePercentage $value }} of its calls.
          description: >-
            The backend fails more often than the budget can cover. Look at the backend first:
            a larger budget would add to its load.
