"""What the guard tells a tool that restricts rows itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue


@dataclass(frozen=True, slots=True, kw_only=True)
class RowRule:
    """One rule's `rows`, worked out for one person."""

    allowed: Mapping[str, tuple[JsonValue, ...]]
    """For a field or link, the values that it may have. There is at least one, and none is empty."""
    open: frozenset[str] = frozenset()
    """The entities that this rule leaves unrestricted."""
