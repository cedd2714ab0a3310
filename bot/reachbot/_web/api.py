"""`/v1`: the bot for programs. The token's holder vouches for who is speaking."""

import asyncio
import hmac
import secrets
from codecs import BOM_UTF8
from collections.abc import Awaitable
from typing import TypeVar
from urllib.parse import quote

from aiohttp import web
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from reachbot._audit.entries import Entry, audit
from reachbot._calls.requests import cards
from reachbot._config.schema import ApiSettings
from reachbot._observe.logs import security_log
from reachbot._store.protocol import Commit
from reachbot._turn.assistant import Assistant
from reachbot._turn.client import InboxClient, NoSuchFileError
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._turn.result import TurnResult
from reachbot._types.channel import UnavailableError
from reachbot._types.messages import File
from reachbot._types.phrases import in_each_language, plain
from reachbot._web.bodies import LONGEST_ID, Answer, DecisionBody, MessageBody, Replies, ReplyBody, UploadedFile
from reachbot._web.errors import MAY_BE_STORED, RETRY_SOON, HttpError, unavailable
from reachbot._web.site import SITE
from reachbot._web.uploads import UploadError, receive_upload

B = TypeVar("B", bound=BaseModel)

WAIT_SECONDS = 25.0
_CLICK_STATUS = {"wrong_person": 403, "unknown": 404, "decided": 409, "expired": 410}

routes = web.RouteTableDef()


@routes.post("/v1/{tenant}/messages")
async def post_message(request: web.Request) -> web.Response:
    assistant, channel = _authenticated(request)
    body = await read_body(request, MessageBody)
    if len(body.text) > LONGEST_MESSAGE:
        raise HttpError(413, "too_long", f"text is over {LONGEST_MESSAGE:,} characters.")
    if not (body.text.strip() or body.files):
        raise HttpError(400, "bad_request", "text: it is empty, and there are no files.")
    client = await _speaking_for(assistant, channel, body.user, body.conversation or "default")
    message_id, hops = body.id or secrets.token_hex(16), _number(request.headers.get("X-Reach-Hops"), "X-Reach-Hops")
    try:
        cursor = await client.inbox.cursor()
        key = await client.send(
            body.text, message_id=message_id, hops=hops, quote=body.quote, files=body.files, plans=body.plan
        )
    except NoSuchFileError as error:
        raise HttpError(404, "not_found", f"files: this person has no file {error}, or it has expired.") from None
    except UnavailableError as error:
        if body.id:
            raise
        # No Retry-After: a client that repeats the same body by itself would send a second message.
        advice = f'Send it again with "id": "{message_id}", and it will run only once.'
        raise unavailable(request, error, f"{MAY_BE_STORED} {advice}", {"X-Reach-Message-Id": message_id}) from None
    return await _answer(client, client.result(key), cursor)


@routes.post("/v1/{tenant}/confirmations/{id}")
async def post_decision(request: web.Request) -> web.Response:
    assistant, channel = _authenticated(request)
    body = await read_body(request, DecisionBody)
    client, card_id = await _speaking_for(assistant, channel, body.user, any_role=False), request.match_info["id"]
    cursor = await client.inbox.cursor()
    value = (cards.YES if body.decision == "confirm" else cards.NO) + card_id
    try:
        clicked = await client.click(value, reason=body.reason)
    except UnavailableError as error:
        advice = "Send the decision again: a 409 then means that it is already decided, and /replies has the outcome."
        raise unavailable(request, error, f"{MAY_BE_STORED} {advice}", RETRY_SOON) from None
    if clicked.status != "accepted":
        no_approver = clicked.notice in in_each_language("cards.click_no_role").values()
        barred = no_approver and not assistant.links[channel].approves
        hint = f" The channel {channel} gives approvals only with `approvals: true`." if barred else ""
        raise HttpError(_CLICK_STATUS[clicked.status], clicked.status, clicked.notice + hint)
    return await _answer(client, client.outcome(card_id, clicked), cursor)


@routes.get("/v1/{tenant}/replies")
async def get_replies(request: web.Request) -> web.Response:
    client = await _reader(request)
    cursor, replies = _number(request.query.get("after"), "after"), list[ReplyBody]()
    while not replies:
        messages, following = await client.inbox.read(cursor)
        replies = [ReplyBody.of(message, client) for _, message in messages if not message.redraw]
        if following == cursor:
            break
        cursor = following
    return _json(Replies(replies=replies, cursor=str(cursor)))


@routes.post("/v1/{tenant}/files")
async def post_file(request: web.Request) -> web.Response:
    client = await _reader(request)
    try:
        return _json(UploadedFile(id=await receive_upload(request, client)))
    except UploadError as error:
        raise HttpError(error.status, error.code, plain(f"web.error_{error.code}", "en")) from None
    except UnavailableError as error:
        raise unavailable(request, error, "The store did not answer. Upload the file again.", RETRY_SOON) from None


@routes.get("/v1/{tenant}/files/{id}")
async def get_file(request: web.Request) -> web.Response:
    client = await _reader(request)
    return download(await client.inbox.file(request.match_info["id"]))


def download(file: File | None) -> web.Response:
    if file is None:
        raise HttpError(404, "not_found", "There is no such file, or it has expired.")
    headers = {
        "Content-Type": file.media_type,
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
    }
    return web.Response(body=file.content, headers=headers)


async def read_body(request: web.Request, model: type[B]) -> B:
    try:
        return model.model_validate(from_json((await request.read()).removeprefix(BOM_UTF8), allow_inf_nan=False))
    except ValidationError as error:
        if error.errors()[0]["type"] == "model_type":
            raise HttpError(400, "bad_request", "The body must be a JSON object.") from None
        problems = (f"{'.'.join(map(str, each['loc']))[:100] or 'body'}: {each['msg']}" for each in error.errors()[:5])
        raise HttpError(400, "bad_request", "; ".join(problems)) from None
    except ValueError as error:
        raise HttpError(400, "bad_request", f"The body is not valid JSON: {error}") from None


def _authenticated(request: web.Request) -> tuple[Assistant, str]:
    """An unknown tenant gets the same answer as a wrong token."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    assistant = request.app[SITE].assistant(request.match_info["tenant"])
    given = token.strip().encode(errors="replace")
    if assistant and scheme.lower() == "bearer":
        for name, own in assistant.channel_settings.items():
            if isinstance(own, ApiSettings) and hmac.compare_digest(given, own.token.get_secret_value().encode()):
                return assistant, name
    security_log.warning("a request to {} had no valid token", request.path)
    raise HttpError(
        401, "unauthorized", "Send the token of one of this tenant's api channels.", {"WWW-Authenticate": "Bearer"}
    )


async def _speaking_for(
    assistant: Assistant, channel: str, user: str, conversation: str = "", *, any_role: bool = True
) -> InboxClient:
    client = InboxClient(assistant, channel, assistant.directory.id_of(user), conversation)
    person = assistant.directory.identify(client.origin)
    if not assistant.links[channel].speaks_for(person.id if person.id in assistant.directory.people else user):
        code, message = "forbidden_user", "This token may not speak for that person."
    elif any_role and not person.roles:
        code, message = "no_role", plain("turn.no_role", "en", channel=channel, account=user)
    else:
        return client
    security_log.warning("{} on {} was refused: {}", person.id, channel, code)
    commit = Commit()
    audit(commit, Entry(kind="security", status=code, user=person.id, channel=channel))
    await assistant.store.commit(commit)
    raise HttpError(403, code, message)


async def _reader(request: web.Request) -> InboxClient:
    assistant, channel = _authenticated(request)
    if not 0 < len(user := request.query.get("user", "")) <= LONGEST_ID:
        raise HttpError(400, "bad_request", f"user: it is required, and at most {LONGEST_ID} characters.")
    return await _speaking_for(assistant, channel, user)


async def _answer(client: InboxClient, waiting: Awaitable[TurnResult], cursor: int) -> web.Response:
    """The request is stored by now, so whatever keeps its answer, the answer will reach the inbox."""
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            result = await waiting
    except (TimeoutError, UnavailableError):
        return _json(Replies(replies=[], cursor=str(cursor)), status=202)
    if result.refusal == "rate_limited":
        seconds = client.workspace.config.limits.messages_per_user.seconds
        raise HttpError(429, result.refusal, result.letters[0].text, {"Retry-After": f"{seconds:.0f}"})
    return _json(Answer.of(result, client))


def _number(text: str | None, name: str) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) < 16):
        raise HttpError(400, "bad_request", f"{name}: it is not a whole number.")
    return int(text or 0)


def _json(body: BaseModel, status: int = 200) -> web.Response:
    return web.json_response(text=body.model_dump_json(), status=status)
