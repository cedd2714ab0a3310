"""Answers from a company's documents and team notes, each with its source."""

from reachbot_domains.knowledge.tools import domain

__all__ = ["domain"]
