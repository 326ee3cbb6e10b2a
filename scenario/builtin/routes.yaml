version: 1
name: routes
about: One host serves quick lookups and slow reports. Only reports fall behind, but both share the caller's budget and gate.
duration: 50s
services:
  - name: lookups
    host: api
    route: /users/17
    failure_rate: 2%
    service_time: {kind: exponential, mean: 10ms}
  - name: reports
    host: api
    route: /reports
    workers: 10
    queue: 200
    service_time:
      kind: mixture
      parts:
        - {share: 90%, service_time: {kind: exponential, mean: 100ms}}
        - {share: 10%, service_time: {kind: lognormal, median: 700ms, sigma: 0.3}}
faults:
  - {service: reports, from: 10s, to: 20s, slowdown: 5}
clients:
  - {name: pages, rate: 100, to: lookups, policy: {attempt_timeout: 300ms, deadline: 1s}}
  - {name: exports, rate: 30, to: reports}
shared_policy: true
policy: {max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 2s, deadline: 6s}
