version: 1
name: short-outage
about: A brief outage and a flaky spell with capacity to spare, so far from any tipping point.
duration: 10s
backend:
  workers: 15
  queue: 100
  service_time: {kind: exponential, mean: 10ms}
faults:
  - {from: 2s, to: 4s, failure_rate: 1}
  - {from: 6s, to: 9s, failure_rate: 0.4}
clients:
  - {name: web, rate: 100}
policy: {max_attempts: 3, base: 200ms, cap: 1s, attempt_timeout: 2s, deadline: 10s}
