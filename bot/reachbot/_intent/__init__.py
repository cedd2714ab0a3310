"""Understands a message with no model: which tool, which arguments, and when to ask."""

from reachbot._intent.decisions import Decision
from reachbot._intent.matcher import Matcher
from reachbot._intent.steering import steering

__all__ = ["Decision", "Matcher", "steering"]
