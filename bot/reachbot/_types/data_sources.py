"""What the guard and `reach check` need to know of a domain that answers questions about tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class SettingsFinding:
    path: tuple[str | int, ...]
    """Of the key, from the domain's own settings down."""
    message: str
    is_error: bool = True


class SettingsError(ValueError):
    """Raised by a lifespan whose settings do not fit its system, so that each fault is reported with its line."""

    def __init__(self, *findings: SettingsFinding) -> None:
        super().__init__("; ".join(finding.message for finding in findings))
        self.findings = findings


@runtime_checkable
class DataSource(Protocol):
    """The resources of such a domain."""

    @property
    def mirrors(self) -> str | None:
        """The domain whose `bind` rules hold here too."""

    @property
    def bound_fields(self) -> Mapping[str, str]:
        """For an argument that may be bound there, the field that it restricts here."""

    @property
    def shares_table_with(self) -> Sequence[str]:
        """The domains whose tables this one reads under rules of its own."""

    @property
    def hideable(self) -> Sequence[str]:
        """The full names that `hide` can take."""

    def review(self, *, live: bool) -> list[SettingsFinding]:
        """The checks that are too slow or too strict for every start. Blocks."""
