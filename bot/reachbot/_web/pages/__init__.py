"""The web chat and the console."""

from aiohttp import web


def add_pages(app: web.Application) -> None:
    pass
