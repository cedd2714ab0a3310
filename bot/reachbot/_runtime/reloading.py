"""Puts each edit of the config in force, or says why it is not."""

import asyncio
import re
from contextlib import suppress

from loguru import logger

from reachbot._audit.entries import Entry, audit
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.workspace import new_trace_id
from reachbot._config.loader import InvalidConfigError, LoadedConfig
from reachbot._config.problems import ConfigError
from reachbot._config.watch import watch_config
from reachbot._console.problems import idle_patterns
from reachbot._observe.secrets import scrub
from reachbot._runtime.audit_upkeep import note_config
from reachbot._runtime.runtime import Runtime
from reachbot._store.protocol import ABSENT, Commit, ConflictError, Put, StoreDownError
from reachbot._turn.assistant import Assistant
from reachbot._types.digest import digest

_NEED_A_RESTART = ("server", "store", "logging")
_ONCE_FOR = 60.0
_MOST_SHOWN = 10


async def follow_config(runtime: Runtime) -> None:
    async for edit in watch_config(runtime.loaded):
        if isinstance(edit, InvalidConfigError):
            await _refuse(runtime, str(edit), [f"{fault.file}:{fault.line}" for fault in edit.faults])
            continue
        earlier = runtime.loaded
        try:
            await runtime.apply(edit)
        except ConfigError as error:
            await _refuse(runtime, edit.describe(error), [edit.locate(problem.path) for problem in error.problems])
        else:
            await _announce(runtime, earlier)


async def _announce(runtime: Runtime, earlier: LoadedConfig) -> None:
    loaded = runtime.loaded
    runtime.metrics.config(True)
    logger.info("the edited config is in force")
    for key in _NEED_A_RESTART:
        if getattr(loaded.config, key) != getattr(earlier.config, key):
            logger.warning("{} was changed, which takes effect only after a restart", key)
    for tenant in list(runtime.tenants.values()):
        commit, assistant, was_refused = Commit(), tenant.assistant(), tenant.refused_config
        tenant.refused_config = ()
        for line in await asyncio.to_thread(list, idle_patterns(loaded, assistant)):
            logger.warning("{}", line)
        if was_refused:
            audit(commit, Entry(kind="config", status="mended"))
            await _once(assistant, commit, digest("mended", was_refused, loaded.digest))
        await note_config(assistant)


async def _refuse(runtime: Runtime, report: str, places: list[str]) -> None:
    runtime.metrics.config(False)
    for line in report.splitlines():
        logger.error("{}", line)
    logger.warning("the config's changes are not in force; the last good version stays")
    # The report may name another tenant's keys, so a message in chat gives only the lines.
    lines = ", ".join(list(dict.fromkeys(places))[:5])
    for name, tenant in list(runtime.tenants.items()):
        commit, assistant = Commit(), tenant.assistant()
        tenant.refused_config = _shown_to(name, report, places, only_tenant=len(runtime.tenants) == 1)
        audit(commit, Entry(kind="config", status="refused", detail={"places": lines}))
        Notifier(assistant, commit, new_trace_id()).tell_admins("turn.config_broken", places=lines)
        await _once(assistant, commit, digest(report))


def _shown_to(tenant: str, report: str, places: list[str], *, only_tenant: bool) -> tuple[str, ...]:
    """Among several tenants, each gets the reasons for its own keys, and of the rest only where they are."""
    own = [
        line
        for line in report.splitlines()
        if only_tenant or re.match(rf"[^:]*:\d+: tenants\.{re.escape(tenant)}[.:]", line)
    ]
    others = [
        place
        for place in dict.fromkeys(places)
        if not (only_tenant or any(line.startswith(f"{place}:") for line in own))
    ]
    return tuple(map(scrub, [*own, *others][:_MOST_SHOWN]))


async def _once(assistant: Assistant, commit: Commit, key: str) -> None:
    """Every replica sees the same edit."""
    commit.puts.append(Put(f"config-edit/{key}", "", _ONCE_FOR, ABSENT))
    with suppress(ConflictError, StoreDownError):
        await assistant.store.commit(commit)
