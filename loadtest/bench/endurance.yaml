version: 1
name: endurance
about: 5,000 calls a second for a minute, of which one attempt in ten fails.
duration: 60s
backend:
  service_time: {kind: constant, value: 5ms}
  failure_rate: 0.1
clients:
  - {name: web, rate: 5000}
policy: {max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: 5s}
modes: [full-jitter]
