"""`/events`: business events, signed as in Standard Webhooks."""

import asyncio
import base64
import hmac
import re
from collections.abc import Mapping

from aiohttp import web
from pydantic import JsonValue
from pydantic_core import from_json

from reachbot._config.automation import Event, signing_key
from reachbot._observe.logs import security_log
from reachbot._turn.business_events import TOLERANCE, PayloadError, accept_event, prepare
from reachbot._types.json_values import MAX_DEPTH, is_finite_and_shallow, strict_json
from reachbot._web.errors import HttpError
from reachbot._web.site import SITE

routes = web.RouteTableDef()


@routes.post("/events/{tenant}/{name}")
async def receive(request: web.Request) -> web.Response:
    assistant, name = request.app[SITE].assistant(request.match_info["tenant"]), request.match_info["name"]
    if assistant is None or not (event := assistant.settings.events.get(name)):
        raise HttpError(404, "not_found", "There is no such tenant or event.")
    body = await request.read()
    if reason := _distrust(event, request.headers, body, assistant.clock()):
        security_log.warning("refused the event {} of {}: {}", name, assistant.name, reason)
        raise HttpError(401, "unauthorized", reason)
    try:
        payload = await asyncio.to_thread(_payload, event, body)
    except PayloadError as error:
        raise HttpError(400, "bad_request", f"The payload was refused: {error}") from None
    await accept_event(assistant, name, request.headers["webhook-id"], payload)
    return web.json_response({"status": "accepted"}, status=202)


def _distrust(event: Event, headers: Mapping[str, str], body: bytes, now: float) -> str | None:
    event_id, timestamp, signatures = (headers.get(f"webhook-{part}", "") for part in ("id", "timestamp", "signature"))
    if not (event_id and timestamp and signatures and (event_id + signatures).isascii()):
        return "The headers webhook-id, webhook-timestamp and webhook-signature are required, in ASCII."
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(now - int(timestamp)) > TOLERANCE:
        return f"webhook-timestamp must be in seconds since 1970, and within {TOLERANCE} of this server's clock."
    signed = f"{event_id}.{timestamp}.".encode() + body
    expected = [
        f"v1,{base64.b64encode(hmac.digest(signing_key(key), signed, 'sha256')).decode()}" for key in event.secret
    ]
    if not any(hmac.compare_digest(given, each) for given in signatures.split() for each in expected):
        return "No signature matches."
    return None


def _payload(event: Event, body: bytes) -> dict[str, JsonValue]:
    try:
        payload = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
        strict_json(payload)  # 1e999 is read as infinity.
    except ValueError as error:
        raise PayloadError(f"it is not valid JSON in UTF-8: {error}") from None
    if not isinstance(payload, dict):
        raise PayloadError("it must be a JSON object")
    if not is_finite_and_shallow(payload):
        raise PayloadError(f"it is nested more than {MAX_DEPTH} deep")
    prepare(event, payload)
    return payload
