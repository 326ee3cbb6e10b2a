version: 1
name: batch
about: A job sends 300 calls at once to an API that allows 50 a second, and says when to come back.
duration: 1s
backend:
  service_time: {kind: exponential, mean: 40ms}
  rate_limit: {per_second: 50, retry_after: 1s}
clients:
  - {name: job, bursts: {size: 300}}
policy: {max_attempts: 8, base: 200ms, cap: 5s, attempt_timeout: 2s, deadline: 30s}
