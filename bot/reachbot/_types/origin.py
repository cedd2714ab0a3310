"""Where a request came from, and where a reply goes."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from reachbot._types.digest import digest
from reachbot._types.messages import Chat

TERMINAL = "terminal"
"""The channel of the command line, which every tenant has."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """One account in one chat. The person and their roles are looked up anew each time it is used."""

    channel: str
    chat: Chat
    account: str = ""
    """Empty for a destination, which is nobody's."""
    member: bool = False
    anonymous: bool = False
    user: str | None = None
    """Set by the config alone, for a schedule or an event that runs as a listed person."""

    @property
    def session_key(self) -> str:
        return _session_key(self.channel, self.chat.id, self.chat.thread, self.account or self.user)

    def queue(self, name: str) -> str:
        """The terminal has queues of its own, so that a command beside a server takes none of the server's work."""
        return f"{name}.{TERMINAL}" if self.channel == TERMINAL else name


@lru_cache(maxsize=4096)
def _session_key(*parts: str | None) -> str:
    """A turn asks for its own many times."""
    return digest(*parts)


def personal_key(person_id: str, kind: str, name: str = "") -> str:
    """The key of a record that belongs to one person. They share a prefix, by which the person can be erased."""
    return f"{personal_prefix(person_id)}{kind}/{name}"


def personal_prefix(person_id: str) -> str:
    return f"person/{quote(person_id, safe=':@')}/"
