"""The ops tools."""

import asyncio

from pydantic import JsonValue

from reachbot import Domain, ToolContext
from reachbot_domains.ops import examples, replies
from reachbot_domains.ops.arguments import USUAL_KEYWORDS, Keyword, LogFilter, ServiceFilter, ServiceName, tailor
from reachbot_domains.ops.checks import Check, check_all, check_service
from reachbot_domains.ops.handlers import RESTART_SECONDS, restart_command, run_restart
from reachbot_domains.ops.logs import Matches, search
from reachbot_domains.ops.settings import OpsSettings

_CHECK_TIMEOUT = 25

domain = Domain("ops", settings=OpsSettings, tailor=tailor)


@domain.tool(
    action="query",
    title={"en": "Check services", "zh": "查看服务状态"},
    examples=examples.STATUS,
    counter_examples=examples.NOT_STATUS,
    reply=replies.STATUS,
    timeout=_CHECK_TIMEOUT,
)
async def status(ctx: ToolContext, service: ServiceFilter = None) -> dict[str, list[Check]]:
    """Check one service, or every service and the host's CPU and memory. Each is healthy, degraded, down or unknown."""
    checks = [await _check(ctx, service)] if service else await check_all(ctx.settings, ctx.language)
    # The worst first, since a model sees only the first rows.
    return {"checks": sorted(checks, key=lambda check: ("down", "degraded", "unknown", "healthy").index(check.state))}


@domain.tool(
    action="query",
    title={"en": "Search the logs", "zh": "搜索日志"},
    examples=examples.LOGS,
    counter_examples=examples.NOT_LOGS,
    reply=replies.LOGS,
    timeout=30,
    concurrency=2,
    available=lambda settings: bool(settings.logs),
    needs="a file under logs",
)
def logs(ctx: ToolContext, keyword: Keyword, log: LogFilter = None) -> dict[str, list[Matches]]:
    """Find the latest log lines that contain a keyword."""
    words = [keyword, *USUAL_KEYWORDS.get(keyword, ())]
    return {"logs": [search(name, path, words) for name, path in ctx.settings.logs.items() if log in (None, name)]}


@domain.tool(
    action="update",
    title={"en": "Restart a service", "zh": "重启服务"},
    examples=examples.RESTART,
    counter_examples=examples.NOT_RESTART,
    confirm_text=replies.CONFIRM_RESTART,
    reply=replies.RESTART,
    timeout=RESTART_SECONDS + _CHECK_TIMEOUT,
    available=lambda settings: any(service.restart for service in settings.services.values()),
    needs="a service with a restart command",
)
async def restart(ctx: ToolContext, service: ServiceName) -> Check:
    """Restart one service with the command that the admin set up for it, then check it."""
    await run_restart(ctx.settings, service)
    return await _check(ctx, service)


@restart.preview
async def preview_restart(ctx: ToolContext, service: ServiceName) -> Check:
    restart_command(ctx.settings, service)
    return await _check(ctx, service)


@domain.tool(
    action="query",
    title={"en": "Patrol services", "zh": "巡检服务"},
    examples=examples.PATROL,
    counter_examples=examples.NOT_PATROL,
    reply=replies.PATROL,
    timeout=_CHECK_TIMEOUT,
)
async def patrol(ctx: ToolContext) -> dict[str, list[dict[str, JsonValue]]]:
    """Report only what changed since this person's last patrol. It is meant for a schedule.

    For a service that has gone down it asks the person whether to restart it. It restarts nothing itself.
    """
    checks, recalled = await asyncio.gather(check_all(ctx.settings, ctx.language), ctx.recall("states"))
    before = recalled if isinstance(recalled, dict) else {}
    ctx.remember("states", {check.name: check.state for check in checks})
    changed = [check for check in checks if check.state != before.get(check.name, "healthy")]
    for check in changed:
        if check.state == "down" and ctx.settings.services[check.name].restart:
            ctx.propose(f"{ctx.target}.restart", service=check.name)
    return {"changes": [{**check.model_dump(), "was": before.get(check.name)} for check in changed]}


async def _check(ctx: ToolContext, service: str) -> Check:
    return await check_service(service, ctx.settings.services[service], ctx.language)
