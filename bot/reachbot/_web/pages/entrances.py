"""What a browser gets at an address that names no tenant, or no page."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from reachbot._web.pages.visit import CSRF_HEADER, RENDERER, PageError, Visit, browser_language, redirect, refuse
from reachbot._web.site import SITE

_FOR_PROGRAMS = ("/v1/", "/hooks/", "/events/", "/scim/", "/mcp/")

routes = web.RouteTableDef()


@routes.get("/")
@routes.get("/chat")
@routes.get("/admin")
async def entrance(request: web.Request) -> web.Response:
    """Among several tenants, a visitor is shown only those that their browser has signed in to."""
    visits = [Visit(request, assistant) for assistant in request.app[SITE].assistants()]
    known = visits if len(visits) == 1 else [visit for visit in visits if visit.cookie("session")]
    homes = {visit.assistant.name: visit.console_url if request.path == "/admin" else visit.home for visit in known}
    return redirect(*homes.values()) if len(homes) == 1 else await _page(request, 200, homes)


@web.middleware
async def pages_for_wrong_addresses(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        if not _wants_a_page(request):
            raise
        status = error.status
    area, tenant, *_ = f"{request.path}//".split("/")[1:]
    if area not in ("chat", "admin") or not (assistant := request.app[SITE].assistant(tenant)):
        return await _page(request, status, {})
    visit = Visit(request, assistant)
    await visit.recognise()
    return await refuse(visit, PageError(status, "no_page"))


def _wants_a_page(request: web.Request) -> bool:
    if request.method != "GET" or CSRF_HEADER in request.headers or request.path.startswith(_FOR_PROGRAMS):
        return False
    return request.path.startswith(("/chat/", "/admin/")) or "text/html" in request.headers.get("Accept", "")


async def _page(request: web.Request, status: int, homes: dict[str, str]) -> web.Response:
    values = {"homes": homes, "found": status == 200}
    language = browser_language(request) or "en"
    html = await asyncio.to_thread(request.app[RENDERER].render, "entrance.html", language, None, values)
    return web.Response(text=html, content_type="text/html", status=status)
