"""One conversation's own bot: the real turns, guard and ledger, on an empty store and with stubs for tools."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import date

from pydantic import JsonValue

from reachbot._audit.entries import AUDIT_LOG, Entry
from reachbot._calls.queues import CALLS, TURNS
from reachbot._calls.replies.inbox import InboxMessage
from reachbot._calls.replies.reply import card_as_markdown
from reachbot._calls.requests import cards
from reachbot._cli.evaluation.suite import Conversation, Step, Stub
from reachbot._runtime.resources import Resources
from reachbot._runtime.runtime import Runtime
from reachbot._runtime.tenant import RunningTenant
from reachbot._tools.registry import Registry
from reachbot._tools.spec import ToolSpec
from reachbot._turn.assistant import Assistant
from reachbot._turn.choices import CHOICE
from reachbot._turn.client import InboxClient
from reachbot._turn.personal.transcript import SUMMARIES
from reachbot._turn.result import TurnResult
from reachbot._turn.worker import Retries
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.messages import Button
from reachbot._types.origin import TERMINAL, Origin

_LONGEST_STEP = 600.0
_DECISIONS = {"confirm": cards.YES, "approve": cards.YES, "cancel": cards.NO, "reject": cards.NO}


@dataclass(slots=True, kw_only=True)
class Seen:
    """What came of one step."""

    today: date
    intent: TaskIntent | None = None
    """None after a click on a confirmation or an approval."""
    refusal: str | None = None
    """Why the message was not read, or the click not accepted."""
    text: str = ""
    calls: list[Entry] = field(default_factory=list)
    writes: set[str] = field(default_factory=set)
    turns: list[Entry] = field(default_factory=list)
    broke: str = ""
    """Why the conversation cannot go on."""


@asynccontextmanager
async def staged(
    runtime: Runtime, real: RunningTenant, stubs: Mapping[str, Stub], *, real_writes: bool, no_model: bool
) -> AsyncIterator["Stage"]:
    """The tenant is none of the runtime's, so no reload can give it the real writes back."""
    usual, store = real.assistant(), runtime.store.tenant(f"eval-{secrets.token_hex(8)}")
    tenant = RunningTenant(usual.name, store, usual.metrics, usual.clock, usual.config.server.lease, Retries())
    tools = [
        _stubbed(tool, stubs.get(name, Stub())) if name in stubs or (tool.writes and not real_writes) else tool
        for name, tool in usual.registry.items()
    ]
    assistant = replace(
        usual,
        store=store,
        executor=tenant.fixtures.executor,
        registry=Registry(tools, still_to_come=usual.settings.mcp_servers),
        models=None if no_model else usual.models,
    )
    tenant.adopt(replace(real.version, assistant=assistant, hosts={}, resources=Resources()))
    tenant.start(serving=False)
    try:
        yield Stage(assistant)
    finally:
        await tenant.close()


def _stubbed(tool: ToolSpec, stub: Stub) -> ToolSpec:
    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        if stub.error:
            raise ToolError(stub.error.code, stub.error.message)
        return stub.result

    async def preview(context: ToolContext, arguments: Arguments) -> JsonValue:
        return stub.preview

    tool = replace(tool, run=run, preview=preview if "preview" in stub.model_fields_set else tool.preview)
    return replace(tool, reply=None, returns=None) if stub.result is None else tool


class _GroupClient(InboxClient):
    @property
    def origin(self) -> Origin:
        alone = super().origin
        return replace(alone, chat=replace(alone.chat, group=True))


class Stage:
    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._audited = 0

    async def play(self, conversation: Conversation, step: Step) -> Seen:
        assistant, user = self._assistant, step.user or conversation.user
        client = (_GroupClient if conversation.group else InboxClient)(assistant, TERMINAL, user)
        seen = Seen(today=assistant.now(assistant.directory.people[user]).date())
        cursor = await client.inbox.cursor()
        try:
            async with asyncio.timeout(_LONGEST_STEP):
                if step.say:
                    result: TurnResult | None = await client.result(await client.send(step.say))
                else:
                    result = await self._click(client, replace(client, user=conversation.user), step.click or "", seen)
                await self._quiet(client.origin)
        except TimeoutError:
            result, seen.broke = None, f"it had not ended after {_LONGEST_STEP:g} s"
        if result:
            seen.intent, seen.refusal = result.intent, result.refusal
        letters, _ = await client.inbox.read(cursor)
        seen.text = "\n\n".join(filter(None, [seen.text, *(_words(each) for _, each in letters if not each.redraw)]))
        await self._read_audit(seen)
        return seen

    async def _click(self, client: InboxClient, owner: InboxClient, label: str, seen: Seen) -> TurnResult | None:
        """Someone who was sent no such card clicks the owner's, as a bystander in a group could."""
        if not (button := await _button(client, label) or await _button(owner, label)):
            seen.broke = f"no card has the button {label}"
            return None
        clicked = await client.click(button.value)
        if clicked.status == "accepted" and button.value.startswith(CHOICE):
            return await client.result(button.value)
        seen.text, seen.refusal = clicked.notice, None if clicked.status == "accepted" else clicked.status
        return None

    async def _quiet(self, origin: Origin) -> None:
        """Turns and calls hand work to each other, so one look at each queue could miss it."""
        store, queues = self._assistant.store, [origin.queue(name) for name in (TURNS, CALLS, SUMMARIES)]
        while any([await store.backlog(queue) for queue in queues * 2]):  # noqa: ASYNC110 - nothing signals an empty queue
            await asyncio.sleep(0.005)

    async def _read_audit(self, seen: Seen) -> None:
        entries: list[Entry] = []
        while page := await self._assistant.store.read(AUDIT_LOG, after=self._audited):
            self._audited = page[-1].seq
            entries += (Entry.model_validate_json(each.body) for each in page)
        seen.calls = list({entry.call_id: entry for entry in entries if entry.kind == "call"}.values())
        seen.turns = [entry for entry in entries if entry.kind == "turn"]
        tools = (
            self._assistant.registry.get(call.tool or "") for call in seen.calls if call.status in ("pending", "ok")
        )
        seen.writes = {tool.name for tool in tools if tool and tool.writes and not tool.companion_of}


async def _button(client: InboxClient, label: str) -> Button | None:
    """On the latest card that has it, settled or not, so that a second click can be tested."""
    letters, _ = await client.inbox.read(0, latest=True)
    wanted = label.casefold()
    for card in (letter.card for _, letter in reversed(letters) if letter.card):
        exact = [each for each in card.buttons if wanted == each.label.casefold()]
        decides = [each for each in card.buttons if wanted in _DECISIONS and each.value.startswith(_DECISIONS[wanted])]
        partly = [each for each in card.buttons if wanted in each.label.casefold()]
        if found := exact or decides or (partly if len(partly) == 1 else []):
            return found[0]
    return None


def _words(letter: InboxMessage) -> str:
    card = letter.card
    shown = [card_as_markdown(card), *(f"[{button.label}]" for button in card.buttons)] if card else []
    return "\n".join(filter(None, [letter.text, *shown, *(file.name for file in letter.files)]))
