"""The whole bot in one process."""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from loguru import logger

from reachbot._config.loader import LoadedConfig
from reachbot._config.problems import ConfigError, Problem
from reachbot._model.embedding import Embedder
from reachbot._observe.metrics import Metrics
from reachbot._runtime.assembly import TenantBuilder, TenantVersion
from reachbot._runtime.cleanup import keep_clearing
from reachbot._runtime.following_people import require_few_leavers
from reachbot._runtime.looping import cancel, forever
from reachbot._runtime.replicas import ReplicaRegistry
from reachbot._runtime.resources import Resources, made
from reachbot._runtime.shared import SharedParts
from reachbot._runtime.tenant import RunningTenant
from reachbot._store.protocol import Store, StoreDownError
from reachbot._tools.discovery import DomainFinder
from reachbot._turn.assistant import Assistant
from reachbot._turn.worker import Retries
from reachbot._types.channel import Channel
from reachbot._web.site import Replica


class Runtime:
    """Starts, reloads and stops every tenant of this process."""

    loaded: LoadedConfig

    def __init__(self, loaded: LoadedConfig, store: Store, *, clock: Callable[[], float], demo: bool) -> None:
        self.store = store
        self.metrics = Metrics()
        self.demo = demo
        self.tenants: dict[str, RunningTenant] = {}
        self._clock = clock
        self._server = loaded.config.server
        self._id = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self._replicas = ReplicaRegistry(store, self.metrics, self._own_state, self._server.lease / 3)
        self._shared = Resources()
        self._retries = Retries()
        self._changing = asyncio.Lock()
        self._tasks: list[asyncio.Task[Any]] = []
        self._serving: bool | None = None
        self._stopping = False

    @property
    def replicas(self) -> Sequence[Replica]:
        return self._replicas.replicas

    def assistant(self, tenant: str) -> Assistant | None:
        return self.tenants[tenant].assistant() if tenant in self.tenants else None

    def assistants(self) -> list[Assistant]:
        return [tenant.assistant() for tenant in self.tenants.values()]

    def channel(self, tenant: str, name: str) -> Channel[Any] | None:
        host = self.tenants[tenant].version.hosts.get(name) if tenant in self.tenants else None
        return host.channel if host else None

    async def not_ready(self) -> str | None:
        if self._stopping:
            return "This replica is stopping."
        try:
            await self.store.ping()
        except StoreDownError:
            return "The store cannot be reached."
        return None

    async def apply(self, loaded: LoadedConfig | None = None) -> None:
        """Put a config in force for every tenant, or raise `ConfigError` and change nothing."""
        async with self._changing:
            loaded = loaded or self.loaded
            shared = Resources(self._shared)
            tenants = {name: self.tenants.get(name) or self._new_tenant(name) for name in loaded.config.tenants}
            try:
                versions = await self._assemble(loaded, tenants, shared)
            except BaseException:
                await shared.close(but=self._shared)
                raise
            earlier, earlier_shared = self.tenants, self._shared
            self.tenants, self.loaded, self._shared = tenants, loaded, shared
            for name, tenant in tenants.items():
                tenant.adopt(versions[name])
                if name not in earlier and self._serving is not None:
                    tenant.start(serving=self._serving)
            await self._stop([tenant for name, tenant in earlier.items() if name not in tenants])
            await earlier_shared.close(but=shared)

    async def settle_tools(self) -> None:
        """Wait for each MCP server's first answer, for a command that needs every tool at once."""
        for tenant in self.tenants.values():
            await tenant.version.declared.settled()
        if any(tenant.version.declared.changed.is_set() for tenant in self.tenants.values()):
            await self.apply()

    def start(self, *, serving: bool) -> None:
        self._serving = serving
        for tenant in self.tenants.values():
            tenant.start(serving=serving)
        self.spawn("following MCP servers", self._follow_tools)
        if serving:
            self.spawn("the heartbeat", self._replicas.beat)
            self.spawn("clearing leftovers", partial(keep_clearing, self.store, self.assistants))

    def spawn(self, name: str, work: Callable[[], Any]) -> None:
        self._tasks.append(asyncio.create_task(forever(name, work)))

    async def stop(self) -> None:
        if self._stopping:
            return
        self._stopping = True
        await cancel(self._tasks)
        await self._stop(list(self.tenants.values()))
        if self._serving:
            await self._replicas.leave()
        await self._shared.close()

    async def _stop(self, tenants: list[RunningTenant]) -> None:
        try:
            async with asyncio.timeout(self._server.grace):
                await asyncio.gather(*(tenant.drain() for tenant in tenants))
        except TimeoutError:
            logger.warning("the grace period is over; what is unfinished goes back to the store")
        finally:
            await asyncio.gather(*(tenant.close() for tenant in tenants))

    async def _assemble(
        self, loaded: LoadedConfig, tenants: dict[str, RunningTenant], shared: Resources
    ) -> dict[str, TenantVersion]:
        finder = await asyncio.to_thread(DomainFinder, loaded.config.domain_paths)
        parts = SharedParts(finder=finder, embedder=await _embedder(loaded, shared), resources=shared)
        earlier = {name: tenant.version.resources for name, tenant in self.tenants.items()}
        resources = {name: Resources(earlier.get(name)) for name in tenants}
        versions, problems = {}, list[Problem]()
        try:
            for name, tenant in tenants.items():
                if name in earlier:
                    tenant.version.declared.changed.clear()
                try:
                    if name in earlier:
                        require_few_leavers(tenant.assistant().settings, loaded.config.tenants[name], ("tenants", name))
                    versions[name] = await TenantBuilder(tenant.fixtures, loaded, parts, resources[name]).assemble()
                except ConfigError as error:
                    problems += error.problems
            if problems:
                raise ConfigError(*problems)
        except BaseException:
            for name, opened in resources.items():
                await opened.close(but=earlier.get(name))
            raise
        return versions

    async def _follow_tools(self) -> None:
        if any(tenant.version.declared.changed.is_set() for tenant in self.tenants.values()):
            try:
                await self.apply()
            except ConfigError as error:
                logger.error("an MCP server's tools are not in force:\n{}", self.loaded.describe(error))

    def _new_tenant(self, name: str) -> RunningTenant:
        store = self.store.tenant(name)
        return RunningTenant(name, store, self.metrics, self._clock, self._server.lease, self._retries)

    def _own_state(self) -> Replica:
        states = {name: tenant.state() for name, tenant in self.tenants.items()}
        return Replica(id=self._id, config=self.loaded.digest, tenants=states)


@asynccontextmanager
async def open_runtime(
    loaded: LoadedConfig, store: Store, *, clock: Callable[[], float] = time.time, demo: bool = False
) -> AsyncIterator[Runtime]:
    """Assembled, but not started. Raises `ConfigError`."""
    runtime = Runtime(loaded, store, clock=clock, demo=demo)
    await runtime.apply(loaded)
    try:
        yield runtime
    finally:
        await runtime.stop()


async def _embedder(loaded: LoadedConfig, shared: Resources) -> Embedder | None:
    if not (name := loaded.config.intent.embedding):
        return None
    try:
        return await shared.get(name, lambda: made(partial(Embedder, name, folder=loaded.folder)))
    except ValueError as error:
        raise ConfigError(Problem(("intent", "embedding"), str(error))) from None
