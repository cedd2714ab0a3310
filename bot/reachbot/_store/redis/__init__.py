"""The store for replicas: Redis 7 or Valkey, alone or behind Sentinel."""
