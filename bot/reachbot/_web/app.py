"""The channels' webhooks, the health checks, and where all other routes are added."""

import asyncio

from aiohttp import web

from reachbot._observe.metrics import CONTENT_TYPE
from reachbot._web import api, business_events, scim
from reachbot._web.errors import HttpError, as_json_errors
from reachbot._web.mcp import token_page
from reachbot._web.mcp.routes import add_mcp
from reachbot._web.openapi import document
from reachbot._web.pages import add_pages
from reachbot._web.site import SITE, Site

LARGEST_BODY = 1024 * 1024


def application(site: Site) -> web.Application:
    app = web.Application(client_max_size=LARGEST_BODY, middlewares=[as_json_errors])
    app[SITE] = site
    app.router.add_route("*", "/hooks/{tenant}/{channel}", _webhook)
    app.router.add_get("/healthz", _alive)
    app.router.add_get("/readyz", _ready)
    app.router.add_get("/metrics", _metrics)
    app.router.add_get("/openapi.json", _openapi)
    app.add_routes(api.routes)
    app.add_routes(business_events.routes)
    app.add_routes(scim.routes)
    app.add_routes(token_page.routes)
    add_mcp(app)
    add_pages(app)
    return app


async def _webhook(request: web.Request) -> web.StreamResponse:
    channel = request.app[SITE].channel(request.match_info["tenant"], request.match_info["channel"])
    if channel is None:
        raise HttpError(404, "not_found", "There is no such tenant or channel.")
    if (request.content_length or 0) > LARGEST_BODY:
        raise web.HTTPRequestEntityTooLarge(LARGEST_BODY, request.content_length or 0)
    return await channel.handle(request)


async def _alive(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


async def _ready(request: web.Request) -> web.Response:
    site = request.app[SITE]
    if reason := await site.not_ready():
        raise HttpError(503, "not_ready", reason)
    agreed = len({replica.config for replica in site.replicas}) <= 1
    return web.json_response({"status": "ok", "replicas": len(site.replicas), "config_agreed": agreed})


async def _metrics(request: web.Request) -> web.Response:
    body = await asyncio.to_thread(request.app[SITE].metrics.render)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})


async def _openapi(request: web.Request) -> web.Response:
    return web.json_response(document())
