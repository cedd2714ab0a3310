"""Team notes, which every replica reads from the store."""

from pydantic import BaseModel

from reachbot._documents.passages import Passage
from reachbot._store.protocol import Commit, Put, TenantStore

MOST_NOTES = 500
LONGEST_NOTE = 1000


class TeamNote(BaseModel, frozen=True):
    """Something that a colleague told the bot for everyone to know."""

    code: str
    text: str
    author_id: str
    author: str
    date: str

    @property
    def passage(self) -> Passage:
        return Passage(f"notes/{self.code}", "", "", 0, 0, self.text)


class TeamNotes:
    """The notes of one `knowledge` domain."""

    def __init__(self, store: TenantStore, domain: str) -> None:
        self._store, self._prefix = store, f"team-note/{domain}/"

    async def all(self) -> list[TeamNote]:
        """The newest first."""
        notes = [TeamNote.model_validate_json(record.value) for record in await self._store.list(self._prefix)]
        return sorted(notes, key=lambda note: note.date, reverse=True)

    async def get(self, code: str) -> TeamNote | None:
        record = await self._store.get(self._prefix + code.upper())
        return TeamNote.model_validate_json(record.value) if record else None

    def adding(self, note: TeamNote) -> Commit:
        return Commit(puts=[Put(self._prefix + note.code, note.model_dump_json(), None)], critical=True)

    def removing(self, code: str) -> Commit:
        return Commit(puts=[Put(self._prefix + code.upper(), None, None)], critical=True)
