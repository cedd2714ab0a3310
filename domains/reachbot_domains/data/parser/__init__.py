"""Reads a question about the data with no language model. Its words are the model's own, and the language packs'."""

from reachbot_domains.data.parser.interpreting import understand

__all__ = ["understand"]
