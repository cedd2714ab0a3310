"""The processes that are measured. Linux only, for its clock of another process's CPU time."""

import asyncio
import json
import os
import re
import socket
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from benchmarks.speed.fakes import SIGNING_SECRET, running_fakes
from reachbot._cli.sample import write_sample

ROOT = Path(__file__).parents[2]
STORES = ("SQLite", "Redis")
FRAMEWORKS = {"LangGraph": "with_langgraph", "pydantic-ai": "with_pydantic_ai", "openai-agents": "with_openai_agents"}
PEERS = {"bare aiohttp": "floor", "slack-bolt + openai": "stateless", **FRAMEWORKS}
NO_CALLING_OUT = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_TRACES_EXPORTER": "none",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@dataclass
class Server:
    name: str
    pid: int
    port: int
    folder: Path
    hooks: list[str] = field(default_factory=list)
    users: list[str] = field(default_factory=lambda: accounts(100))
    redis: "Server | None" = None

    def cpu(self):
        return cpu_seconds(self.pid)

    def megabytes(self, *, peak=False):
        return megabytes(self.pid, peak=peak)


def cpu_seconds(pid):
    """Of all its threads, in user and kernel mode. The id is what `clock_getcpuclockid` gives."""
    return time.clock_gettime(~pid << 3 | 2)


def megabytes(pid, *, peak=False):
    kilobytes = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(kilobytes) * 1024 / 1e6


def accounts(count):
    return [f"U{number:08}" for number in range(count)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def tenant_config(fakes, name, users, newcomers):
    slack = {"type": "slack", "bot_token": f"xoxb-speed-{name}", "signing_secret": SIGNING_SECRET, "api_url": fakes.url}
    return {
        "channels": {"slack": {**slack, "default_roles": ["staff"] if newcomers else []}},
        "domains": {"shop": {}},
        "roles": {"staff": {"allow": ["shop.*"]}},
        "users": {user.lower(): {"roles": ["staff"], "accounts": {"slack": user}} for user in users},
        "guard": [{"tools": ["shop.*"], "when": "'purge' in request", "deny": True}],
    }


class Lab:
    """Starts servers, each in a folder of its own, and ends them all."""

    def __init__(self, fakes, stack):
        self.fakes = fakes
        self._stack = stack

    async def reach(self, store, *, tenants=1, users=100, model=True, newcomers=False, beside=None, **tenant_keys):
        """`reach serve` with its defaults, but for a message limit that no run reaches. It is still counted.

        `newcomers` gives unlisted people a role. `beside` is a server to be a replica of.
        """
        folder, port, names = self._folder(), free_port(), [f"t{number}" for number in range(tenants)]
        redis = beside.redis if beside else await self._redis() if store == "Redis" else None
        main = {"base_url": f"{self.fakes.url}/v1", "api_key": "speed-model-key", "name": "gpt-4o", "timeout": "3m"}
        config = {
            "server": {"port": port},
            "store": f"redis://127.0.0.1:{redis.port}/0" if redis else "sqlite:///reach.db",
            "domain_paths": [str(Path(__file__).with_name("domains"))],
            "audit": {"key": "a key that the replicas of a benchmark share"},
            "limits": {"messages_per_user": "100000/min"},
            **({"models": {"main": {**main, "context_window": 128000}}} if model else {}),
            "tenants": {
                name: tenant_config(self.fakes, name, accounts(users), newcomers) | tenant_keys for name in names
            },
        }
        (folder / "reach.yaml").write_text(json.dumps(config, indent=1))
        command = [sys.executable, "-m", "reachbot", "serve", "-c", folder / "reach.yaml"]
        server = await self._start(f"Agent-Reach, {store}", command, port, folder)
        server.hooks = [f"http://127.0.0.1:{port}/hooks/{name}/slack" for name in names]
        server.users, server.redis = accounts(users), redis
        return server

    async def samples(self, count, *, alike=True):
        """`reach serve` with copies of the sample company. Unless `alike`, each has a tool that no other has."""
        folder, port = self._folder(), free_port()
        path = write_sample(folder)
        config = yaml.safe_load(path.read_text())
        acme, config["server"]["port"] = config["tenants"].pop("acme"), port
        for number in range(count):
            own = {"name": f"own{number}.get", "description": "Read a record", "action": "query"}
            tools = [] if alike else [{**own, "http": {"url": self.fakes.url}}]
            config["tenants"][f"t{number}"] = {**acme, "tools": tools}
        path.write_text(json.dumps(config, indent=1))
        return await self._start("Agent-Reach", [sys.executable, "-m", "reachbot", "serve", "-c", path], port, folder)

    async def peer(self, name, python, *, tuned=False):
        folder, port = self._folder(), free_port()
        command = [python, "-m", f"benchmarks.speed.peers.{PEERS[name]}", port, self.fakes.url, folder / "peer.db"]
        server = await self._start(f"{name}, tuned" if tuned else name, [*command, *["--tuned"] * tuned], port, folder)
        server.hooks = [f"http://127.0.0.1:{port}/slack/events"]
        return server

    async def _redis(self):
        """As docs/store.md advises: every write is on disk before it is answered."""
        folder, port = self._folder(), free_port()
        options = {"bind": "127.0.0.1", "port": port, "dir": folder, "save": "", "appendonly": "yes"}
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        return await self._start("Redis", ["redis-server", *words, "--appendfsync", "always"], port, folder)

    def _folder(self):
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="reach-speed-")))

    async def _start(self, name, command, port, folder):
        log = folder / "output.log"
        with log.open("wb") as output:
            process = await asyncio.create_subprocess_exec(
                *map(str, command), cwd=ROOT, env=os.environ | NO_CALLING_OUT, stdout=output, stderr=output
            )
        self._stack.push_async_exit(lambda _, error, __: _end(name, process, log, error))
        while process.returncode is None:
            with suppress(OSError):
                _, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.close()
                return Server(name, process.pid, port, folder)
            await asyncio.sleep(0.01)
        raise RuntimeError(f"{name} did not start")


async def _end(name, process, log, error):
    if process.returncode is None:
        process.terminate()
    await process.wait()
    if error:
        print(f"The last output of {name}:\n{log.read_text()[-1500:]}", file=sys.stderr)


@asynccontextmanager
async def laboratory():
    async with running_fakes() as fakes, AsyncExitStack() as stack:
        yield Lab(fakes, stack)
