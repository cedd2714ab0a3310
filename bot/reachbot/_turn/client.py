"""A conversation from the side of a client that fetches its replies: the API, the web chat, the terminal or a test."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from reachbot._calls.execution.result_checks import rows_affected
from reachbot._calls.replies.inbox import Inbox, InboxMessage
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._memory.session import Session
from reachbot._store.protocol import Commit
from reachbot._turn import intake
from reachbot._turn.result import CallReport, TurnResult, result_key
from reachbot._types.digest import digest
from reachbot._types.intent import TaskIntent
from reachbot._types.messages import Attachment, Chat, Click, ClickResult, File, Message
from reachbot._types.origin import Origin

T = TypeVar("T")
_MOST_RESENDS = 20
_SMALL_PLAN_SECONDS = 5.0


class NoSuchFileError(Exception):
    """This person uploaded no file with this id, or it has expired."""


@dataclass(frozen=True, slots=True)
class InboxClient:
    """One person's side of a conversation through an inbox. Its waits have no limit of their own."""

    workspace: Workspace
    channel: str
    user: str
    conversation: str = "default"

    @property
    def origin(self) -> Origin:
        return Origin(channel=self.channel, chat=Chat(id=self.conversation), account=self.user, member=True)

    @property
    def inbox(self) -> Inbox:
        return Inbox(self.workspace, self.origin)

    async def upload(self, file: File) -> str:
        """Keep a file for this person, and return the id by which a message can carry it."""
        commit, workspace = Commit(), self.workspace
        person = workspace.directory.identify(self.origin)
        file_id = await workspace.files.save(commit, person.id, file, workspace.settings.retention.results)
        await workspace.store.commit(commit)
        return file_id

    async def send(
        self,
        text: str,
        *,
        message_id: str | None = None,
        hops: int = 0,
        quote: str = "",
        files: Sequence[str] = (),
        plans: bool = True,
    ) -> str:
        """Store a message, and return the key by which to wait for its result. Raises `NoSuchFileError`.

        Without `plans`, writes that the first release put on a card each still get a card each.
        """
        key = await self._key_for(message_id) if message_id else secrets.token_hex(16)
        attachments = tuple([await self._attachment(file_id) for file_id in files])
        message = Message(
            key=key,
            account=self.user,
            member=True,
            chat=self.origin.chat,
            text=text,
            quote=quote,
            attachments=attachments,
        )
        await intake.accept(self.workspace, self.channel, message, hops=hops, plans=plans)
        return key

    async def result(self, key: str) -> TurnResult:
        """Wait for the turn, and for the writes that it set going."""
        stored = self._result_key(key)
        record = await self._until(stored, lambda: self.workspace.store.get(stored))
        result = TurnResult.model_validate_json(record.value)
        for call_id in result.running:
            if call := await self.settled(call_id):
                others = [report for report in result.calls if not report.invocation_id.startswith(call_id)]
                letters = [
                    letter
                    for letter in (*await self._letters_about(call), *await self._new_card(call))
                    if letter not in result.letters
                ]
                update = {"calls": (*others, *await self._reports(call)), "letters": (*result.letters, *letters)}
                result = result.model_copy(update=update)
        return result

    async def click(self, value: str, *, reason: str = "", fields: Mapping[str, str] | None = None) -> ClickResult:
        clicked = Click(value=value, account=self.user, member=True, fields=fields)
        return await intake.click(self.workspace, self.channel, clicked, reason=reason)

    async def outcome(self, card_id: str, clicked: ClickResult) -> TurnResult:
        """Wait for what an accepted click on a confirmation or an approval leads to."""
        call = await self.settled(card_id.partition("-")[0])
        assert call, "a call outlives its card"
        first = call.items[0] if call.items else call
        request, tool = call.request, self.workspace.registry.get(first.tool)
        own = call.requester == self.workspace.directory.identify(self.origin).id
        session = await Session.load(self.workspace.store, call.requester, request.origin) if own else None
        letters = await self._letters_about(call) if own else []
        letters += await self._new_card(call)
        if not letters:
            state = cards.standing(call, request.language) if call.ending else clicked.notice
            letters = [InboxMessage(trace_id=request.trace_id, conversation="", text=state)]
        intent = TaskIntent(tool=first.tool, params=first.audited_arguments, confidence=1.0, status="resolved")
        return TurnResult(
            trace_id=request.trace_id,
            session_id=session.id if session else "",
            intent=replace(
                intent,
                action=tool.action if tool else None,
                target=tool.target if tool else None,
                raw_message=request.text if own else "",
            ),
            calls=await self._reports(call),
            letters=tuple(letters),
        )

    async def settled(self, call_id: str, *, background_too: bool = False) -> StoredCall | None:
        """Wait until it has ended or waits for a person. A background call need only have started.

        A plan is given a few seconds more, in which a small one ends.
        """
        call = await self._waited_for(call_id, background_too=background_too)
        if call and call.items and call.state == "started":
            with suppress(TimeoutError):
                async with asyncio.timeout(_SMALL_PLAN_SECONDS):
                    return await self._waited_for(call_id, background_too=True)
        return call

    async def _waited_for(self, call_id: str, *, background_too: bool) -> StoredCall | None:
        async def read() -> tuple[StoredCall | None] | None:
            call = await lifecycle.load(self.workspace, call_id)
            running = call and (
                call.state == "queued" or (call.state == "started" and (background_too or not call.background))
            )
            return None if running else (call,)

        return (await self._until(lifecycle.topic(call_id), read))[0]

    async def _attachment(self, file_id: str) -> Attachment:
        if not (file := await self.workspace.files.load(self.workspace.directory.identify(self.origin).id, file_id)):
            raise NoSuchFileError(file_id)
        return Attachment(name=file.name, media_type=file.media_type, size=len(file.content), reference=file_id)

    async def _key_for(self, message_id: str) -> str:
        """A message that was refused for the rate was never read, so its id is good for another try."""
        key = digest(self.user, message_id)
        for _ in range(_MOST_RESENDS):
            record = await self.workspace.store.get(self._result_key(key))
            if not record or TurnResult.model_validate_json(record.value).refusal != "rate_limited":
                break
            key = digest(key)
        return key

    def _result_key(self, key: str) -> str:
        return result_key(self.workspace.directory.identify(self.origin).id, self.channel, key)

    async def _letters_about(self, call: StoredCall) -> list[InboxMessage]:
        keys = call.last_letters if call.request.origin.channel == self.channel else ()
        return await self.inbox.letters(keys)

    async def _reports(self, call: StoredCall) -> tuple[CallReport, ...]:
        """A plan is reported as its items."""
        plan = await lifecycle.load(self.workspace, call.replaced_by) if call.items and call.replaced_by else call
        if not (plan and plan.items):
            return (_report(call),)
        whole, results = _report(call), plan.results or [None] * len(plan.items)
        return tuple(
            CallReport(
                tool=item.tool,
                params=item.audited_arguments,
                status=result.status if result else whole.status,
                code=result.code if result else whole.code,
                invocation_id=plan.item_id(at),
            )
            for at, (item, result) in enumerate(zip(plan.items, results, strict=True))
        )

    async def _new_card(self, call: StoredCall) -> list[InboxMessage]:
        """This person's card for the request that took a stale one's place."""
        latest, _ = await self.inbox.read(0, limit=20, latest=True) if call.replaced_by else ([], 0)
        asking = (message for _, message in latest if message.card and message.expires)
        return [message for message in asking if message.card and message.card.id.split("-")[0] == call.replaced_by][
            -1:
        ]

    async def _until(self, topic: str, read: Callable[[], Awaitable[T | None]]) -> T:
        async with self.workspace.store.watch(topic) as changed:
            while True:
                changed.clear()
                if (value := await read()) is not None:
                    return value
                await changed.wait()


def _report(call: StoredCall) -> CallReport:
    ending = call.ending
    return CallReport(
        tool=call.tool,
        params=call.audited_arguments,
        status="pending" if call.replaced_by else call.status,
        code=ending.code if ending else None,
        invocation_id=call.replaced_by or call.id,
        latency_ms=call.latency_ms,
        rows_affected=rows_affected(ending.result) if ending else None,
    )
