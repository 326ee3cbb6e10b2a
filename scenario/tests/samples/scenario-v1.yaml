# Every key of version 1. Files like this one must open for good, so never edit it.
version: 1
name: checkout
about: A café's checkout, with every key set.
duration: 1.5m
backend:
  workers: 8
  queue: 200
  service_time:
    kind: lognormal
    median: 20ms
    p99: 200ms
  failure_rate: 1%
  abandoned: drop
  order: lifo
faults:
  - from: 10s
    to: 20s
    failure_rate: 0.5
  - {from: 15s, to: 25s, slowdown: 3}
clients:
  - name: web
    rate: 120
    instances: 4
    spikes:
      - {from: 30s, to: 40s, times: 2}
  - name: cron
    bursts: {count: 3, size: 50, every: 30s}
    mode: immediate
shared_policy: true
policy:
  max_attempts: 4
  base: 250us
  factor: 3
  cap: 2s
  attempt_timeout: 500ms
  deadline: none
modes:
  - No_Retry
  - name: budgeted
    policy:
      mode: equal-jitter
      max_attempts: 2
      budget: {kind: concurrency, percent: 10, min_concurrency: 5}
    backend:
      workers: 16
      queue: null
      service_time: {kind: exponential, mean: 10ms}
      failure_rate: 0
      abandoned: serve
      order: fresh-first
  - name: dirb
    backend:
      service_time: {kind: constant, value: 5ms}
