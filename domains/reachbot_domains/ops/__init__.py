"""Check services and the host, search logs, and restart a service once a person agrees."""

from reachbot_domains.ops.tools import domain

__all__ = ["domain"]
