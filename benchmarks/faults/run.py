"""Starts everything, lets requests in a slice at a time, and strikes in the middle of each slice."""

import asyncio
import math
import pickle
import sys
import time
from contextlib import AsyncExitStack, suppress
from functools import partial

from benchmarks.faults.company import write_config
from benchmarks.faults.crowd import Crowd
from benchmarks.faults.evidence import Evidence, GivenUp
from benchmarks.faults.network import NetworkLink
from benchmarks.faults.scenario import faults_of, requests_of
from benchmarks.faults.services import FlakyModel, FlakySlack, Witness
from reachbot._audit.entries import AUDIT_LOG, said_key
from reachbot._calls.queues import CALLS, PLANS, TURNS, outbox_queue
from reachbot._calls.replies import undelivered
from reachbot._calls.requests.unknowns import unknown_calls
from reachbot._calls.scheduled.schedules import CONFIGURED, listed
from reachbot._calls.scheduled.unattended import UNATTENDED
from reachbot._cli.common import opened
from reachbot._store.protocol import StoreDownError
from tests.harness import until
from tests.servers.reach import ReachServer
from tests.servers.redis import RedisServer, SentinelSet

_PATIENCE = 600
_TIME_TO_FINISH = 240
_MOST_UNDER_WAY = 500
_QUEUES = (UNATTENDED, TURNS, CALLS, PLANS, outbox_queue("slack"))
_DURABLE = {"appendonly": "yes", "appendfsync": "always"}


async def run(scenario, folder):
    evidence = Evidence([], scenario.period, undoes_commits=scenario.store == "sentinel")
    async with AsyncExitStack() as stack:
        stack.callback(lambda: (folder / "evidence.pickle").write_bytes(pickle.dumps(evidence)))
        enter, config, redis = stack.enter_async_context, folder / "reach.yaml", None
        if scenario.store == "redis":
            redis = stack.enter_context(RedisServer(folder / "redis", **_DURABLE))
        elif scenario.store == "sentinel":
            redis = stack.enter_context(SentinelSet(down_after=3, min_replicas_to_write=1, **_DURABLE))
        slacks = {name: await enter(FlakySlack(name, scenario, evidence.faults)) for name in scenario.tenant_names}
        model = await enter(FlakyModel(scenario, evidence.faults))
        witness = await enter(Witness(scenario, evidence.writes).serving())
        store_url = redis.url if redis else "sqlite:///reach.db"
        write_config(config, scenario, store_url, slacks, model, witness.url)

        (due_times := folder / "due-times.txt").touch()
        env = {"FAULTS_DUE_TIMES": str(due_times), "FAULTS_WITHOUT": scenario.without or ""}
        servers = {}
        for _ in range(scenario.replicas):
            link = await enter(NetworkLink(redis.port)) if scenario.store == "redis" else None
            own = env | {"STORE": link.url if link else store_url}
            servers[ReachServer(config, own, module="benchmarks.faults.replica")] = link
        for server in servers:
            stack.callback(server.kill)
        await asyncio.gather(*(server.start(_PATIENCE) for server in servers))
        admin = Admin((await enter(opened(config))).assistants(), evidence)
        await admin.note_schedules()
        async with asyncio.TaskGroup() as tasks:
            crowd = Crowd(scenario, evidence, slacks, [server.url for server in servers], tasks)
            witness.on_write = crowd.notice_write
            chaos = Chaos(scenario, servers, redis, evidence.faults, tasks)
            resending = tasks.create_task(admin.keep_resending())
            await _load(scenario, evidence, crowd, chaos, admin)
            with suppress(TimeoutError):  # What is missing then is the verdict's to name.
                await asyncio.wait_for(_fewer_than(1, crowd, admin, times=3), _TIME_TO_FINISH)
            witness.on_write = None
            for slack in slacks.values():
                slack.on_shown = None
            for task in (resending, *crowd.busy):
                task.cancel()
        evidence.ended = time.time()
        await admin.look_up()
        evidence.due_times = {trace: float(due) for trace, due in map(str.split, due_times.read_text().splitlines())}
    return evidence


async def _load(scenario, evidence, crowd, chaos, admin):
    requests, faults, started = requests_of(scenario), faults_of(scenario) or [None], time.monotonic()
    for number, fault in enumerate(faults):
        share = requests[len(requests) * number // len(faults) : len(requests) * (number + 1) // len(faults)]
        for place, request in enumerate(share):
            if place % 50 == 0:
                if time.monotonic() - started > 60 * (scenario.minutes or math.inf):
                    break
                # On a slow machine the faults would otherwise be over long before the messages are.
                await asyncio.wait_for(_fewer_than(min(len(share), _MOST_UNDER_WAY), crowd, admin), _PATIENCE)
            crowd.begin(request)
            await asyncio.sleep(0.004)
            if fault and place == len(share) * 2 // 3:
                await chaos.has_a_target()
                await _a_write_in_flight(evidence.writes)
                chaos.strike(fault)
                progress = f"{time.monotonic() - started:.0f} s, {len(evidence.requests):,} requests"
                print(f"{number + 1} of {len(faults)}: {fault} ({progress})", file=sys.stderr)
    await until(lambda: not chaos.struck, _PATIENCE)


async def _a_write_in_flight(writes):
    before = len(writes)
    with suppress(TimeoutError):
        await until(lambda: len(writes) > before, 5)


async def _fewer_than(most, crowd, admin, times=1):
    """Wait until so little is on its way, that many times running: work moves between queues while they are counted."""
    seen = 0
    while True:
        with suppress(StoreDownError):
            seen = seen + 1 if await admin.backlog() + len(crowd.busy) < most else 0
        if seen == times:
            return
        await asyncio.sleep(0.3)


class Chaos:
    """Two of three replicas can be down at once, and the store with them."""

    def __init__(self, scenario, servers, redis, tally, tasks):
        self._scenario, self._servers, self._redis, self._tally, self._tasks = scenario, servers, redis, tally, tasks
        self._dice = scenario.dice("targets")
        self.struck = set()

    async def has_a_target(self):
        await until(lambda: len(self.struck) < max(1, len(self._servers) - 1), _PATIENCE)

    def strike(self, fault):
        well = [server for server in self._servers if server not in self.struck]
        target = self._dice.choice(well) if fault in ("kill", "stall", "partition") else self._redis
        self.struck.add(target)
        self._tally[f"{fault}s"] += 1
        task = self._tasks.create_task(getattr(self, f"_{fault}")(target))
        task.add_done_callback(lambda _: self.struck.remove(target))

    async def _kill(self, server):
        server.kill()
        await server.start(_PATIENCE)

    async def _stall(self, server):
        server.pause()
        await asyncio.sleep(self._scenario.lease * 1.5)
        server.resume()

    async def _partition(self, server):
        """It still hears the platform and reaches the company's system. Some heal before its leases run out."""
        self._servers[server].cut()
        await asyncio.sleep(self._scenario.lease * self._dice.uniform(0.5, 2))
        self._servers[server].heal()

    async def _restart(self, redis):
        redis.kill()
        await asyncio.sleep(self._scenario.lease / 3)
        await asyncio.to_thread(redis.start)

    async def _failover(self, servers):
        await asyncio.to_thread(servers.fail_over)


class Admin:
    """Does what `reach outbox resend --all` and `reach calls unknown` do, through the same functions."""

    def __init__(self, assistants, evidence):
        self._assistants, self._evidence = assistants, evidence

    async def note_schedules(self):
        for assistant in self._assistants:
            (stored,) = await until(partial(listed, assistant, CONFIGURED))
            self._evidence.first_due[assistant.name] = stored.last_due or stored.due

    async def keep_resending(self):
        while True:
            await asyncio.sleep(1)
            for assistant in self._assistants:
                with suppress(StoreDownError):
                    for kept in await undelivered.undelivered(assistant):
                        delivery = kept.delivery
                        noted = GivenUp(assistant.name, delivery.text, len(self._evidence.sightings))
                        self._evidence.given_up.setdefault((delivery.id, delivery.since), noted)
                        await undelivered.resend(assistant, delivery.id, by="the fault run")

    async def backlog(self):
        queued = await asyncio.gather(*(each.store.backlog(queue) for each in self._assistants for queue in _QUEUES))
        return sum(queued) + sum(map(len, await asyncio.gather(*map(undelivered.undelivered, self._assistants))))

    async def look_up(self):
        """A failure's notice names only its trace id, so find out which message that was."""
        for assistant in self._assistants:
            self._evidence.still_unknown += [call.id for call in await unknown_calls(assistant)]
        stores = {assistant.name: assistant.store for assistant in self._assistants}
        for seen in self._evidence.sightings:
            if seen.trace:
                store = stores[seen.tenant]
                said = await store.get(said_key(seen.reader or "", seen.trace))
                entries = await store.read(AUDIT_LOG, tags=[f"trace:{seen.trace}"])
                self._evidence.traces[seen.trace] = said.value if said else " ".join(each.body for each in entries)
