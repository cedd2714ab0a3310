"""The messages to review: answers that people marked as wrong, and then what was not understood."""

import asyncio
from dataclasses import dataclass

from reachbot._audit.entries import Entry, audit
from reachbot._audit.search import Found, Query, search, words
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Commit, Put, TenantStore
from reachbot._teaching.lessons import load_lessons, wording_id
from reachbot._turn.commands.feedback import MARKED_WRONG
from reachbot._turn.personal.credentials import without_credentials

LOOKED_AT = 500
"""Of each of the two kinds."""
_DISMISSED = "dismissed/"


@dataclass(slots=True)
class ReviewItem:
    """The messages with one wording."""

    id: str
    text: str
    latest: Found
    traces: set[str]
    wrong: bool
    comment: str = ""


async def to_review(store: TenantStore) -> list[ReviewItem]:
    """What was dismissed returns only if it is then marked as wrong, and what was taught if it is missed again."""
    marks = await search(store, Query(kind="event", status=MARKED_WRONG), limit=LOOKED_AT)
    misses = await search(store, Query(kind="turn", code="not_understood"), limit=LOOKED_AT)
    texts = await asyncio.gather(*(_message(store, each.entry) for each in (*marks, *misses)))
    ids = list({wording_id(text) for text in texts if text})
    records = await asyncio.gather(*(store.get(_DISMISSED + each) for each in ids))
    dismissed = {each: float(record.value) for each, record in zip(ids, records, strict=True) if record}
    taught = {lesson.id: lesson.at for lesson in await load_lessons(store)}
    items: dict[str, ReviewItem] = {}
    for found, text in zip((*marks, *misses), texts, strict=True):
        key, wrong = wording_id(text), found.entry.status == MARKED_WRONG
        settled = found.at <= max(taught.get(key, 0), dismissed.get(key, 0)) or (key in dismissed and not wrong)
        if text and not settled:
            items.setdefault(key, ReviewItem(key, text, found, set(), wrong)).traces.add(found.entry.trace_id)
    for item in items.values():
        if said_in := item.latest.entry.detail.get("said_in"):
            item.comment = await _message(store, item.latest.entry.model_copy(update={"trace_id": said_in}))
    return sorted(items.values(), key=lambda item: (not item.wrong, -len(item.traces)))


async def dismiss(workspace: Workspace, item_id: str, *, by: str) -> None:
    commit = Commit(puts=[Put(_DISMISSED + item_id, str(workspace.clock()), workspace.settings.retention.audit)])
    audit(commit, Entry(kind="admin", status="dismissed", user=by))
    await workspace.store.commit(commit)


async def _message(store: TenantStore, entry: Entry) -> str:
    said = await words(store, entry)
    return " ".join(without_credentials(said.message)[0].split()) if said else ""
