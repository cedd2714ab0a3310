"""Keeps a running tenant in step with its people, whoever changes them and on whichever replica."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from reachbot._calls.following.review import review_all
from reachbot._calls.people.leavers import schedule_shut_out
from reachbot._calls.store_retries import commit_with_retry
from reachbot._calls.workspace import Workspace
from reachbot._config.directory import EVERYONE
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._config.schema import Tenant
from reachbot._directory.stored import TOPIC
from reachbot._directory.sync import too_many_leave
from reachbot._intent import Matcher
from reachbot._store.protocol import Commit
from reachbot._turn.assistant import Assistant
from reachbot._types.origin import Origin

_PAUSE = 0.1
_REVIEW_PAUSES = (3.0, 60.0)
"""After a change, and from then on. A request that was in another replica's hands is caught by the second review."""


async def follow_people(current: Callable[[], Assistant]) -> None:
    store = current().store
    async with store.watch(TOPIC) as changed:
        while True:
            changed.clear()
            await current().directory.stored.catch_up(store)
            await changed.wait()


async def teach_names(current: Callable[[], Assistant], use: Callable[[Matcher], None]) -> None:
    """Has the matcher learn colleagues' names as they change, in at most a fifth of the time."""
    store, loop = current().store, asyncio.get_running_loop()
    async with store.watch(TOPIC) as changed:
        while True:
            changed.clear()
            await current().directory.stored.catch_up(store)
            assistant, began = current(), loop.time()
            if assistant.matcher.recipients is (recipients := assistant.directory.recipients):
                await changed.wait()
                continue
            threshold = assistant.config.intent.threshold
            matcher = await asyncio.to_thread(assistant.matcher.updated, recipients, threshold=threshold)
            if current() is assistant:
                use(matcher)
            await asyncio.sleep(max(_PAUSE, 4 * (loop.time() - began)))


async def follow_approvals(current: Callable[[], Assistant]) -> None:
    """Reviews the open requests whenever the config, the people or who is whose deputy has changed."""
    loop, seen, due = asyncio.get_running_loop(), None, 0.0
    async with current().store.watch(TOPIC) as changed:
        while True:
            workspace, began = current(), loop.time()
            stored, now = workspace.directory.stored, workspace.clock()
            if changed.is_set():
                changed.clear()
                await stored.catch_up(workspace.store)
            state = (workspace.directory, stored.changes, [each.holds_at(now) for each in stored.delegations.values()])
            if state != seen or began >= due:
                await review_all(workspace)
                seen, due = state, loop.time() + _REVIEW_PAUSES[state == seen]
                await asyncio.sleep(max(_PAUSE, loop.time() - began))
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), 1.0)  # Neither a reload nor the clock sends a signal.


async def hear_of(workspace: Workspace, origin: Origin) -> None:
    """Another replica may have linked this account a moment ago, as it took in the message."""
    directory = workspace.directory
    if workspace.settings.directory and directory.identify(origin).id not in directory.people:
        await directory.stored.catch_up(workspace.store)


def require_few_leavers(earlier: Tenant, later: Tenant, path: KeyPath) -> None:
    """Raises `ConfigError` for a CSV file that has lost too many people, as one that was cut short has."""
    present = [key for key, user in earlier.users.items() if EVERYONE in user.groups and not user.disabled]
    leaving = sum(key not in later.users or later.users[key].disabled for key in present)
    if too_many_leave(leaving, len(present)):
        reason = f"this would remove {leaving} of {len(present)} people, over a tenth; if they have all left, restart"
        raise ConfigError(Problem((*path, "users"), reason))


async def shut_out_removed(earlier: Workspace, later: Workspace) -> None:
    """Those whom an edit of `users` has disabled or removed, in a tenant that has a directory."""
    if not later.settings.directory:
        return
    commit, before, after = Commit(), earlier.directory.people, later.directory.people
    for key in earlier.settings.users.keys() | later.settings.users.keys():
        if key in before and not before[key].disabled and (key not in after or after[key].disabled):
            schedule_shut_out(commit, key, later.clock())
    if commit.enqueues:
        await commit_with_retry(later.store, commit)
