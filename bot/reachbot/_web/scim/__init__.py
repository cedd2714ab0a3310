"""SCIM 2.0 at `/scim/v2/{tenant}`. `service` speaks the protocol, and `storage` keeps what it is sent."""

import asyncio
import hmac
from importlib import import_module

from aiohttp import web

from reachbot._observe.logs import security_log
from reachbot._web.site import SITE

_LARGEST_BODY = 16 * 2**20  # Okta sends a group whole.
_MEDIA_TYPE = "application/scim+json"

routes = web.RouteTableDef()


@routes.route("*", "/scim/v2/{tenant}/{path:.*}")
async def _serve(request: web.Request) -> web.Response:
    assistant = request.app[SITE].assistant(request.match_info["tenant"])
    settings = assistant and assistant.settings.directory and assistant.settings.directory.scim
    if not (assistant and settings):
        return _error(404, "There is no such tenant, or it has no `directory.scim`.")
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    given, wanted = token.strip().encode(errors="replace"), settings.token.get_secret_value().encode()
    if scheme.lower() != "bearer" or not hmac.compare_digest(given, wanted):
        security_log.warning("a SCIM request for {} had no valid token", assistant.name)
        return _error(401, "Send `directory.scim.token` as a bearer token.", {"WWW-Authenticate": "Bearer"})
    try:
        body = await request.clone(client_max_size=_LARGEST_BODY).read()
    except web.HTTPRequestEntityTooLarge:
        return _error(413, "The body is over 16 MiB.")
    # The SCIM models are slow to import, and the loop must not wait for them.
    await asyncio.to_thread(import_module, f"{__name__}.service")
    from reachbot._web.scim.service import answer

    return await answer(assistant, request, body)


def _error(status: int, detail: str, headers: dict[str, str] | None = None) -> web.Response:
    body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"], "status": str(status), "detail": detail}
    return web.json_response(body, status=status, headers=headers, content_type=_MEDIA_TYPE)
