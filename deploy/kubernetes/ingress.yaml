# Only these paths, so that /metrics stays inside the cluster.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: reach
  # The largest upload. Another controller has a setting of its own.
  annotations: {nginx.ingress.kubernetes.io/proxy-body-size: 20m}
spec:
  tls:
    - {hosts: [reach.example.com], secretName: reach-tls}
  rules:
    - host: reach.example.com
      http:
        paths:
          - {path: /hooks, pathType: Prefix, backend: &reach {service: {name: reach, port: {name: http}}}}
          - {path: /v1, pathType: Prefix, backend: *reach}
          - {path: /events, pathType: Prefix, backend: *reach}
          - {path: /chat, pathType: Prefix, backend: *reach}
          - {path: /admin, pathType: Prefix, backend: *reach}
          - {path: /mcp, pathType: Prefix, backend: *reach}
          - {path: /scim, pathType: Prefix, backend: *reach}
          - {path: /.well-known, pathType: Prefix, backend: *reach}
          - {path: /, pathType: Exact, backend: *reach}
