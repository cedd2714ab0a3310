"""Replies that the outbox gave up on, kept for an admin to see and resend."""

from pydantic import BaseModel

from reachbot._audit.entries import Entry, audit
from reachbot._calls.replies.notifier import OutboxItem
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Commit, Put

UNDELIVERED_PREFIX = "undelivered/"


class Undelivered(BaseModel, frozen=True):
    delivery: OutboxItem
    reason: str


def keep(workspace: Workspace, commit: Commit, undelivered: Undelivered) -> None:
    key = UNDELIVERED_PREFIX + undelivered.delivery.id
    commit.puts.append(Put(key, undelivered.model_dump_json(), workspace.settings.retention.unresolved))


async def undelivered(workspace: Workspace, *, limit: int = 1000) -> list[Undelivered]:
    records = await workspace.store.list(UNDELIVERED_PREFIX, limit=limit)
    return sorted(
        (Undelivered.model_validate_json(each.value) for each in records), key=lambda each: each.delivery.since
    )


async def resend(workspace: Workspace, delivery_id: str, *, by: str) -> bool:
    """False if there is no such reply. Raises `ConflictError` if someone else is resending it."""
    if not (record := await workspace.store.get(UNDELIVERED_PREFIX + delivery_id)):
        return False
    delivery = Undelivered.model_validate_json(record.value).delivery
    fresh = delivery.model_copy(update={"doubts": 0, "failures": 0, "since": workspace.clock()})
    commit = Commit(puts=[Put(record.key, None, None, record.version)], enqueues=[fresh.enqueue()])
    audit(
        commit, Entry(kind="admin", status="resent", trace_id=delivery.trace_id, user=by, channel=delivery.to.channel)
    )
    await workspace.store.commit(commit)
    return True
