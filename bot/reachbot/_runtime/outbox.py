"""Sends one item of a chat's outbox, and decides what a failure means."""

import asyncio
import time
from typing import Any

from loguru import logger

from reachbot._audit.entries import Entry, audit
from reachbot._calls.replies.notifier import OutboxItem
from reachbot._calls.replies.undelivered import Undelivered, keep
from reachbot._calls.store_retries import commit_with_retry, confirm_lease
from reachbot._calls.workspace import Workspace
from reachbot._observe.logs import request_log
from reachbot._observe.secrets import scrub
from reachbot._store.protocol import Claim, Commit, Finish, Postpone, Put
from reachbot._types.backoff import backoff
from reachbot._types.channel import Channel, SendError, UnavailableError
from reachbot._types.digest import digest
from reachbot._types.phrases import say

_SEND_TIMEOUT = 60.0
_GIVE_UP_AFTER = 6 * 3600.0
_SHORTEST_PAUSE = 0.25
_LONGEST_PAUSE = 60.0
_QUICK_TO_RENDER = 4000


async def deliver(workspace: Workspace, channel: Channel[Any] | None, claim: Claim) -> None:
    delivery = OutboxItem.model_validate_json(claim.payload)
    # A claim that ran out may have died after sending.
    if claim.attempt > 1 and not delivery.redraw:
        delivery = delivery.model_copy(update={"doubts": delivery.doubts + claim.attempt - 1})
    sending = _SendAttempt(workspace, Commit(fence=claim, outcome=Finish()), delivery)
    with logger.contextualize(trace=delivery.trace_id):
        if channel is None:
            sending.give_up("the channel is no longer configured")
        elif delivery.doubts > 1:
            sending.give_up("it may have arrived: two sends went unanswered")
        else:
            if time.monotonic() >= claim.fresh_until:
                await confirm_lease(workspace.store, claim, workspace.config.server.lease)
            await sending.attempt(channel)
        await commit_with_retry(workspace.store, sending.commit)


class _SendAttempt:
    def __init__(self, workspace: Workspace, commit: Commit, delivery: OutboxItem) -> None:
        self._workspace = workspace
        self._delivery = delivery
        self.commit = commit

    async def attempt(self, channel: Channel[Any]) -> None:
        try:
            async with asyncio.timeout(_SEND_TIMEOUT):
                complete = await self._send(channel)
        except SendError as error:
            self._failed(error)
        except TimeoutError:
            self._failed(SendError("doubtful", "the platform did not answer"))
        except UnavailableError:
            self._failed(SendError("never_sent", "the store is down"))
        except Exception as error:  # noqa: BLE001 - a channel's own bug must not leave the person in silence
            request_log.exception("{} could not render or send a reply", self._delivery.to.channel)
            self._failed(SendError("bad_content", type(error).__name__))
        else:
            if complete:
                self._record("delivered")
            else:
                self._again(pieces_sent=self._delivery.pieces_sent + 1, doubts=0, failures=0)

    def give_up(self, reason: str) -> None:
        request_log.error("gave up on a reply to {}: {}", self._delivery.to.channel, reason)
        if not self._delivery.redraw:
            keep(self._workspace, self.commit, Undelivered(delivery=self._delivery, reason=scrub(reason)[:300]))
        self._record("undelivered")

    async def _send(self, channel: Channel[Any]) -> bool:
        """False if the text has further pieces."""
        delivery, chat = self._delivery, self._delivery.to.chat
        if delivery.card:
            key = f"card/{delivery.card.id}/{digest(delivery.to.channel, chat.id)}"
            if not delivery.redraw:
                reference = await channel.send_card(chat, delivery.card, delivery.id)
                retention = self._workspace.settings.retention
                self.commit.puts.append(Put(key, reference, retention.approvals + retention.results))
            elif record := await self._workspace.store.get(key):
                await channel.redraw(chat, record.value, delivery.card)
            return True
        if delivery.table:
            await channel.send_table(chat, delivery.table, delivery.id, above=delivery.above, below=delivery.below)
            return True
        if delivery.file:
            file = await self._workspace.files.load(*delivery.stored_as) if delivery.stored_as else delivery.file
            if file is None:
                raise SendError("bad_content", "the file is no longer stored")
            await channel.send_file(chat, file, delivery.id)
            return True
        text = delivery.text
        pieces = channel.render(text) if len(text) < _QUICK_TO_RENDER else await asyncio.to_thread(channel.render, text)
        if not pieces:
            raise SendError("bad_content", "nothing is left of it once rendered")
        index = min(delivery.pieces_sent, len(pieces) - 1)
        await channel.send_text(chat, pieces[index], digest(delivery.id, index))
        return index == len(pieces) - 1

    def _failed(self, error: SendError) -> None:
        delivery, now = self._delivery, self._workspace.clock()
        self._workspace.metrics.delivery(self._workspace.name, delivery.to.channel, error.fate)
        request_log.warning("a send to {} failed ({}): {}", delivery.to.channel, error.fate, error)
        doubts = delivery.doubts + (error.fate == "doubtful")
        apology = say("calls.undeliverable", delivery.language, trace=delivery.trace_id)
        if error.fate in ("never_sent", "doubtful") and doubts <= 1 and now < delivery.since + _GIVE_UP_AFTER:
            usual = backoff(delivery.failures, first=0.5, longest=_LONGEST_PAUSE)
            pause = usual if error.retry_after is None else min(error.retry_after, _GIVE_UP_AFTER)
            self._again(due=now + max(pause, _SHORTEST_PAUSE), doubts=doubts, failures=delivery.failures + 1)
        elif error.fate != "bad_content" or delivery.redraw or delivery.text == apology:
            self.give_up(str(error))
        elif delivery.card or delivery.table:
            self._again(id=digest(delivery.id), card=None, table=None, doubts=0)
        else:
            self.give_up(str(error))
            text = delivery.text if delivery.file else apology
            self._again(id=digest(delivery.id), file=None, text=text, pieces_sent=0, doubts=0)

    def _again(self, due: float = 0.0, **changes: object) -> None:
        """It stays at the head of its chat's line, so nothing overtakes it."""
        self.commit.outcome = Postpone(self._delivery.model_copy(update=changes).model_dump_json(), due)

    def _record(self, status: str) -> None:
        workspace, delivery = self._workspace, self._delivery
        workspace.metrics.delivery(workspace.name, delivery.to.channel, status)
        if not delivery.redraw:
            waited = round((workspace.clock() - delivery.since) * 1000, 2)
            entry = Entry(
                kind="delivery",
                status=status,
                trace_id=delivery.trace_id,
                channel=delivery.to.channel,
                latency_ms=waited,
            )
            audit(self.commit, entry)
