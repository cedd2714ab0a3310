"""Questions about a company's tables, which an admin describes once."""

from reachbot_domains.data.tools import domain

__all__ = ["domain"]
