"""Logs, metrics and spans, and keeping secrets out of them."""
