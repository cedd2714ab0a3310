"""Erasing one person from a tenant's store. The audit log's entries stay, without the words that were said."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from dataclasses import asdict, dataclass
from functools import partial

from pydantic import AliasChoices, BaseModel, Field, ValidationError
from pydantic_core import from_json

from reachbot._audit.entries import Entry, audit
from reachbot._calls.queues import SET_ASIDE_PREFIX
from reachbot._calls.replies.undelivered import UNDELIVERED_PREFIX, Undelivered
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.clicks import withdraw
from reachbot._calls.requests.lifecycle import CALL_PREFIX
from reachbot._calls.requests.tasks import ask_to_stop
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.workspace import Workspace
from reachbot._documents.notes import TeamNote
from reachbot._store.protocol import Commit, Put, Record, TenantStore
from reachbot._types.messages import Chat
from reachbot._types.origin import TERMINAL, Origin, personal_prefix
from reachbot._types.phrases import plain

_PAGE = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Erasure:
    records: int
    calls: int
    withdrawn: int
    """Of those calls, how many had not started."""
    undelivered: int
    left: int
    """Calls that are running, or whose outcome is unknown. Erasing one would hide a write that may have happened."""


class _AddressedItem(BaseModel, frozen=True):
    """A session's input, or a reply on its way out."""

    origin: Origin = Field(validation_alias=AliasChoices("origin", "to"))


async def erase(workspace: Workspace, person_id: str, *, by: str) -> Erasure:
    """It is safe to repeat, also after an interruption."""
    store, prefix = workspace.store, personal_prefix(person_id)
    # Sessions go first, or the news of a withdrawal would have a server write one again.
    await workspace.files.erase(person_id)
    records = await _delete_all(store, prefix)
    fates: Counter[str] = Counter()
    async for page in _pages(store, CALL_PREFIX):
        for call in (call for record in page if (call := from_json(record.value))["requester"] == person_id):
            fates[await retry_on_conflict(partial(_erase_call, workspace, call["id"]))] += 1
    async for page in _pages(store, "choice/"):
        records += await _delete(store, (each.key for each in page if from_json(each.value)["person_id"] == person_id))
    async for page in _pages(store, SET_ASIDE_PREFIX):
        records += await _delete(store, (each.key for each in page if _job_owner(workspace, each) == person_id))
    await retry_on_conflict(partial(_unsign_notes, workspace, person_id))
    undelivered = 0
    async for page in _pages(store, UNDELIVERED_PREFIX):
        undelivered += await _delete(store, (each.key for each in page if _addressee(workspace, each) == person_id))
    await _delete_all(store, prefix)

    erasure = Erasure(
        records=records,
        calls=fates["finished"] + fates["withdrawn"],
        withdrawn=fates["withdrawn"],
        undelivered=undelivered,
        left=fates["left"],
    )
    commit = Commit(critical=True)
    audit(commit, Entry(kind="admin", status="erased", user=by, detail={"person": person_id, **asdict(erasure)}))
    await store.commit(commit)
    return erasure


async def _erase_call(workspace: Workspace, call_id: str) -> str:
    call, commit = await lifecycle.load(workspace, call_id), Commit()
    if call and (call.state == "started" or call.status == "unknown"):
        if call.background and call.state == "started":
            ask_to_stop(workspace, commit, call)
            await workspace.store.commit(commit)
        return "left"
    is_open = call is not None and call.state != "ended"
    if call and is_open:
        withdraw(workspace, commit, call, Origin(channel=TERMINAL, chat=Chat(id="")))
        await workspace.store.commit(commit)
    await _delete(workspace.store, [CALL_PREFIX + call_id])
    return "withdrawn" if is_open else "finished"


async def _unsign_notes(workspace: Workspace, person_id: str) -> None:
    """A team note is the team's, so it stays, without its author."""
    nobody = {"author_id": "", "author": plain("knowledge.erased_author", workspace.settings.language)}
    async for page in _pages(workspace.store, "team-note/"):
        notes = ((record, TeamNote.model_validate_json(record.value)) for record in page)
        if puts := [
            Put(record.key, note.model_copy(update=nobody).model_dump_json(), None, record.version)
            for record, note in notes
            if note.author_id == person_id
        ]:
            await workspace.store.commit(Commit(puts=puts, critical=True))


def _addressee(workspace: Workspace, record: Record) -> str:
    return workspace.directory.identify(Undelivered.model_validate_json(record.value).delivery.to).id


def _job_owner(workspace: Workspace, record: Record) -> str | None:
    try:
        return workspace.directory.identify(_AddressedItem.model_validate_json(record.value).origin).id
    except ValidationError:
        return None


async def _delete_all(store: TenantStore, prefix: str) -> int:
    return sum([await _delete(store, (record.key for record in page)) async for page in _pages(store, prefix)])


async def _delete(store: TenantStore, keys: Iterable[str]) -> int:
    if puts := [Put(key, None, None) for key in keys]:
        await store.commit(Commit(puts=puts))
    return len(puts)


async def _pages(store: TenantStore, prefix: str) -> AsyncIterator[Iterable[Record]]:
    after = ""
    while page := await store.list(prefix, after=after, limit=_PAGE):
        yield page
        after = page[-1].key
