"""A runtime with its HTTP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from reachbot._runtime.reloading import follow_config
from reachbot._runtime.runtime import Runtime
from reachbot._web.app import application

_LAST_ANSWERS = 1.0


@asynccontextmanager
async def serving(runtime: Runtime, *, port: int | None = None) -> AsyncIterator[str]:
    """Yields the server's URL. On the way out it keeps storing webhooks until the work in progress is done."""
    server = runtime.loaded.config.server
    runner = web.AppRunner(application(runtime), access_log=None, shutdown_timeout=_LAST_ANSWERS)
    await runner.setup()
    try:
        await web.TCPSite(runner, server.host, server.port if port is None else port, backlog=1024).start()
        runtime.start(serving=True)
        runtime.spawn("watching the config", partial(follow_config, runtime))
        host = f"[{server.host}]" if ":" in server.host else server.host
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runtime.stop()
        await runner.cleanup()
