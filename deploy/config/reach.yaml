# A starting point for Compose and Kubernetes. Every replica reads this file, and picks up edits while it runs.
version: 1
server: {host: 0.0.0.0, port: 8080, public_url: "${PUBLIC_URL}"}
store: "redis://:${REDIS_PASSWORD}@redis:6379/0"
audit: {key: "${AUDIT_KEY}"}
logging: {format: json}

tenants:
  main:
    channels:
      web: {type: web}
      api: {type: api, token: "${API_TOKEN}"}
    roles:
      admin: {allow: ["*"], console: true}
    users:
      admin: {roles: [admin]}
