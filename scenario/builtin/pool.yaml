version: 1
name: pool
about: Sixty workers each take the next job when theirs has ended, so giving up sooner only sends more work to a database that is short of connections.
duration: 50s
backend:
  workers: 20
  queue: 400
  service_time: {kind: exponential, mean: 80ms}
faults:
  - {from: 10s, to: 20s, workers: 2}
clients:
  - {name: workers, loop: {workers: 60, pause: 250ms}, instances: 4}
policy: {max_attempts: 3, base: 50ms, cap: 500ms, attempt_timeout: 400ms, deadline: 3s}
