version: 1
name: long-tail
about: One request in a hundred takes fifty times as long, and nothing fails, so only a hedge helps.
duration: 60s
backend:
  workers: 30
  queue: 1000
  service_time:
    kind: mixture
    parts:
      - {share: 99%, service_time: {kind: constant, value: 10ms}}
      - {share: 1%, service_time: {kind: constant, value: 500ms}}
clients:
  - {name: web, rate: 200}
policy:
  max_attempts: 3
  base: 100ms
  cap: 1s
  attempt_timeout: 1s
  deadline: 5s
modes: [token-bucket, hedged]
