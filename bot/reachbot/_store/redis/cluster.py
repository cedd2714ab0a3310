"""Redis Cluster, through redis-py's `RedisCluster`. All of a tenant's keys share a hash tag, and so one slot."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.cluster import ClusterNode, RedisCluster
from redis.exceptions import (
    AskError,
    ClusterDownError,
    NoScriptError,
    ReadOnlyError,
    RedisClusterException,
    ResponseError,
    TryAgainError,
)

from reachbot._store.backend import check_format, decode
from reachbot._store.protocol import FORMAT_VERSION, StoreDownError, UnusableStoreError
from reachbot._store.redis import batching, primary
from reachbot._store.redis.batching import FAILURES, CommandQueue, QueuedCommand, Sender, answered_within, explain
from reachbot._store.redis.connections import LuaScript, RedisConnections
from reachbot._store.redis.keys import FORMAT_KEY, Word, escape
from reachbot._store.redis.url import RedisUrl

_REFRESH_EVERY = 0.25
_REFRESH_WAIT = 1.0
_WAKE_EVERY = 60.0
_REDIRECTED_FOR = 2.0


class _RedirectedError(StoreDownError):
    """The command did not run, as its slot is on another node or on its way there."""


def _on_ping(response: object, **options: Any) -> object:
    if heard := options.get("heard"):
        heard()
    return response


class _NodeQueue(CommandQueue):
    """The commands for one node, so that a node that hangs holds up no other's tenants."""

    def __init__(self, owner: "ClusterConnections", name: str, *, replicated: bool) -> None:
        super().__init__()
        self._owner = owner
        self._name = name
        self._replicated = replicated
        self._replicas = 0

    async def _exchange(self, batch: list[QueuedCommand]) -> list[Any]:
        try:
            answers = await self._send(batch)
        except Exception:
            self._owner.doubt.set()
            raise
        if any(isinstance(answer, _RedirectedError) for answer in answers):
            self._owner.doubt.set()
        return answers

    async def _send(self, batch: list[QueuedCommand]) -> list[Any]:
        commands = [command.words for command in batch]
        answers, confirmed = await self._pipeline(commands)
        if unknown := [n for n, answer in enumerate(answers) if isinstance(answer, NoScriptError)]:
            loads = [("SCRIPT LOAD", source) for source in self._owner.script.sources]
            repeated, confirmed_too = await self._pipeline([*loads, *(commands[n] for n in unknown)])
            confirmed = confirmed and confirmed_too
            for n, answer in zip(unknown, repeated[len(loads) :], strict=True):
                answers[n] = answer
        for n, (command, answer) in enumerate(zip(batch, answers, strict=True)):
            if isinstance(answer, AskError | TryAgainError):  # MovedError is an AskError
                answers[n] = _RedirectedError("Redis Cluster is moving this tenant's slot")
            elif not (confirmed or command.even_unreplicated):
                answers[n] = StoreDownError(primary.UNCONFIRMED)
        return answers

    async def _pipeline(self, commands: Sequence[Sequence[Word]]) -> tuple[list[Any], bool]:
        """The answers, and whether a replica has the writes if there is one."""
        if not self._replicated:
            return await self._execute(commands), True
        if not self._replicas:
            self._replicas = primary.online_replicas(*await self._execute([("INFO", "replication")], strict=True))
        # WAIT speaks only of its own connection's writes, so it goes in their pipeline.
        wait: Sequence[Word] = ("WAIT", 1, primary.REPLICA_WAIT_MS) if self._replicas else ("PING",)
        *answers, confirming, info = await self._execute(
            [*commands, wait, ("INFO", "replication")], wait=primary.REPLICA_WAIT_MS / 1000
        )
        for answer in (confirming, info):
            if isinstance(answer, Exception):
                raise answer
        confirmed, self._replicas = self._replicas and confirming, primary.online_replicas(info)
        return answers, bool(confirmed or not self._replicas)

    async def _execute(self, commands: Sequence[Sequence[Word]], *, wait: float = 0, strict: bool = False) -> list[Any]:
        cluster = self._owner.cluster
        if (node := cluster.get_node(node_name=self._name)) is None:
            raise StoreDownError(f"{self._name} has left the cluster")
        async with answered_within(batching.time_for(commands) + wait) as restart:
            pipeline = cluster.pipeline()
            # The first, short answer shows that the node is there. The rest may be large, or be waiting for a replica.
            rest = batching.TIMEOUT + wait if wait else batching.DOWNLOAD_TIMEOUT
            pipeline.execute_command("PING", target_nodes=node, heard=lambda: restart(rest))
            for words in commands:
                pipeline.execute_command(*words, target_nodes=node)
            # Followed by redis-py, a redirection would take a write away from its WAIT, and a commit past its claim.
            _, *answers = await pipeline.execute(raise_on_error=strict, allow_redirections=False)
        for answer in answers:
            broken = isinstance(answer, Exception) and not isinstance(answer, ResponseError)
            if broken or isinstance(answer, ClusterDownError | ReadOnlyError):
                raise answer
        return answers


class _SlotRouter:
    """Sends each command to the primary of its key's slot, and again if the slot has moved."""

    def __init__(self, owner: "ClusterConnections", *, replicated: bool = False) -> None:
        self._owner = owner
        self._replicated = replicated
        self._queues: dict[str, _NodeQueue] = {}

    def send(self, *words: Word, even_unreplicated: bool = False) -> asyncio.Future[Any]:
        key = words[3] if words[0] == "EVALSHA" else words[1]

        def attempt() -> asyncio.Future[Any]:
            return self.queue_of(self._owner.node_of(key)).send(*words, even_unreplicated=even_unreplicated)

        return asyncio.ensure_future(self._follow(attempt(), attempt))

    def queue_of(self, node: ClusterNode) -> _NodeQueue:
        if self._owner.closed:
            raise StoreDownError("The store is closed")
        if node.name not in self._queues:
            self._queues[node.name] = _NodeQueue(self._owner, node.name, replicated=self._replicated)
        return self._queues[node.name]

    async def close(self) -> None:
        for queue in self._queues.values():
            await queue.close()

    async def _follow(self, first: Awaitable[Any], attempt: Callable[[], Awaitable[Any]]) -> Any:
        with suppress(_RedirectedError):
            return await first
        deadline = time.monotonic() + _REDIRECTED_FOR
        try:
            while time.monotonic() < deadline:
                await asyncio.sleep(_REFRESH_EVERY / 2)
                with suppress(_RedirectedError):
                    return await attempt()
            return await attempt()
        finally:
            self._owner.doubt.set()  # A claim that was sent behind a commit may have overtaken it, and must look again.


class ClusterConnections(RedisConnections):
    """`RedisConnections` to every primary of a cluster."""

    def __init__(self, url: RedisUrl, script: LuaScript, *, create: bool) -> None:
        self._url = url
        self._create = create
        self.closed = False
        self.doubt = asyncio.Event()
        """Set when the map of slots may be out of date."""
        options = primary.client_options(url, url.login)
        options["socket_connect_timeout"] = _REFRESH_WAIT
        self.cluster = RedisCluster(
            startup_nodes=[ClusterNode(*address) for address in url.addresses],
            dynamic_startup_nodes=False,  # a managed service's own name outlives its nodes
            require_full_coverage=False,
            **options,
        )
        self.cluster.set_response_callback("PING", _on_ping)
        self._routers = _SlotRouter(self), _SlotRouter(self, replicated=True), _SlotRouter(self)
        super().__init__(script, url.db, *self._routers)

    def prefix_of(self, tenant: str) -> str:
        return f"reach:{{{escape(tenant)}}}:"

    def script_keys(self, prefix: str) -> Sequence[str]:
        """A key that never exists, so that Redis refuses the whole script while the slot's keys are on two nodes."""
        return [f"{prefix}slot"] if prefix else []

    def primaries(self) -> Sequence[Sender]:
        return [self._routers[0].queue_of(node) for node in self.cluster.get_primaries()]

    def node_of(self, key: Word) -> ClusterNode:
        with suppress(RedisClusterException):
            if node := self.cluster.get_node_from_key(decode(key) if isinstance(key, bytes) else str(key)):
                return node
        self.doubt.set()
        raise StoreDownError("No node of the Redis Cluster serves this tenant's slot")

    async def start(self) -> None:
        try:
            async with answered_within(batching.TIMEOUT * (1 + len(self._url.addresses))):
                await self.cluster.initialize()
        except RedisClusterException as error:
            if "not enabled" in str(error):
                raise UnusableStoreError(
                    "This Redis is not in cluster mode, or does not allow CLUSTER SLOTS. For one server use redis://"
                ) from None
            raise primary.lasting_failure(error) or StoreDownError(f"Redis is unavailable: {explain(error)}") from None
        self.spawn(self._follow_slots())
        primary.check_version(await self._routers[0].queue_of(self.node_of(FORMAT_KEY)).send("INFO"))
        if version := await self.main.send("GET", FORMAT_KEY):
            check_format(int(version))
        elif self._create:
            await self.main.send("SET", FORMAT_KEY, FORMAT_VERSION, "NX")
        else:
            raise UnusableStoreError("There is no store in this Redis Cluster")
        await self.start_listening()

    async def close(self) -> None:
        await super().close()
        self.closed = True
        with suppress(*FAILURES):
            async with asyncio.timeout(batching.GRACE):
                await self.cluster.aclose()

    def news_source(self) -> tuple[Redis, Callable[[], bool]]:
        """Any node hears what is published on every other."""
        node = random.choice(self.cluster.get_primaries())
        return Redis(
            host=node.host, port=int(node.port), **primary.client_options(self._url, self._url.login)
        ), lambda: True

    async def _follow_slots(self) -> None:
        """News between nodes can be lost with no sign of it here, so those who wait look again now and then."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.doubt.wait(), _WAKE_EVERY)
            self.doubt.clear()
            try:
                async with asyncio.timeout(_REFRESH_WAIT):
                    await self.cluster.nodes_manager.initialize()
            except FAILURES:
                self.doubt.set()
            self.waiters.wake_all()
            await asyncio.sleep(_REFRESH_EVERY)
