"""Schedules: calls that run by the clock."""
