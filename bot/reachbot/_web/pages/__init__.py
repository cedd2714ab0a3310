"""The web chat and the console."""

import asyncio
from pathlib import PurePath

from aiohttp import web

from reachbot._web.pages import access, chat, entrances, history, overview, signin, teaching, waiting
from reachbot._web.pages.rendering import STATIC_URL, Renderer
from reachbot._web.pages.visit import RENDERER

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def add_pages(app: web.Application) -> None:
    app[RENDERER], app[chat.POLLS] = Renderer(), chat.Polls()
    app.router.add_get(STATIC_URL + "/{name}", _static)
    for module in (entrances, signin, chat, overview, waiting, history, teaching, access):
        app.add_routes(module.routes)
    app.middlewares.append(entrances.pages_for_wrong_addresses)
    app.middlewares.append(web.normalize_path_middleware(append_slash=False, remove_slash=True, merge_slashes=False))
    app.on_response_prepare.append(_protect)
    app.on_shutdown.append(app[chat.POLLS].close)


async def _static(request: web.Request) -> web.Response:
    renderer, name = request.app[RENDERER], request.match_info["name"]
    version = await asyncio.to_thread(lambda: renderer.version)
    if name not in renderer.static:
        raise web.HTTPNotFound
    # During an upgrade, an old replica can be asked for a new one's file.
    caching = {"Cache-Control": "public, max-age=31536000, immutable"} if request.query.get("v") == version else {}
    return web.Response(body=renderer.static[name], content_type=_MEDIA_TYPES[PurePath(name).suffix], headers=caching)


async def _protect(request: web.Request, response: web.StreamResponse) -> None:
    if request.path.startswith(("/chat/", "/admin/")) or response.content_type == "text/html":
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
