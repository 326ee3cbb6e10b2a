apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: payments}
spec:
  hosts: [payments]
  http:
    - route: [{destination: {host: payments}}]
      timeout: 5s
      retries: {attempts: 2, perTryTimeout: 1s, backoff: 100ms, retryOn: 5xx}
