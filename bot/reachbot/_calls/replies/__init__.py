"""Wording a result, and getting it to the person."""
