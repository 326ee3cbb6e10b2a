# Every key of a scenario with several services. Later releases must read it as it is.
version: 1
name: shop
duration: 30s
services:
  - name: gateway
    instances: 3
    waiting: release
    parallel: true
    calls:
      - {to: orders, policy: {attempt_timeout: 1s, deadline: none}}
      - {to: reviews, share: 20%, optional: true, mode: none}
  - name: orders
    workers: 8
    queue: 100
    abandoned: drop
    calls:
      - {to: db, times: 2, policy: {max_attempts: 2}}
  - name: reviews
    host: api
    route: /reviews
    rate_limit: {per_second: 50, retry_after: 1s}
  - name: db
    service_time:
      kind: mixture
      parts:
        - {share: 90%, service_time: {kind: constant, value: 10ms}}
        - {share: 10%, service_time: {kind: exponential, mean: 110ms}}
faults:
  - {service: db, from: 10s, to: 20s, workers: 1, delay: 50ms}
  - {service: orders, from: 10s, to: 20s, workers: 0}
clients:
  - name: web
    to: gateway
    curve: [{at: 5s, rate: 100}, {at: 10s, rate: 0}, {at: 20s, rate: 50}]
    policy: {deadline: 3s}
  - name: jobs
    to: orders
    loop: {workers: 4, pause: 60ms}
policy: {max_attempts: 3, base: 50ms, attempt_timeout: 2s, deadline: 5s}
modes:
  - token-bucket
  - name: one-layer
    policy: {mode: none, attempt_timeout: 1500ms}
    hops:
      - {from: orders, to: db, policy: {mode: full-jitter}}
    services:
      - {name: orders, queue: null, order: lifo}
