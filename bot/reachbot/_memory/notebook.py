"""What is remembered about one person. It is one record, so that recalling costs one read on any store."""

from collections.abc import Collection

from pydantic import BaseModel, ConfigDict, Field

from reachbot._memory.vectors import Space, content_words
from reachbot._store.protocol import ABSENT, Put, TenantStore
from reachbot._types.origin import personal_key

LONGEST_NOTE = 300
CONVERSATIONS_TO_TRUST = 3
_MOST_INFERRED = 20


class Note(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    number: int
    """What the person deletes it by. It does not change when others go."""
    text: str
    vector: bytes
    asked: bool
    """The person asked to have it remembered. Otherwise it was inferred."""
    conversations: tuple[str, ...] = ()

    @property
    def trusted(self) -> bool:
        return self.asked or len(self.conversations) >= CONVERSATIONS_TO_TRUST


class Notebook(BaseModel):
    """The methods that take a `Space` can block."""

    notes: list[Note] = Field(default_factory=list)
    """The latest last."""
    last_number: int = 0
    space: str = ""
    """The name of the one that the vectors are in."""
    version: int = Field(ABSENT, exclude=True)

    @classmethod
    async def load(cls, store: TenantStore, person_id: str) -> "Notebook":
        if not (record := await store.get(personal_key(person_id, "memory"))):
            return cls()
        notebook = cls.model_validate_json(record.value)
        notebook.version = record.version
        return notebook

    def put(self, person_id: str, ttl: float) -> Put:
        """Versioned, so that a turn in another chat cannot bring back what has just been deleted."""
        return Put(personal_key(person_id, "memory"), self.model_dump_json() if self.notes else None, ttl, self.version)

    @property
    def trusted(self) -> list[Note]:
        return [note for note in self.notes if note.trusted]

    def remember(self, text: str, space: Space, limit: int) -> Note | None:
        """None if it is full: what a person asked for is never dropped to make room."""
        others = [note for note in self.notes if note.text.casefold() != text.casefold()]
        if sum(note.asked for note in others) >= limit:
            return None
        self.notes = others
        return self._add(text, space, asked=True)

    def infer(self, text: str, conversation: str, space: Space) -> bool:
        """Whether that changed anything. Two wordings must share their words: East and West are near in any space."""
        if not (words := content_words(text)):
            return False
        note = next((note for note in self.notes if content_words(note.text) == words), None)
        if note and (note.trusted or conversation in note.conversations):
            return False
        if note is None:
            inferred = [note for note in self.notes if not note.asked]
            if len(inferred) >= _MOST_INFERRED:
                self.notes.remove(min(inferred, key=lambda note: note.trusted))
            note = self._add(text, space, asked=False)
        note.conversations += (conversation,)
        return True

    def forget(self, numbers: Collection[int]) -> None:
        self.notes = [note for note in self.notes if note.number not in numbers]

    def nearest(self, text: str, space: Space) -> list[tuple[float, Note]]:
        """The trusted notes with their similarity to a text: the nearest first, and of equals the latest."""
        self._move_to(space)
        notes = self.trusted
        scored = zip(space.similarities(text, [note.vector for note in notes]), notes, strict=True)
        return sorted(scored, key=lambda pair: (pair[0], pair[1].number), reverse=True)

    def _add(self, text: str, space: Space, *, asked: bool) -> Note:
        self._move_to(space)
        self.last_number += 1
        self.notes.append(Note(number=self.last_number, text=text, vector=space.vector(text), asked=asked))
        return self.notes[-1]

    def _move_to(self, space: Space) -> None:
        if self.space != space.name:
            self.space = space.name
            for note in self.notes:
                note.vector = space.vector(note.text)
