"""Duties."""

from reachbot._runtime.looping import Duty

DUTIES: dict[str, Duty] = {}
