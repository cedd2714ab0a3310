"""`/mcp/{tenant}`, and the metadata that leads a client to the identity provider."""

import asyncio
import re
import sys
from importlib import import_module

from aiohttp import web

from reachbot._config.web import is_loopback
from reachbot._observe.logs import security_log
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal.access_tokens import mcp_channel
from reachbot._turn.personal.login_tokens import web_channel
from reachbot._web.errors import HttpError
from reachbot._web.mcp.bearers import Bearers
from reachbot._web.mcp.calls import McpCaller
from reachbot._web.site import SITE

_METADATA = "/.well-known/oauth-protected-resource"
_BEARERS = web.AppKey("bearers", Bearers)
_SERVER = f"{__package__}.server"


def add_mcp(app: web.Application) -> None:
    app[_BEARERS] = Bearers()
    app.router.add_route("*", "/mcp/{tenant}", _serve)
    app.router.add_get(_METADATA + "/mcp/{tenant}", _metadata)


def site_url(request: web.Request, assistant: Assistant) -> str:
    """An access token's audience is checked against this, so a request's `Host` cannot make it another site's."""
    if public_url := assistant.config.server.public_url:
        return public_url.rstrip("/")
    if (named := re.fullmatch(r"\[?([\w.:]+?)\]?(?::\d+)?", request.host)) and is_loopback(named[1]):
        return f"http://{request.host}"
    host, port, *_ = request.get_extra_info("sockname", ("localhost", assistant.config.server.port))
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _serve(request: web.Request) -> web.Response:
    assistant, channel, audience = _tenant(request)
    site = site_url(request, assistant)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    person = await request.app[_BEARERS].person(request, assistant, token, audience or f"{site}/mcp/{assistant.name}")
    if person is None:
        raise _unauthorized(assistant, site, offered=bool(token))
    if not hasattr(sys.modules.get(_SERVER), "answer"):
        await asyncio.to_thread(import_module, _SERVER)  # The SDK takes a second to import.
    from reachbot._web.mcp.server import answer

    return await answer(request, McpCaller(assistant, channel, person, site))


async def _metadata(request: web.Request) -> web.Response:
    assistant, _, _ = _tenant(request)
    if not (oidc := web_channel(assistant)[1].oidc):
        raise HttpError(404, "not_found", "This tenant has no identity provider. Use a personal token.")
    metadata = {
        "resource": f"{site_url(request, assistant)}/mcp/{assistant.name}",
        "authorization_servers": [oidc.issuer],
        "scopes_supported": ["openid", "email"],
        "bearer_methods_supported": ["header"],
    }
    return web.json_response(metadata)


def _tenant(request: web.Request) -> tuple[Assistant, str, str | None]:
    assistant = request.app[SITE].assistant(request.match_info["tenant"])
    if not (assistant and (channel := mcp_channel(assistant))):
        raise HttpError(404, "not_found", "There is no such tenant, or it has no channel of type mcp.")
    return assistant, channel[0], channel[1].audience


def _unauthorized(assistant: Assistant, site: str, *, offered: bool) -> HttpError:
    details = ['realm="Agent-Reach"']
    if offered:
        security_log.warning("a token for /mcp/{} was refused", assistant.name)
        details.append('error="invalid_token"')
    if web_channel(assistant)[1].oidc:
        details.append(f'resource_metadata="{site}{_METADATA}/mcp/{assistant.name}"')
    message = "Send a valid personal token as `Authorization: Bearer`. The web chat and `reach token create` make them."
    return HttpError(401, "unauthorized", message, {"WWW-Authenticate": f"Bearer {', '.join(details)}"})
