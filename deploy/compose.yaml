# Two replicas behind nginx, on a Redis that syncs every write. Copy .env.example to .env, then: docker compose up -d
name: agent-reach

x-locked-down: &locked-down
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *locked-down
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  env_file: .env
  # The folder, as a mounted file would miss an editor's save.
  volumes: ["./config:/etc/reach:ro"]
  networks: [front, back]
  # Longer than server.grace.
  stop_grace_period: 30s
  depends_on:
    redis: {condition: service_healthy}

services:
  reach-1: *replica
  reach-2: *replica

  proxy:
    <<: *locked-down
    image: nginxinc/nginx-unprivileged:1.28-alpine
    # Plain HTTP, for whatever ends TLS on this machine.
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks: [front]
    # nginx looks the replicas' addresses up when it starts.
    depends_on:
      reach-1: {condition: service_healthy, restart: true}
      reach-2: {condition: service_healthy, restart: true}

  redis:
    <<: *locked-down
    image: redis:7.4-alpine
    user: redis
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
              --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment: {REDISCLI_AUTH: "${REDIS_PASSWORD}"}
    volumes: ["redis:/data"]
    networks: [back]
    healthcheck: {test: "redis-cli ping | grep -q PONG", interval: 2s, start_period: 2m}

networks:
  front: {}
  back: {internal: true}

volumes:
  redis: {}
