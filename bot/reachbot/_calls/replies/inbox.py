"""Replies that wait to be fetched, by the API, the web chat or the terminal, from any replica.

The log only orders them. Their words and files are the person's own records, which expire and can be erased.
"""

import asyncio
import base64
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel, Field

from reachbot._calls.workspace import Workspace
from reachbot._documents.answers import Citation
from reachbot._store.protocol import Append, Commit, Put
from reachbot._types.messages import Card, File
from reachbot._types.origin import Origin, personal_key
from reachbot._types.tables import Table

REPLIES_LOG = "replies"


@dataclass(frozen=True, slots=True)
class InboxFile:
    id: str
    name: str
    media_type: str
    size: int


class InboxMessage(BaseModel, frozen=True):
    """A reply as the API, the web chat and the terminal fetch it."""

    id: str = Field(default_factory=lambda: secrets.token_hex(12))
    trace_id: str
    conversation: str
    """Empty for what the bot started."""
    text: str
    """All of its body, as Markdown."""
    blocks: tuple[str | Table, ...] = ()
    """The same as Markdown and tables, if it has a table."""
    data: tuple[Table, ...] = ()
    """Rows that the text puts in words of its own."""
    sources: tuple[Citation, ...] = ()
    card: Card | None = None
    expires: float | None = None
    redraw: bool = False
    """It replaces the earlier card with the same id."""
    files: tuple[InboxFile, ...] = ()
    at: float | None = None
    """When it was put in the inbox. The first release did not record it."""

    @property
    def tables(self) -> list[Table]:
        return [*(block for block in self.blocks if isinstance(block, Table)), *self.data]


def add_to_inbox(
    workspace: Workspace, commit: Commit, to: Origin, letter: InboxMessage, files: Sequence[File]
) -> InboxMessage:
    inbox, ttl = Inbox(workspace, to), workspace.settings.retention.results
    attachments = [InboxFile(secrets.token_hex(16), file.name, file.media_type, len(file.content)) for file in files]
    for attachment, file in zip(attachments, files, strict=True):
        stored = json.dumps([file.name, file.media_type, base64.b64encode(file.content).decode()])
        commit.puts.append(put := Put(inbox.key("file", attachment.id), stored, ttl))
        if workspace.files.has_blobs:
            commit.offloads.append(partial(_offload, workspace, commit, inbox.person_id, put, file))
    letter = letter.model_copy(update={"files": (*letter.files, *attachments), "at": workspace.clock()})
    key = inbox.key("letter", letter.id)
    commit.puts.append(Put(key, letter.model_dump_json(), ttl))
    commit.appends.append(Append(REPLIES_LOG, key, (inbox.topic,)))
    commit.signals.append(inbox.topic)
    return letter


async def _offload(workspace: Workspace, commit: Commit, person_id: str, put: Put, file: File) -> None:
    file_id = await workspace.files.save(commit, person_id, file, put.ttl or 0)
    commit.puts[commit.puts.index(put)] = replace(put, value=json.dumps(file_id))


class Inbox:
    """One person's replies on one channel."""

    def __init__(self, workspace: Workspace, owner: Origin) -> None:
        self._store = workspace.store
        self._files = workspace.files
        self.person_id = workspace.directory.identify(owner).id
        self._channel = owner.channel
        self.topic = f"inbox:{owner.channel}:{self.person_id}"

    def key(self, kind: str, name: str) -> str:
        return personal_key(self.person_id, kind, f"{self._channel}/{name}")

    async def cursor(self) -> int:
        """The place after all that has come so far."""
        newest = await self._store.read(REPLIES_LOG, tags=[self.topic], limit=1, newest_first=True)
        return newest[0].seq if newest else 0

    async def read(
        self, after: int, *, limit: int = 100, latest: bool = False
    ) -> tuple[list[tuple[int, InboxMessage]], int]:
        """The first or `latest` letters after a cursor, in order and each with its place, and the next cursor."""
        entries = await self._store.read(REPLIES_LOG, tags=[self.topic], after=after, limit=limit, newest_first=latest)
        entries = sorted(entries, key=lambda entry: entry.seq)
        records = await asyncio.gather(*(self._store.get(entry.body) for entry in entries))
        letters = [
            (entry.seq, InboxMessage.model_validate_json(record.value))
            for entry, record in zip(entries, records, strict=True)
            if record
        ]
        return letters, entries[-1].seq if entries else after

    async def letters(self, ids: Sequence[str]) -> list[InboxMessage]:
        records = [await self._store.get(self.key("letter", letter_id)) for letter_id in ids]
        return [InboxMessage.model_validate_json(record.value) for record in records if record]

    async def file(self, file_id: str) -> File | None:
        if not (record := await self._store.get(self.key("file", file_id))):
            return None
        if isinstance(stored := json.loads(record.value), str):
            return await self._files.load(self.person_id, stored)
        name, media_type, content = stored
        return File(name=name, media_type=media_type, content=base64.b64decode(content))
