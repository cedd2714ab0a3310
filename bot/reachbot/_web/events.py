"""`/events`: signed business events."""

from aiohttp import web

routes = web.RouteTableDef()
