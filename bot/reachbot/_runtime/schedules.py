"""Keeps the stored schedules in step with the config, and carries out due schedules and events."""

import asyncio
from collections.abc import Callable

from loguru import logger

from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.scheduled.schedules import CONFIGURED, ScheduledCall, StoredSchedule, listed, run_schedule
from reachbot._calls.scheduled.timing import Timing
from reachbot._calls.scheduled.unattended import UnattendedRun
from reachbot._calls.store_retries import commit_with_retry, finish_job, retry_on_conflict
from reachbot._runtime.workers import MOST_FAILURES, setting_aside
from reachbot._store.protocol import ABSENT, Claim, Commit, Put
from reachbot._turn.assistant import Assistant
from reachbot._turn.business_events import run_event

_RECHECK_SECONDS = 300


async def follow_config(current: Callable[[], Assistant]) -> None:
    assistant = current()
    await retry_on_conflict(lambda: _reconcile(assistant))
    for _ in range(_RECHECK_SECONDS):
        if current() is not assistant:
            return
        await asyncio.sleep(1)


async def _reconcile(assistant: Assistant) -> None:
    """Every replica does this. The records' versions let one of them through, and the others find nothing to do."""
    found, commit = {each.name: each for each in await listed(assistant, CONFIGURED)}, Commit()
    for name, entry in assistant.settings.schedules.items():
        owner = assistant.directory.people.get(entry.run_as)
        zone = entry.timezone or (owner.timezone.key if owner else assistant.settings.timezone)
        timing = Timing(cron=entry.cron, every=entry.every, zone=zone)
        plan = ScheduledCall(
            owner=entry.run_as, timing=timing, tool=entry.tool, arguments=entry.args, destination=entry.to
        )
        stored = found.pop(name, None)
        if stored and stored.plan == plan:
            continue
        if stored and stored.plan.timing == timing:
            stored.model_copy(update={"plan": plan, "paused": False}).save(commit)
        else:
            due = timing.after(assistant.clock())
            StoredSchedule(key=CONFIGURED + name, plan=plan, due=due, version=stored.version if stored else ABSENT).arm(
                commit
            )
    commit.puts += [Put(each.key, None, None, each.version) for each in found.values()]
    if commit.puts:
        await assistant.store.commit(commit)


async def carry_out(assistant: Assistant, claim: Claim) -> None:
    run = UnattendedRun.model_validate_json(claim.payload)
    with logger.contextualize(trace=run.trace_id):
        if claim.attempt <= MOST_FAILURES:
            handle = run_event if run.kind == "event" else run_schedule
            return await finish_job(assistant.store, claim, lambda commit: handle(assistant, commit, run))
        commit, what = setting_aside(claim), f"{run.kind} {run.subject.rpartition('/')[2]}"
        logger.error("the {} stopped its worker each time, and is set aside", what)
        Notifier(assistant, commit, run.trace_id).tell_admins("calls.keeps_crashing", tool=what)
        return await commit_with_retry(assistant.store, commit)
