"""Keeps the stored schedules in step with the config, and carries out due schedules and events."""

import asyncio
from collections.abc import Callable

from loguru import logger

from reachbot._calls.committing import insist, until_unopposed
from reachbot._calls.scheduled.schedules import CONFIGURED, Plan, Stored, listed, run_schedule
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.scheduled.unattended import UNATTENDED, Occasion
from reachbot._runtime.looping import Duty, cancel
from reachbot._runtime.workers import Lane, Workers
from reachbot._store.protocol import ABSENT, Claim, Commit, Finish, Put
from reachbot._turn.assistant import Assistant
from reachbot._turn.events import run_event

_AT_ONCE = 50
_RECHECK_SECONDS = 300


async def follow_config(current: Callable[[], Assistant]) -> None:
    assistant = current()
    await until_unopposed(lambda: _reconcile(assistant))
    for _ in range(_RECHECK_SECONDS):
        if current() is not assistant:
            return
        await asyncio.sleep(1)


async def _reconcile(assistant: Assistant) -> None:
    """Every replica does this. The records' versions let one of them through, and the others find nothing to do."""
    found, commit = {each.name: each for each in await listed(assistant, CONFIGURED)}, Commit()
    for name, entry in assistant.settings.schedules.items():
        zone = entry.timezone or assistant.directory.people[entry.run_as].timezone.key
        timing = Timing(cron=entry.cron, every=entry.every, zone=zone)
        plan = Plan(owner=entry.run_as, timing=timing, tool=entry.tool, arguments=entry.args, destination=entry.to)
        stored = found.pop(name, None)
        if stored and stored.plan == plan:
            continue
        if stored and stored.plan.timing == timing:
            stored.model_copy(update={"plan": plan, "paused": False}).save(commit)
        else:
            due = timing.after(assistant.clock())
            Stored(key=CONFIGURED + name, plan=plan, due=due, version=stored.version if stored else ABSENT).arm(commit)
    commit.puts += [Put(each.key, None, None, each.version) for each in found.values()]
    if commit.puts:
        await assistant.store.commit(commit)


async def carry_out(assistant: Assistant, claim: Claim) -> None:
    """All that a run does is in the commit that removes it, so one that crashed is simply run again."""
    occasion = Occasion.model_validate_json(claim.payload)

    async def once() -> None:
        commit = Commit(fence=claim, outcome=Finish())
        await (run_event if occasion.kind == "event" else run_schedule)(assistant, commit, occasion)
        await insist(assistant.store, commit)

    with logger.contextualize(trace=occasion.trace_id):
        await until_unopposed(once)


async def work_unattended(current: Callable[[], Assistant]) -> None:
    workers = Workers(current().store, current().config.server.lease)
    leases = asyncio.create_task(workers.keep_leases())
    try:
        await workers.serve(Lane(UNATTENDED, lambda claim: carry_out(current(), claim), lambda: _AT_ONCE))
    finally:
        await cancel([leases])
        await workers.abandon()


DUTIES: dict[str, Duty] = {"following the schedules": follow_config, "schedules and events": work_unattended}
