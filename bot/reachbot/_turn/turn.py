"""What a brain works with: the message, the session and the door, and the replies so far."""

import asyncio
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, Literal, TypeVar

from pydantic_core import to_json

from reachbot._audit.entries import Entry, audit
from reachbot._calls.replies.notifier import Reply
from reachbot._calls.tool_dispatcher import CallOutcome, ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._intent import Decision, steering
from reachbot._memory.notebook import Notebook
from reachbot._memory.session import Session
from reachbot._observe.logs import security_log
from reachbot._store.protocol import Commit
from reachbot._turn import choices
from reachbot._turn.assistant import Assistant
from reachbot._turn.model.caller import ModelCaller
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.phrases import say
from reachbot._types.text import escape_markdown

T = TypeVar("T")
IntentStatus = Literal["resolved", "ask_user", "failed"]

_QUICK_TO_READ = 2000
_SCANNED_RESULT = 100_000
_REMEMBERED_REQUEST = 4000


class Turn:
    def __init__(self, assistant: Assistant, commit: Commit, session: Session, request: RequestContext) -> None:
        self.assistant = assistant
        self.commit = commit
        self.session = session
        self.request = request
        self.text = request.text
        self.language = request.language
        self.origin = request.origin
        self.person = assistant.directory.identify(request.origin)
        self.allowed = assistant.guard.offered(self.person, group=request.origin.chat.group)
        self.model_caller = ModelCaller(assistant, assistant.models, self.person.id) if assistant.models else None

        self.brain: Literal["none", "command", "matcher", "direct", "model"] = "none"
        self.understood = True
        self.intent = TaskIntent(raw_message=self.text)
        self.outcomes: list[CallOutcome] = []
        self.replies: list[Reply] = []
        self.released: list[str] = []
        """Calls that a typed code decided on, which tell the person themselves what became of them."""
        self.messages: list[dict[str, Any]] = []
        """What passed between the model and its tools."""
        self.prompt_overhead = 0
        """The tokens of the last prompt that were not history."""
        self.notebook: Notebook | None = None
        """The person's memories, once they have been read."""
        self._dispatcher: ToolDispatcher | None = None

    @property
    def dispatcher(self) -> ToolDispatcher:
        self._dispatcher = self._dispatcher or ToolDispatcher(self.assistant, self.request, self.commit)
        return self._dispatcher

    def follow_up(self, continues: bool) -> None:
        """Rules see a request whole, also when it took several messages. Call this before using the door."""
        session = self.session
        earlier = session.request if continues else ""
        self.request = replace(self.request, text=f"{earlier}\n{self.text}".strip())
        self._dispatcher = None
        whole = self.request.text
        half = _REMEMBERED_REQUEST // 2
        session.request = whole if len(whole) <= _REMEMBERED_REQUEST else f"{whole[:half]}\n{whole[-half:]}"

    def bound(self, tool: str) -> Collection[str]:
        return self.assistant.guard.always_bound(tool, self.person)

    async def matching(self, work: Callable[[], T]) -> T:
        """Off the loop, unless the matcher will be quicker than the change of thread."""
        slow = self.assistant.embedder is not None or len(self.text) > _QUICK_TO_READ
        return await asyncio.to_thread(work) if slow else work()

    async def decide(self, text: str) -> Decision:
        assistant = self.assistant
        return await self.matching(
            lambda: assistant.matcher.decide(
                text,
                self.session.working,
                allowed=self.allowed,
                person=self.person,
                now=assistant.now(self.person),
                language=self.language,
                bound=self.bound,
            )
        )

    async def shortlist(self, text: str) -> list[str]:
        matcher = self.assistant.matcher
        return await self.matching(lambda: matcher.shortlist(text, self.session.working, allowed=self.allowed))

    def say(self, phrase: str, /, **values: object) -> None:
        self.replies.append(Reply(text=say(phrase, self.language, **values)))

    def intend(self, tool: str | None, params: Arguments, confidence: float, status: IntentStatus) -> None:
        spec = self.assistant.registry.get(tool or "")
        self.intent = TaskIntent(
            action=spec.action if spec else None,
            target=spec.target if spec else None,
            tool=spec.name if spec else None,
            params=params,
            confidence=round(confidence, 4),
            status=status,
            raw_message=self.text,
        )

    def ask(self, decision: Decision, confidence: float | None = None) -> None:
        question = self.session.working.question = decision.question
        if question and decision.choices:
            reply = choices.offer(
                self.assistant,
                self.commit,
                self.origin,
                self.language,
                question_id=question.id,
                text=decision.text,
                labels=decision.choices,
            )
        else:
            reply = Reply(text=escape_markdown(decision.text))
        self.replies.append(reply)
        self.intend(
            decision.tool, decision.params, decision.confidence if confidence is None else confidence, "ask_user"
        )

    def note(self, outcome: CallOutcome) -> None:
        self.outcomes.append(outcome)
        if outcome.tool in self.allowed:
            result = (outcome.stand_in or outcome).ending.result
            self.assistant.matcher.observe(self.session.working, outcome.tool, outcome.arguments, result)
        ending = (outcome.stand_in or outcome).ending
        self.scan(ending.result or ending.message, f"the result of {outcome.tool}")

    def scan(self, value: object, source: str) -> None:
        text = value if isinstance(value, str) else to_json(value)[:_SCANNED_RESULT].decode(errors="ignore")
        if rule := steering(text.replace("\\n", "\n")):
            self.distrust(source, rule)

    def distrust(self, source: str, rule: str) -> None:
        self.session.steered = self.session.wary = True
        security_log.warning("{} tries to steer the bot ({})", source, rule)
        self.audit_security("steering", source=source, rule=rule)

    def audit_security(self, status: str, **detail: str) -> None:
        entry = Entry(
            kind="security",
            status=status,
            trace_id=self.request.trace_id,
            user=self.person.id,
            channel=self.origin.channel,
            detail={**detail},
        )
        audit(self.commit, entry)

    def command_text(self) -> str:
        """The message as commands are matched against it."""
        text = " ".join(unicodedata.normalize("NFKC", self.text).replace("`", "").replace("’", "'").split())
        return text.lstrip("/!").rstrip(".!?。~ ")
