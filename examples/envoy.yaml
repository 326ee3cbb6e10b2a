# An Envoy on port 10000 in front of agent_b, with the retries of `metastable` and no retry budget.
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: callers
                access_log:
                  - name: envoy.access_loggers.stdout
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog}
                route_config:
                  virtual_hosts:
                    - name: backend
                      domains: ["*"]
                      include_request_attempt_count: true
                      routes:
                        - match: {prefix: /}
                          route:
                            cluster: backend
                            timeout: 5s
                            retry_policy:
                              retry_on: 5xx
                              num_retries: 2
                              per_try_timeout: 1s
                              retry_back_off: {base_interval: 0.1s, max_interval: 1s}
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: backend
      track_cluster_stats: {timeout_budgets: true}
      circuit_breakers:
        thresholds:
          - max_retries: 1000000
            max_connections: 1000000
            max_pending_requests: 1000000
            max_requests: 1000000
      load_assignment:
        cluster_name: backend
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8001}}}
