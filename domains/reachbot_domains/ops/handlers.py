"""Restarting a service."""

import asyncio
import os
from contextlib import suppress
from subprocess import DEVNULL

from loguru import logger

from reachbot import BackendError, ToolError
from reachbot_domains.ops.settings import OpsSettings

RESTART_SECONDS = 120
# The bot's own environment holds its secrets.
_PASSED_ON = ("PATH", "HOME", "LANG", "XDG_RUNTIME_DIR", "SYSTEMROOT")


def restart_command(settings: OpsSettings, service: str) -> tuple[str, ...]:
    if command := settings.services[service].restart:
        return command
    raise ToolError(
        "NOT_RESTARTABLE", {"en": f"No restart command is set up for {service}.", "zh": f"{service} 没有配置重启命令。"}
    )


async def run_restart(settings: OpsSettings, service: str) -> None:
    command = restart_command(settings, service)
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=settings.folder,
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            start_new_session=True,  # What it starts must outlive the bot's Ctrl-C.
        )
    except OSError as error:
        logger.warning("Could not start {} to restart {}: {}", command[0], service, error.strerror)
        raise BackendError(
            "RESTART_FAILED",
            {"en": f"The restart command of {service} could not be started.", "zh": f"无法启动 {service} 的重启命令。"},
            may_have_run=False,
        ) from None
    try:
        status = await asyncio.wait_for(process.wait(), RESTART_SECONDS)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise BackendError(
            "RESTART_TIMED_OUT",
            {"en": f"The restart command of {service} did not end in time.", "zh": f"{service} 的重启命令执行超时。"},
            may_have_run=True,
        ) from None
    if status:
        raise BackendError(
            "RESTART_FAILED",
            {
                "en": f"The restart command of {service} ended with status {status}.",
                "zh": f"{service} 的重启命令以状态码 {status} 退出。",
            },
            may_have_run=True,
        )
