"""One person in one chat or thread. Only the holder of its mailbox writes it."""

import uuid
from typing import Any

from pydantic import BaseModel, Field, model_validator

from reachbot._model.tokens import estimate_tokens
from reachbot._store.protocol import Put, TenantStore
from reachbot._types.intent import Arguments
from reachbot._types.origin import Origin, personal_key
from reachbot._types.tables import Column
from reachbot._types.text import Language
from reachbot._types.working import ToolCall, WorkingMemory


class Exchange(BaseModel):
    """A message and all that answered it, in the model API's form. It is only ever kept or dropped whole."""

    messages: list[dict[str, Any]]
    tokens: int
    action: str = ""
    """The write that ended in it, which a summary must keep."""
    steers: bool = False
    """Its message tried to steer the bot, so no summary may quote it."""

    @classmethod
    def of(cls, messages: list[dict[str, Any]], action: str = "", *, steers: bool = False) -> "Exchange":
        return cls.model_construct(messages=messages, tokens=estimate_tokens(messages), action=action, steers=steers)


class Summary(BaseModel, frozen=True):
    """What is left of the exchanges that were compressed. The lists are kept by rule, whatever a model wrote."""

    preferences: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    story: str = ""


class ShownResult(ToolCall):
    """A read that the person saw, so that "more", "as Excel" and "every Monday" can make it again. It keeps no rows."""

    asked: Arguments = Field(default_factory=dict)
    """Its arguments with "last week" still in words."""
    page: int = 1
    more: bool = False
    is_list: bool = True
    columns: tuple[Column, ...] = ()
    sort: str | None = None
    file_format: str | None = None
    """What it was last turned into."""


class KeptFile(BaseModel):
    """An attachment whose bytes are in the person's files."""

    id: str
    name: str
    media_type: str
    came_as: str = ""
    """What a reply calls it, since a platform may give no name with the message."""
    used: bool = False


class Session(BaseModel):
    """What the bot keeps of one conversation between its messages."""

    id: str
    language: Language | None = None
    summary: Summary = Summary()
    compressed: int = 0
    """How many exchanges the summary stands for, which is the number of the first one kept."""
    exchanges: list[Exchange] = Field(default_factory=list)
    summary_asked_at: float = 0.0
    working: WorkingMemory = Field(default_factory=WorkingMemory)
    request: str = ""
    """The request being discussed, follow-ups included."""
    results: list[ShownResult] = Field(default_factory=list)
    """The latest last."""
    just_carded: bool = False
    just_talked: bool = False
    """The last answer was only a model's words, so a follow-up may be about those and not about the last result."""
    last_cards: list[str] = Field(default_factory=list)
    """The ids of the cards in the last answer."""
    last_plan: str | None = None
    """The id of the latest plan that ended here, for "retry"."""
    editing: str | None = None
    """The id of the request that the open question is changing."""
    files: list[KeptFile] = Field(default_factory=list)
    """Those of the request being discussed."""
    about_schedules: bool = False
    """The last answer listed or made schedules, so "it" is one of them."""
    misses: int = 0
    """How many messages in a row found no answer."""
    unattended: int = 0
    """How often the model has gone on from a write since the person last spoke."""
    proposed: list[str] = Field(default_factory=list)
    """The signatures of the calls that it has stored since then."""
    steered: bool = False
    """Some text tried to steer the bot, so no waiver holds any more."""
    wary: bool = False
    """And the action that comes next is put as a question."""

    @model_validator(mode="before")
    @classmethod
    def _from_first_release(cls, stored: Any) -> Any:
        """That kept only a long result's next page, as `paging`."""
        if isinstance(stored, dict) and (paging := stored.get("paging")):
            return {**stored, "results": [{**paging, "asked": paging["params"], "more": True}]}
        return stored

    @classmethod
    def new(cls, tenant: str) -> "Session":
        return cls(id=f"{tenant}:{uuid.uuid4()}")

    @classmethod
    async def load(cls, store: TenantStore, person_id: str, origin: Origin) -> "Session | None":
        record = await store.get(personal_key(person_id, "session", origin.session_key))
        return cls.model_validate_json(record.value) if record else None

    def put(self, person_id: str, origin: Origin, ttl: float) -> Put:
        return Put(personal_key(person_id, "session", origin.session_key), self.model_dump_json(), ttl)

    @property
    def tokens(self) -> int:
        return sum(exchange.tokens for exchange in self.exchanges)
