"""What a turn starts from, and what it comes to."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.reply import Reply
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._documents.answers import is_document_tool
from reachbot._intent import Decision
from reachbot._memory.notebook import Notebook
from reachbot._memory.session import Session
from reachbot._store.protocol import Commit
from reachbot._tools.spec import ToolSpec
from reachbot._turn.assistant import Assistant
from reachbot._turn.model.caller import ModelCaller
from reachbot._turn.personal.recall import Recall
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.messages import Attachment
from reachbot._types.origin import Origin
from reachbot._types.people import Person
from reachbot._types.phrases import say
from reachbot._types.text import Language

IntentStatus: TypeAlias = Literal["resolved", "ask_user", "failed"]
AnsweredBy: TypeAlias = Literal["none", "command", "matcher", "direct", "model"]
_REMEMBERED_REQUEST = 4000


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnAnswer:
    """What a command, the dispatcher or the model made of a message."""

    replies: tuple[Reply, ...] = ()
    intent: TaskIntent = field(default_factory=lambda: TaskIntent(confidence=1.0, status="resolved"))
    """What ran, or what was asked about. The API reports it."""
    by: AnsweredBy = "command"
    understood: bool = True
    outcomes: tuple[CallOutcome, ...] = ()
    released: tuple[str, ...] = ()
    """Requests that a typed code decided on, which tell the person themselves what became of them."""
    model_messages: tuple[dict[str, Any], ...] = ()
    """What passed between the model and its tools."""
    resets: bool = False
    """The session starts afresh."""

    def after(self, *replies: Reply) -> Self:
        return replace(self, replies=(*replies, *self.replies))


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One message in its session. It never changes: its effects go into the session, the commit and the answer."""

    assistant: Assistant
    commit: Commit
    session: Session
    request: RequestContext
    text: str
    person: Person
    allowed: frozenset[str]
    model_caller: ModelCaller | None
    recall: Recall
    quote: str = ""
    attachments: tuple[Attachment, ...] = ()
    plans: bool = False
    """Any two writes go on one card. If not, only those that the first release could not ask for do."""

    @classmethod
    def begin(
        cls,
        assistant: Assistant,
        commit: Commit,
        session: Session,
        request: RequestContext,
        notebook: Notebook | None = None,
    ) -> Self:
        person = assistant.directory.identify(request.origin)
        return cls(
            assistant=assistant,
            commit=commit,
            session=session,
            request=request,
            text=request.text,
            person=person,
            allowed=assistant.guard.offered(person, group=request.origin.chat.group),
            model_caller=ModelCaller(assistant, assistant.models, person.id) if assistant.models else None,
            recall=Recall(assistant, commit, person, request.origin, notebook),
        )

    @property
    def language(self) -> Language:
        return self.request.language

    @property
    def origin(self) -> Origin:
        return self.request.origin

    @cached_property
    def dispatcher(self) -> ToolDispatcher:
        return ToolDispatcher(self.assistant, self.request, self.commit)

    def as_request(self, *, continues: bool) -> Self:
        """Rules see a request whole, also when it took several messages. Make calls from the turn that this returns."""
        whole, half = f"{self.session.request if continues else ''}\n{self.text}".strip(), _REMEMBERED_REQUEST // 2
        self.session.request = whole if len(whole) <= _REMEMBERED_REQUEST else f"{whole[:half]}\n{whole[-half:]}"
        return replace(self, request=replace(self.request, text=whole))

    def bound(self, tool: str) -> Collection[str]:
        return self.assistant.guard.always_bound(tool, self.person)

    async def match(self, text: str) -> Decision:
        assistant = self.assistant
        return await assistant.matching(
            lambda: assistant.matcher.decide(
                text,
                self.session.working,
                allowed=self.allowed,
                person=self.person,
                now=assistant.now(self.person),
                language=self.language,
                bound=self.bound,
            ),
            text,
        )

    def afresh(self) -> Self:
        """For reading words on their own, with nothing in focus and no question open."""
        return replace(self, session=Session(id=self.session.id))

    def unwaivable(self) -> Self:
        return replace(self, request=replace(self.request, waivable=False))

    async def shortlist(self, text: str) -> list[str]:
        matcher, working = self.assistant.matcher, self.session.working
        likely = await self.assistant.matching(lambda: matcher.shortlist(text, working, allowed=self.allowed), text)
        # What a tool with a parser can answer is more than its examples show, so a model is always offered it.
        general = [tool.name for tool in self.assistant.tools_with_parsers if tool.name in self.allowed]
        general += [tool.name for tool in self.document_tools("ask")]
        return list(dict.fromkeys([*likely, *general]))

    def document_tools(self, name: str) -> list[ToolSpec]:
        """The tools of that name that this person may use here, one for each `knowledge` domain."""
        return [t for t in self.assistant.document_tools if is_document_tool(t, name) and t.name in self.allowed]

    def line(self, phrase: str, /, **values: object) -> Reply:
        return Reply.of(say(phrase, self.language, **values))

    def says(self, phrase: str, /, **values: object) -> TurnAnswer:
        """A command's answer of one line."""
        return TurnAnswer(replies=(self.line(phrase, **values),))

    def fails(self, phrase: str, /, **values: object) -> TurnAnswer:
        return TurnAnswer(replies=(self.line(phrase, **values),), intent=TaskIntent(status="failed"), by="none")

    def intent(self, tool: str | None, params: Arguments, confidence: float, status: IntentStatus) -> TaskIntent:
        spec = self.assistant.registry.get(tool or "")
        known = spec.intent(params, confidence) if spec else TaskIntent(params=params)
        return replace(known, confidence=round(confidence, 4), status=status)
