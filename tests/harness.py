"""The whole bot in the test's own process, from the text of a config, on a real store and a real HTTP server."""

import asyncio
import time
from contextlib import asynccontextmanager
from pathlib import Path
from textwrap import dedent

import aiohttp

from reachbot._audit.entries import AUDIT_LOG, Entry
from reachbot._config.loader import load_config
from reachbot._runtime.runtime import open_runtime
from reachbot._runtime.serving import serving
from reachbot._store import open_store

TOKEN = "test-api-token"


class Answer(dict):
    """The JSON of an answer from /v1, with its HTTP status and short ways to what tests ask of it."""

    def __init__(self, status, body):
        super().__init__(body)
        self.status = status

    @property
    def text(self):
        return "\n".join(reply["text"] for reply in self["replies"])

    @property
    def calls(self):
        return [(call["tool"], call["status"]) for call in self["calls"]]

    @property
    def confirmation(self):
        ids = [reply["confirmation"]["id"] for reply in self["replies"] if reply["confirmation"]]
        return ids[-1] if ids else None

    @property
    def choices(self):
        return [choice for reply in self["replies"] for choice in reply["choices"]]


class Api:
    """A client of /v1. The config needs `channels: {api: {type: api, token: test-api-token}}`."""

    def __init__(self, http, url, tenant="acme", token=TOKEN):
        self.http, self.url, self.tenant, self.token = http, url, tenant, token

    async def request(self, method, path, **options):
        options.setdefault("headers", {"Authorization": f"Bearer {self.token}"})
        async with self.http.request(method, f"{self.url}/v1/{self.tenant}/{path}", **options) as response:
            return Answer(response.status, await response.json())

    async def say(self, user, text, **more):
        return await self.request("POST", "messages", json={"user": user, "text": text, **more})

    async def decide(self, user, confirmation, decision="confirm", **more):
        body = {"user": user, "decision": decision, **more}
        return await self.request("POST", f"confirmations/{confirmation}", json=body)

    async def do(self, user, text):
        """Ask for a write, and confirm it."""
        asked = await self.say(user, text)
        assert asked.confirmation, asked
        return await self.decide(user, asked.confirmation)

    async def replies(self, user, after=""):
        return await self.request("GET", "replies", params={"user": user, "after": after})

    async def heard(self, user, words):
        """Wait until one of the person's replies holds these words, and return the latest that does."""

        async def found():
            cursor, matching = "", []
            while (page := await self.replies(user, cursor))["replies"]:
                cursor = page["cursor"]
                matching += [reply for reply in page["replies"] if words in reply["text"]]
            return matching and matching[-1]

        return await until(found)


class Bot(Api):
    def __init__(self, http, url, runtime, clock):
        super().__init__(http, url, next(iter(runtime.tenants)))
        self.runtime, self.clock = runtime, clock

    @property
    def assistant(self):
        return self.runtime.assistant(self.tenant)

    async def audit(self, *tags):
        return [
            Entry.model_validate_json(each.body)
            for each in await self.assistant.store.read(AUDIT_LOG, tags=tags, limit=10_000)
        ]

    async def edit(self, old, new):
        """Change the config's text, and put it in force without waiting for the watcher."""
        path = self.runtime.loaded.path
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        await self.runtime.apply(load_config(path))


class Clock:
    """The core's time, which a test can move on. The store keeps the real one, so its timers do not follow."""

    def __init__(self, ahead=0.0):
        self.ahead = ahead

    def __call__(self):
        return time.time() + self.ahead


@asynccontextmanager
async def running_bot(folder: Path, config: str | None = None, *, ahead=0.0, **options):
    """Serves `folder/reach.yaml` on a free port, writing it first if `config` is given."""
    path = folder / "reach.yaml"
    if config is not None:
        path.write_text(dedent(config))
    loaded, clock = load_config(path), Clock(ahead)
    store = await open_store(loaded.config.store.get_secret_value(), folder=folder)
    try:
        async with (
            open_runtime(loaded, store, clock=clock, **options) as runtime,
            serving(runtime, port=0) as url,
            aiohttp.ClientSession() as http,
        ):
            yield Bot(http, url, runtime, clock)
    finally:
        await store.close()


async def until(condition, timeout=30):
    """Wait for a function, plain or async, to return something true."""
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.02)
