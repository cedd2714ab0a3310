"""Sales reports over the orders table: in chat, by mail, and as files."""

from reachbot_domains.reports.tools import domain

__all__ = ["domain"]
