"""`reach serve`."""

import asyncio
import gc
import resource
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import typer
from loguru import logger

from reachbot._cli.common import DEFAULT_CONFIG, FAILED, CommandError, ConfigFile, connect, opened, run
from reachbot._config.loader import LoadedConfig, load_config
from reachbot._observe.logs import configure_logging
from reachbot._observe.spans import configure_spans
from reachbot._runtime.serving import serving
from reachbot._store.protocol import Store, StoreDownError

app = typer.Typer()

_OPEN_FILES = 16_384


@app.command()
def serve(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Run the bot, until SIGTERM or Ctrl-C."""
    # Each turn that waits on a model holds a socket, and many systems start a service with room for 1,024.
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(ceiling, _OPEN_FILES)), ceiling))
    run(_serve(config))


async def _serve(config: Path) -> None:
    loaded = load_config(config)
    server = loaded.config.server
    configure_logging(loaded.config.logging.level, loaded.config.logging.format)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(asyncio.to_thread, configure_spans())
        runtime = await stack.enter_async_context(opened(loaded, await _store_when_up(loaded)))
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        try:
            url = await stack.enter_async_context(serving(runtime))
        except OSError as error:
            reason = f"cannot listen on {server.host}:{server.port}: {error.strerror}"
            raise CommandError(f"{loaded.locate(('server', 'port'))}: {reason}", FAILED) from None
        # What start-up made lives for good, so the collector need not walk it again and again.
        gc.freeze()
        logger.info("serving {} on {}", ", ".join(runtime.tenants), url)
        await stopping.wait()
        logger.info("stopping, within {:g} seconds", server.grace)


async def _store_when_up(loaded: LoadedConfig) -> Store:
    """Replicas and their Redis often start together."""
    while True:
        try:
            return await connect(loaded)
        except StoreDownError as error:
            logger.error("waiting for the store: {}", error)
            await asyncio.sleep(1)
