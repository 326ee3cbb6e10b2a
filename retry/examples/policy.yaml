mode: ratio-budget
max_attempts: 4
base: 20ms
cap: 2s
attempt_timeout: 500ms
deadline: 3s
budget:
  kind: ratio
  percent: 20
  reserve_per_second: 0.5
