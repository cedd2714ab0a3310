"""Long-term memory in a turn. It only ever informs: no guard rule, role or confirmation reads it."""

from collections.abc import Sequence
from functools import partial

from reachbot._intent import steering
from reachbot._memory.notebook import LONGEST_NOTE, Note, Notebook
from reachbot._memory.preferences import stated_preferences
from reachbot._memory.vectors import Embedded, HashedGrams, Space
from reachbot._observe.secrets import scrub_record
from reachbot._store.protocol import Commit
from reachbot._turn.assistant import Assistant
from reachbot._types.digest import digest
from reachbot._types.language_packs import any_of
from reachbot._types.origin import Origin
from reachbot._types.people import Person

_FOR_THE_MODEL = 6
_MOST_FOUND = 3
_CLOSE = 0.6


def unfit(text: str, longest: int = LONGEST_NOTE) -> str | None:
    """Why a text is not to be stored, as the name of a phrase."""
    if len(text) > longest:
        return "memory.too_long"
    if steering(text):
        return "memory.steering"
    return "memory.secret" if any_of("commands.credential").search(text) or scrub_record(text) != text else None


async def notebook_for_model(assistant: Assistant, person_id: str, origin: Origin) -> Notebook | None:
    """None where no model would be told of it."""
    told = assistant.models and _may_recall(assistant, person_id, origin)
    return await Notebook.load(assistant.store, person_id) if told else None


def _may_recall(assistant: Assistant, person_id: str, origin: Origin) -> bool:
    return assistant.settings.memory.is_on_for(person_id) and not origin.chat.group


class Recall:
    """One turn's use of a person's memories, which are read from the store once at most."""

    def __init__(
        self, assistant: Assistant, commit: Commit, person: Person, origin: Origin, notebook: Notebook | None
    ) -> None:
        self._assistant = assistant
        self._commit = commit
        self._person = person
        self._notebook = notebook
        self._settings = assistant.settings.memory
        self.on = self._settings.is_on_for(person.id)
        self._may_recall = _may_recall(assistant, person.id, origin)
        self._space: Space = (
            Embedded(assistant.embedder, assistant.config.intent.embedding or "")
            if assistant.embedder
            else HashedGrams()
        )

    async def notebook(self) -> Notebook:
        self._notebook = self._notebook or await Notebook.load(self._assistant.store, self._person.id)
        return self._notebook

    async def for_model(self, text: str) -> list[str]:
        """The nearest few however far they are, since "keep it short" bears on any message. The latest last."""
        notes = (await self.notebook()).trusted if self._may_recall else []
        if len(notes) > _FOR_THE_MODEL:
            notes = [note for _, note in (await self._nearest(text))[:_FOR_THE_MODEL]]
        return [note.text for note in sorted(notes, key=lambda note: note.number)]

    async def about(self, subject: str, floor: float | None = None) -> list[Note]:
        nearest = await self._nearest(subject) if self._may_recall else []
        floor = max(floor or self._space.related, nearest[0][0] * 0.75 if nearest else 0.0)
        return [note for similarity, note in nearest[:_MOST_FOUND] if similarity >= floor]

    async def asked_about(self, text: str) -> list[Note]:
        """For a turn with no model: what is remembered about the message, if it asks about that."""
        if not any_of("commands.a_question").search(text):
            return []
        return await self.about(text, None if any_of("commands.about_me").search(text) else _CLOSE)

    async def remember(self, text: str) -> Note | None:
        """None if there is no room."""
        notebook = await self.notebook()
        if note := await self._assistant.matching(partial(notebook.remember, text, self._space, self._settings.limit)):
            self._stage(notebook)
        return note

    async def forget(self, notes: Sequence[Note]) -> None:
        notebook = await self.notebook()
        notebook.forget({note.number for note in notes})
        self._stage(notebook)

    async def infer(self, message: str, session_id: str) -> None:
        """Count the preferences that the message states. A chat that goes on for days is a conversation a day."""
        if not (stated := stated_preferences(message) if self._may_recall and self._settings.infer else []):
            return
        conversation = digest(session_id, str(self._assistant.now(self._person).date()))[:12]
        for text in [text for text in stated if not unfit(text)][:_MOST_FOUND]:
            notebook = await self.notebook()
            if await self._assistant.matching(partial(notebook.infer, text, conversation, self._space)):
                self._stage(notebook)

    async def _nearest(self, text: str) -> list[tuple[float, Note]]:
        notebook = await self.notebook()
        if not notebook.notes:
            return []
        outdated = notebook.space != self._space.name
        nearest = await self._assistant.matching(partial(notebook.nearest, text, self._space), text)
        if outdated:
            self._stage(notebook)
        return nearest

    def _stage(self, notebook: Notebook) -> None:
        put, puts = notebook.put(self._person.id, self._settings.keep), self._commit.puts
        puts[:] = [*(other for other in puts if other.key != put.key), put]
