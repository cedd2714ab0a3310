"""Wiring, workers, the outbox and timers; starting, reloading and stopping."""
