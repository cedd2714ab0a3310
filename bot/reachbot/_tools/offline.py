"""Assembling the bot without reaching any of its systems, as `reach check` does."""

from contextvars import ContextVar

OFFLINE = ContextVar("offline", default=False)
"""While it is set, whatever would connect as it is opened does not. Tasks and threads started then inherit it."""
