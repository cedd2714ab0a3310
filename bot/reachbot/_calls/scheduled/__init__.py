"""Calls that nobody typed."""
