"""The web chat's page for making and revoking one's own tokens."""

from functools import partial

from aiohttp import web

from reachbot._turn.personal import access_tokens
from reachbot._types.phrases import plain
from reachbot._web.mcp.routes import site_url
from reachbot._web.pages.visit import PageError, Routes, Visit, redirect

_USUAL_DAYS = (7, 30, 90)

routes = Routes("/chat/{tenant}/tokens", "chat")


@routes.add("GET", "")
async def show(visit: Visit) -> web.Response:
    return await _page(visit)


@routes.add("POST", "")
async def create(visit: Visit) -> web.Response:
    name, life = await visit.field("name"), await visit.field("life")
    try:
        seconds = float(life) if life else None
        token, _ = await access_tokens.create(visit.assistant, visit.me, name=name, life=seconds, by=visit.me.id)
    except ValueError:
        raise PageError(400, "bad_request") from None
    except access_tokens.NoTokenError as error:
        return await _page(visit, refusal=error.in_words(visit.language))
    return await _page(visit, token=token)


@routes.add("POST", "/revoke")
async def revoke(visit: Visit) -> web.Response:
    if not await access_tokens.revoke(visit.assistant, visit.me.id, await visit.field("id"), by=visit.me.id):
        raise PageError(404, "not_found")
    return redirect(f"{visit.chat_url}/tokens")


async def _page(visit: Visit, *, token: str = "", refusal: str = "") -> web.Response:
    assistant = visit.assistant
    if not (channel := access_tokens.mcp_channel(assistant)):
        raise PageError(404, "not_found")
    longest = channel[1].token_life
    return await visit.page(
        "tokens.html",
        status=400 if refusal else 200,
        words=partial(_phrase, visit),
        address=f"{site_url(visit.request, assistant)}/mcp/{assistant.name}",
        tokens=await access_tokens.tokens_of(assistant, visit.me.id),
        lives=[longest, *(days * 86400 for days in reversed(_USUAL_DAYS) if days * 86400 < longest)],
        token=token,
        refusal=refusal,
    )


def _phrase(visit: Visit, entry: str, /, **values: object) -> str:
    return plain(f"mcp.{entry}", visit.language, **values)
