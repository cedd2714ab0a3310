"""One running tenant: its present version, its channels and its workers."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from loguru import logger

from reachbot._calls.execution.executor import Executor
from reachbot._calls.plans.running import run_plan
from reachbot._calls.queues import CALLS, PLANS, TIMERS, TURNS, UserMessage, outbox_queue
from reachbot._calls.runner import run_job
from reachbot._calls.scheduled.unattended import UNATTENDED
from reachbot._intent import Matcher
from reachbot._observe.metrics import Metrics
from reachbot._runtime.assembly import TenantServices, TenantVersion
from reachbot._runtime.audit_upkeep import note_config, seal_the_rest
from reachbot._runtime.directory_sync import keep_synced
from reachbot._runtime.following_lessons import LessonFollower
from reachbot._runtime.following_people import follow_people, hear_of, shut_out_removed, teach_names
from reachbot._runtime.host import Host
from reachbot._runtime.housekeeping import HOUSEKEEPING
from reachbot._runtime.looping import cancel, forever
from reachbot._runtime.outbox import deliver
from reachbot._runtime.schedules import carry_out
from reachbot._runtime.timers import fire
from reachbot._runtime.workers import QueueWorker, Workers
from reachbot._store.protocol import Claim, TenantStore
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal.transcript import SUMMARIES, write_summary
from reachbot._turn.worker import Retries, parse, run_turn
from reachbot._types.origin import TERMINAL
from reachbot._web.site import TenantState

_SLOW_TURN = 1.5
_OUTBOX_LINGER = 0.1
_LAST_SENDS = 20


class RunningTenant:
    """Runs one tenant's channels and workers, across reloads of its config."""

    version: TenantVersion
    refused_config: tuple[str, ...] = ()

    def __init__(
        self,
        name: str,
        store: TenantStore,
        metrics: Metrics,
        clock: Callable[[], float],
        lease: float,
        retries: Retries,
    ) -> None:
        self.fixtures = TenantServices(
            name=name,
            store=store,
            executor=Executor(clock, partial(metrics.breaker, name)),
            metrics=metrics,
            clock=clock,
            new_host=lambda channel: Host(channel, self.assistant, self._send_outbox),
            lessons=LessonFollower(),
        )
        self._workers = Workers(store, lease)
        self._retries = retries
        self._serving = False
        self._claiming: list[asyncio.Task[Any]] = []
        self._others: set[asyncio.Task[Any]] = set()
        self._receiving: dict[Host, asyncio.Task[Any]] = {}
        self._outboxes: set[str] = set()

    def assistant(self) -> Assistant:
        return self.version.assistant

    def state(self) -> TenantState:
        return TenantState(
            channels={name: host.problem for name, host in self.version.hosts.items()},
            refused_config=self.refused_config,
            open_breakers=self.fixtures.executor.open_breakers(self.assistant().registry),
        )

    def start(self, *, serving: bool) -> None:
        """A command that is not `serving` takes only the terminal's work."""
        self._serving = serving
        turns = QueueWorker(TURNS, self._turn, lambda: self.assistant().config.limits.concurrent_turns)
        workers = [turns, self._queue_worker(CALLS, run_job, 200), self._queue_worker(SUMMARIES, write_summary, 10)]
        workers.append(self._queue_worker(PLANS, run_plan, 50))
        own = [QueueWorker(f"{worker.queue}.{TERMINAL}", worker.handle, worker.limit) for worker in workers]
        workers += [self._queue_worker(TIMERS, fire, 50), self._queue_worker(UNATTENDED, carry_out, 50)]
        for worker in [*own, *workers] if serving else own:
            self._claiming.append(self._spawn(forever(worker.queue, partial(self._workers.serve, worker))))
        self._spawn(self._workers.keep_leases())
        self._spawn(forever("lessons", partial(self.fixtures.lessons.follow, self.assistant, self._use_matcher)))
        self._spawn(forever("following people", partial(follow_people, self.assistant)))
        self._spawn(forever("learning names", partial(teach_names, self.assistant, self._use_matcher)))
        if serving:
            self._claiming.append(self._spawn(forever("directory sync", partial(keep_synced, lambda: self.version))))
            for name, upkeep in HOUSEKEEPING.items():
                self._claiming.append(self._spawn(forever(name, partial(upkeep, self.assistant))))
        else:
            self._spawn(note_config(self.assistant()))
        self._follow_version()

    def adopt(self, version: TenantVersion) -> None:
        earlier = getattr(self, "version", None)
        self.version = version
        if earlier:
            self._spawn(self._retire(earlier, version))
            self._spawn(shut_out_removed(earlier.assistant, version.assistant))
            self._follow_version()

    async def drain(self) -> None:
        """Take no more work, finish what was taken, and send its replies."""
        # A single socket also sends, so it stays open to the end.
        receivers = [task for host, task in self._receiving.items() if not host.channel.capabilities.single_sender]
        await cancel([*self._claiming, *receivers])
        await self._workers.finished(sending=False)
        # Other replicas go on filling the outbox, so it may never be empty.
        for _ in range(_LAST_SENDS if self._outboxes or self._receiving else 0):
            await asyncio.sleep(_OUTBOX_LINGER)
            if not await self._workers.finished(sending=True):
                break
        await self._workers.stop_claiming()
        await self._workers.finished(sending=True)

    async def close(self) -> None:
        await cancel(self._others)
        for host in self._receiving:
            self.fixtures.metrics.channel_removed(self.fixtures.name, host.name)
        await self._workers.abandon()
        await seal_the_rest(self.assistant())
        await self.version.resources.close()

    def _use_matcher(self, matcher: Matcher) -> None:
        self.version = replace(self.version, assistant=replace(self.assistant(), matcher=matcher))

    def _follow_version(self) -> None:
        assistant, hosts = self.assistant(), self.version.hosts
        if assistant.models:
            self._spawn(assistant.models.main.client.warm_up())
        for host in self._receiving.keys() - hosts.values():
            self._receiving.pop(host).cancel()
            assistant.metrics.channel_removed(assistant.name, host.name)
        if not self._serving:
            return
        for name, host in hosts.items():
            if host not in self._receiving:
                assistant.metrics.channel(assistant.name, name, True)
                self._receiving[host] = self._spawn(forever(f"channel {name}", host.channel.run))
            if not host.channel.capabilities.single_sender and name not in self._outboxes:
                self._outboxes.add(name)
                self._spawn(forever(f"the outbox of {name}", partial(self._send_outbox, name)))

    async def _retire(self, earlier: TenantVersion, later: TenantVersion) -> None:
        try:
            await self._workers.finished()
        finally:
            await earlier.resources.close(but=later.resources)

    async def _send_outbox(self, channel: str) -> None:
        async def send(claim: Claim) -> None:
            host = self.version.hosts.get(channel)
            await deliver(self.assistant(), host.channel if host else None, claim)

        # `reach check --live` also takes a single socket's lease, and must leave its replies alone.
        if self._serving:
            await self._workers.serve(QueueWorker(outbox_queue(channel), send, lambda: 200, sends=True))

    async def _turn(self, claim: Claim) -> None:
        item, timer = parse(claim), None
        if isinstance(item, UserMessage) and (host := self.version.hosts.get(item.origin.channel)):
            timer = asyncio.get_running_loop().call_later(_SLOW_TURN, lambda: self._spawn(_show_progress(host, item)))
        try:
            if isinstance(item, UserMessage):
                await hear_of(self.assistant(), item.origin)
            await run_turn(self.assistant(), claim, item, self._retries)
        finally:
            if timer:
                timer.cancel()

    def _queue_worker(
        self, queue: str, handle: Callable[[Assistant, Claim], Awaitable[None]], limit: int
    ) -> QueueWorker:
        return QueueWorker(queue, lambda claim: handle(self.assistant(), claim), lambda: limit)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        with logger.contextualize(tenant=self.fixtures.name):
            task = asyncio.create_task(work)
        self._others.add(task)
        task.add_done_callback(self._others.discard)
        return task


async def _show_progress(host: Host, incoming: UserMessage) -> None:
    with suppress(Exception):
        await host.channel.show_progress(incoming.origin.chat)
