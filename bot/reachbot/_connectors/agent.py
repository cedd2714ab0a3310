"""`agent`: hand a request to another Agent-Reach, as the same person."""

import re
from dataclasses import replace
from urllib.parse import quote

from markdown_it import MarkdownIt
from pydantic import BaseModel, JsonValue, ValidationError
from yarl import URL

from reachbot._config.connectors import Agent
from reachbot._connectors.answers import Picker
from reachbot._connectors.failures import may_have_run, quoted, refusal
from reachbot._connectors.placeholders import Values, placeholders
from reachbot._connectors.section import Connection, ConnectorSection, UnhealthyError
from reachbot._connectors.web import Request, Response, WebClient, call_headers
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import BackendError, ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.phrases import in_each_language, plain

_REPLY = "{{ result.text }}"
_AROUND = {
    "list_item_open": "• ",
    **dict.fromkeys(["th_close", "td_close"], " | "),
    **dict.fromkeys(["paragraph_close", "heading_close", "tr_close"], "\n"),
}
_TIMEOUT = 30.0  # The other bot answers within 25 seconds, if only to say that it has not finished.


class _RemoteConfirmation(BaseModel):
    id: str


class _RemoteReply(BaseModel):
    text: str = ""
    choices: list[JsonValue] = []
    confirmation: _RemoteConfirmation | None = None


class _RemoteCall(BaseModel):
    status: str


class _RemoteOutcome(BaseModel):
    replies: list[_RemoteReply]
    calls: list[_RemoteCall] = []


def with_defaults(blank: ToolSpec, settings: Agent) -> ToolSpec:
    request = {"type": "string", "description": "The request, in the person's own words.", "x-whole-message": True}
    parameters = {"type": "object", "properties": {"request": request}, "required": ["request"]}
    return replace(blank, parameters=parameters, reply=_REPLY, timeout=_TIMEOUT)


def connect(settings: Agent, section: ConnectorSection) -> Connection:
    sends = placeholders(section, settings.text, "text")
    remote = _Remote(settings, section)
    text = {"type": "string"}
    companion = ToolSpec(
        name=remote.companion,
        description="Confirm what the other assistant proposed.",
        title=in_each_language("connectors.confirm_title"),
        action="update",
        parameters={
            "type": "object",
            "properties": {"confirmation": text, "text": text},
            "required": ["confirmation", "text"],
        },
        run=remote.confirm,
        definition=section.spec.definition,
        confirm_text="{{ args.text }}",
        reply=_REPLY,
        timeout=section.spec.timeout,
        concurrency=section.spec.concurrency,
        companion_of=section.spec.name,
    )
    return Connection(run=remote.ask, sends=sends, probe=remote.probe, companions=(companion,))


class _Remote:
    def __init__(self, settings: Agent, section: ConnectorSection) -> None:
        self.companion = f"{section.spec.name}_confirm"
        self._settings = settings
        self._site = section
        self._url = URL(settings.url.rstrip("/").removesuffix("/messages"))
        if not re.search(r"/v1/[\w-]+$", str(self._url)):
            raise section.error("end the URL with /v1/ and the other bot's tenant", "url")
        self._reason = Picker(section, "url", "error.message")
        signer = section.signer(settings.credential)
        self._web = WebClient(
            section, settings, settings.url, signer=signer, writes=True, connect_timeout=section.connect_timeout
        )

    async def ask(self, context: ToolContext, arguments: Arguments) -> JsonValue:
        if context.hops >= self._settings.max_hops:
            raise refusal("too_many_hops")
        message: dict[str, JsonValue] = {
            "text": Values(self._site, context, arguments).text(self._settings.text),
            "id": context.invocation_id,
            # With the hops in it, a request that comes round again does not queue behind itself.
            "conversation": f"{context.tenant}.{self._site.spec.name}.{context.hops}",
        }
        return self._handed_back(self._outcome(await self._post("messages", context, message)), context)

    async def confirm(self, context: ToolContext, arguments: Arguments) -> JsonValue:
        path = f"confirmations/{quote(str(arguments['confirmation']), safe='')}"
        response = await self._post(path, context, {"decision": "confirm"})
        if response.status in {404, 409, 410}:
            raise refusal("confirmation_gone")
        outcome = self._outcome(response)
        statuses = {call.status for call in outcome.calls}
        if statuses & {"unknown", "timeout"}:
            raise BackendError("AGENT_UNKNOWN", _words(outcome.replies), may_have_run=True)
        if statuses and statuses <= {"error", "denied", "aborted"}:
            raise ToolError("AGENT_REFUSED", _words(outcome.replies))
        return self._handed_back(outcome, context, decided=arguments["confirmation"])

    async def probe(self) -> None:
        """An empty message is refused as malformed, but only once the token has been accepted."""
        await self._web.probe()
        try:
            status = (await self._web.send(Request.post(self._url / "messages", {}, {}))).status
        except ToolError as error:
            raise UnhealthyError(str(error)) from None
        if status not in {400, 422}:
            raise UnhealthyError(f"the other bot answered HTTP {status}: check the tenant in url, and the token")

    async def _post(self, path: str, context: ToolContext, body: dict[str, JsonValue]) -> Response:
        headers = {**call_headers(context, writes=False), "X-Reach-Hops": str(context.hops + 1)}
        url = URL(f"{self._url}/{path}", encoded=True)
        return await self._web.send(Request.post(url, headers, {"user": context.user.id, **body}))

    def _outcome(self, response: Response) -> _RemoteOutcome:
        if response.status == 202:
            raise may_have_run("still_working")
        if response.status in {403, 404} and isinstance(reason := self._reason.find(response.json_or_none()), str):
            raise refusal("refused", detail=quoted(reason))
        if not response.ok:
            raise response.failure(self._reason.find(response.json_or_none()))
        try:
            return _RemoteOutcome.model_validate(response.json())
        except ValidationError:
            raise may_have_run("unexpected_response") from None

    def _handed_back(self, outcome: _RemoteOutcome, context: ToolContext, decided: JsonValue = None) -> JsonValue:
        told = []
        for reply in outcome.replies:
            if reply.confirmation and reply.confirmation.id != decided:
                context.propose(self.companion, confirmation=reply.confirmation.id, text=_words([reply]))
            else:
                told.append(reply)
        if told:
            return {"text": _words(told)}
        return {"text": plain("connectors.asks_to_confirm", context.language)}


def _words(replies: list[_RemoteReply]) -> str:
    """Replies as plain text, which is what a result is."""
    lines = []
    for reply in replies:
        lines.append(_plain(reply.text))
        lines += (f"• {choice.get('label') if isinstance(choice, dict) else choice}" for choice in reply.choices)
    return "\n".join(lines)


def _plain(markdown: str) -> str:
    parts = []
    for block in MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown):
        if block.type in {"fence", "code_block"}:
            parts.append(block.content)
        parts.append(_AROUND.get(block.type, ""))
        address = ""
        for token in block.children or ():
            if token.type == "link_open" and token.markup != "autolink":
                address = f" ({token.attrs['href']})"
            elif token.type == "link_close":
                parts.append(address)
                address = ""
            parts.append("\n" if token.type.endswith("break") else token.content)
    return "".join(parts).replace(" | \n", "\n").strip()
