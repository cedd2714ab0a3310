"""Long-term memory in a turn. It only ever informs: no guard rule, role or confirmation reads it."""

import re
from collections.abc import Sequence
from functools import partial

from reachbot._calls.replies.notifier import Reply
from reachbot._intent import steering
from reachbot._memory.notebook import LONGEST_NOTE, Note, Notebook
from reachbot._memory.preferences import stated_preferences
from reachbot._memory.vectors import Embedded, HashedGrams, Space
from reachbot._observe.secrets import scrub_record
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal.sensitive import sensitive_values
from reachbot._turn.turn import Turn
from reachbot._types.digest import digest
from reachbot._types.origin import Origin
from reachbot._types.phrases import say

_FOR_THE_MODEL = 6
_MOST_FOUND = 3
_CLOSE = 0.6
_QUESTION = re.compile(r"[?？]|^(?:what|which|who|when|where|how)\b|什么|[哪谁吗啥几]|多少", re.IGNORECASE)
_ABOUT_THEM = re.compile(r"\b(?:my|i|our|we)\b|我", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"\b(?:pass(?:word|wd|phrase|code)|pin|api[ _-]?key|secret(?: key)?|token)(?: for [^:=]{1,40}?)? ?(?:is\b|[:=])"
    r"|(?:密码|口令|密钥|令牌) ?[是为:：=]",
    re.IGNORECASE,
)


def unfit(text: str) -> str | None:
    """Why a text is not to be stored, as the name of a phrase."""
    if len(text) > LONGEST_NOTE:
        return "memory.too_long"
    if steering(text):
        return "memory.steering"
    return "memory.secret" if _CREDENTIAL.search(text) or scrub_record(text) != text else None


async def notebook_for_model(assistant: Assistant, person_id: str, origin: Origin) -> Notebook | None:
    """None where no model would be told of it."""
    told = assistant.models and _may_recall(assistant, person_id, origin)
    return await Notebook.load(assistant.store, person_id) if told else None


def _may_recall(assistant: Assistant, person_id: str, origin: Origin) -> bool:
    return assistant.settings.memory.is_on_for(person_id) and not origin.chat.group


class Recall:
    """One turn's use of a person's memories, which are read from the store once at most."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        assistant = turn.assistant
        self._settings = assistant.settings.memory
        self.on = self._settings.is_on_for(turn.person.id)
        self._may_recall = _may_recall(assistant, turn.person.id, turn.origin)
        self._space: Space = (
            Embedded(assistant.embedder, assistant.config.intent.embedding or "")
            if assistant.embedder
            else HashedGrams()
        )

    async def notebook(self) -> Notebook:
        turn = self._turn
        turn.notebook = turn.notebook or await Notebook.load(turn.assistant.store, turn.person.id)
        return turn.notebook

    async def for_model(self) -> list[str]:
        """The nearest few however far they are, since "keep it short" bears on any message. The latest last."""
        notes = (await self.notebook()).trusted if self._may_recall else []
        if len(notes) > _FOR_THE_MODEL:
            notes = [note for _, note in (await self._nearest(self._turn.text))[:_FOR_THE_MODEL]]
        return [note.text for note in sorted(notes, key=lambda note: note.number)]

    async def about(self, subject: str, floor: float | None = None) -> list[Note]:
        nearest = await self._nearest(subject) if self._may_recall else []
        floor = max(floor or self._space.related, nearest[0][0] * 0.75 if nearest else 0.0)
        return [note for similarity, note in nearest[:_MOST_FOUND] if similarity >= floor]

    async def answer_question(self) -> bool:
        """For a turn with no model: say what is remembered about the message, if it asks about that."""
        text = self._turn.text
        found = await self.about(text, None if _ABOUT_THEM.search(text) else _CLOSE) if _QUESTION.search(text) else []
        if found:
            self.show("memory.found", found)
        return bool(found)

    def show(self, heading: str, notes: Sequence[Note]) -> None:
        turn = self._turn
        lines = (say(_line_for(note), turn.language, number=note.number, text=note.text) for note in notes)
        turn.say(heading)
        turn.replies.append(Reply(text="\n".join(lines)))

    async def remember(self, text: str) -> Note | None:
        """None if there is no room."""
        notebook = await self.notebook()
        if note := await self._turn.matching(partial(notebook.remember, text, self._space, self._settings.limit)):
            self._stage(notebook)
        return note

    async def forget(self, notes: Sequence[Note]) -> None:
        notebook = await self.notebook()
        notebook.forget({note.number for note in notes})
        self._stage(notebook)

    async def infer(self) -> None:
        """Count the preferences that the message states. A chat that goes on for days is a conversation a day."""
        turn = self._turn
        stated = stated_preferences(turn.text) if self._may_recall and self._settings.infer else []
        if not stated or turn.session.steered or sensitive_values(turn):
            return
        conversation = digest(turn.session.id, str(turn.assistant.now(turn.person).date()))[:12]
        for text in [text for text in stated if not unfit(text)][:_MOST_FOUND]:
            notebook = await self.notebook()
            if await turn.matching(partial(notebook.infer, text, conversation, self._space)):
                self._stage(notebook)

    async def _nearest(self, text: str) -> list[tuple[float, Note]]:
        notebook = await self.notebook()
        if not notebook.notes:
            return []
        outdated = notebook.space != self._space.name
        nearest = await self._turn.matching(partial(notebook.nearest, text, self._space))
        if outdated:
            self._stage(notebook)
        return nearest

    def _stage(self, notebook: Notebook) -> None:
        put, puts = notebook.put(self._turn.person.id, self._settings.keep), self._turn.commit.puts
        puts[:] = [*(other for other in puts if other.key != put.key), put]


def _line_for(note: Note) -> str:
    return "memory.line" if note.asked else "memory.line_inferred" if note.trusted else "memory.line_untrusted"
