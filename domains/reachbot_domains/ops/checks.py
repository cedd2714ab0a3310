"""Read-only checks. What they report never holds an address, which may hold a secret."""

import asyncio
import socket
import time
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

import aiohttp
import psutil
from pydantic import BaseModel

from reachbot._types.text import localize
from reachbot_domains._wording import Language, Wording
from reachbot_domains.ops.settings import OpsSettings, ServiceSettings

State: TypeAlias = Literal["healthy", "degraded", "down", "unknown"]
_Finding: TypeAlias = tuple[State, Wording]

_SECONDS = 5
_CPU_SAMPLE_SECONDS = 0.25


class Check(BaseModel):
    name: str
    state: State
    detail: str


async def check_all(settings: OpsSettings, language: Language) -> list[Check]:
    services = asyncio.gather(*(check_service(name, each, language) for name, each in settings.services.items()))
    found, host = await asyncio.gather(services, asyncio.to_thread(_check_host, settings, language))
    return [*found, *host]


async def check_service(name: str, service: ServiceSettings, language: Language) -> Check:
    state: State
    detail: Wording
    try:
        async with asyncio.timeout(max(_SECONDS, min(2 * service.slow_ms / 1000, 20))):
            state, detail = await _probe(service)
    except TimeoutError:
        state, detail = "down", {"en": "no answer in time", "zh": "响应超时"}
    except aiohttp.ClientSSLError:
        state, detail = "unknown", {"en": "its certificate or TLS was not accepted", "zh": "证书或 TLS 校验未通过"}
    # These say more about where the bot runs than about the service, and are no reason to restart it.
    except (aiohttp.ClientConnectorDNSError, socket.gaierror, PermissionError, ValueError):
        state, detail = "unknown", {"en": "cannot be checked from here", "zh": "无法从这里检查"}
    except (aiohttp.ClientError, OSError):
        state, detail = "down", {"en": "the connection failed", "zh": "连接失败"}
    return Check(name=name, state=state, detail=localize(detail, language))


async def _probe(service: ServiceSettings) -> _Finding:
    if service.file:
        return await asyncio.to_thread(_probe_file, service.file)
    started = time.monotonic()
    if service.url:
        async with (
            aiohttp.ClientSession() as session,
            session.get(service.url.get_secret_value(), allow_redirects=False) as response,
        ):
            if response.status >= 400:
                return "down" if response.status >= 500 else "degraded", _same(f"HTTP {response.status}")
    else:
        address = urlsplit(f"//{service.tcp}")
        _, writer = await asyncio.open_connection(address.hostname, address.port)
        writer.close()
    taken = round((time.monotonic() - started) * 1000)
    return "degraded" if taken > service.slow_ms else "healthy", _same(f"{taken} ms")


def _probe_file(path: Path) -> _Finding:
    try:
        path.stat()
    except FileNotFoundError:
        return "down", {"en": "not running", "zh": "未运行"}
    return "healthy", {"en": "running", "zh": "运行中"}


def _check_host(settings: OpsSettings, language: Language) -> list[Check]:
    checks = []
    for name, limit in {"cpu": settings.cpu_percent, "memory": settings.memory_percent}.items():
        try:
            used = psutil.cpu_percent(_CPU_SAMPLE_SECONDS) if name == "cpu" else psutil.virtual_memory().percent
        except (OSError, psutil.Error):
            checks.append(Check(name=name, state="unknown", detail=""))
        else:
            detail = localize({"en": f"{used:.0f}% used", "zh": f"已用 {used:.0f}%"}, language)
            checks.append(Check(name=name, state="degraded" if used > limit else "healthy", detail=detail))
    return checks


def _same(text: str) -> Wording:
    return {"en": text, "zh": text}
