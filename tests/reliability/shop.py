"""One tenant whose tools call a witness, served by real processes and by bots in the test's own, on one store."""

import asyncio
import json
import sys
from collections import defaultdict

from tests.harness import TOKEN, Api, running_bot, until
from tests.servers.reach import ReachServer

PEOPLE = {"alice": ["staff", "finance"], "bob": ["staff"], "carol": ["finance"], "dave": ["finance"], "erin": ["admin"]}
WORDS = {"track": ("PK", "where is parcel"), "pay": ("PY", "pay invoice"), "refund": ("RF", "refund claim")}


class Witness:
    """Counts requests by their reference, and keeps back the answers to those that are held."""

    def __init__(self):
        self.counts = defaultdict(int)
        self._holds = {}

    def hold(self, *references):
        self._holds |= {reference: asyncio.Event() for reference in references}

    def release(self):
        while self._holds:
            self._holds.popitem()[1].set()

    async def saw(self, reference, times=1):
        await until(lambda: self.counts[reference] >= times)

    async def __call__(self, seen):
        reference = (seen.json if seen.method == "POST" else seen.query)["reference"]
        self.counts[reference] += 1
        number = self.counts[reference]
        if reference in self._holds:
            await self._holds[reference].wait()
        return {"number": number}


class Shop:
    def __init__(self, folder, stack, http, store, slack, business):
        self.folder, self.path, self.slack, self.witness = folder, folder / "reach.yaml", slack, Witness()
        self._stack, self._http = stack, http
        business.on("*", self.witness)
        self.tenant = {
            "channels": {"api": {"type": "api", "token": TOKEN, "approvals": True}, "slack": slack.settings},
            "roles": {"staff": {"allow": "*"}, "finance": {}, "admin": {"console": True}},
            "users": {name: {"roles": roles} for name, roles in PEOPLE.items()},
            "guard": [{"tools": "shop.refund", "approvers": {"roles": "finance", "count": 2}}],
            "tools": [_tool(name, business.url) for name in WORDS],
        }
        for name in ("alice", "bob"):
            self.tenant["users"][name]["accounts"] = {"slack": slack.account(name)}
        self.config = {"server": {"port": "${PORT}", "lease": 10}, "store": store, "tenants": {"acme": self.tenant}}
        (folder / ".env").write_text("PORT=0\n")

    def save(self):
        self.path.write_text(json.dumps(self.config, indent=1))

    def opened(self):
        self.save()
        return running_bot(self.folder)

    async def bot(self):
        bot = await self._stack.enter_async_context(self.opened())
        await self.slack.connect(f"{bot.url}/hooks/acme/slack")
        return bot

    async def process(self):
        """Its `api` is a client of it."""
        self.save()
        server = await self._stack.enter_async_context(ReachServer(self.path))
        server.api = Api(self._http, server.url)
        await self.slack.connect(f"{server.url}/hooks/acme/slack")
        return server

    async def reach(self, *words, status=0):
        pipe, command = asyncio.subprocess.PIPE, (sys.executable, "-m", "reachbot", *words)
        process = await asyncio.create_subprocess_exec(*command, cwd=self.folder, stdout=pipe, stderr=pipe)
        out, errors = await process.communicate()
        assert process.returncode == status, errors.decode()
        return (errors if status else out).decode()

    async def say(self, name, text, **how):
        """On Slack, which sends it until it is acknowledged."""
        delivery = await self.slack.say(self.slack.account(name), text, **how)
        await self._insist(delivery)
        return delivery

    async def confirm(self, name, reference):
        """Ask for a payment on Slack, and click its card."""
        await self.say(name, f"pay invoice {reference}")
        card = await self.shown(name, f"Reference: {reference}")
        value = card.buttons["Confirm"]

        async def clicked():
            return (await self.slack.click(self.slack.account(name), card, None, value=value)).acknowledged

        await until(clicked)

    def chat(self, name):
        direct = self.slack.direct_chat(self.slack.account(name))
        return [shown for shown in self.slack.seen_in(direct) if shown.kind in ("text", "card")]

    def texts(self, name):
        return [shown.text for shown in self.chat(name)]

    async def shown(self, name, words):
        return await until(lambda: next((shown for shown in self.chat(name) if words in shown.text), None))

    async def _insist(self, delivery):
        async with asyncio.timeout(30):
            while not delivery.acknowledged:
                await self.slack.redeliver(delivery)


def _tool(name, url):
    prefix, words = WORDS[name]
    reference = {"type": "string", "pattern": rf"^{prefix}-\d+$"}
    return {
        "name": f"shop.{name}",
        "description": f"{words.capitalize()} by its number.",
        "action": "query" if name == "track" else "update",
        "examples": [f"{words} {prefix}-1"],
        "parameters": {"type": "object", "properties": {"reference": reference}, "required": ["reference"]},
        "reply": "{{ args.reference }}: answer {{ result.number }}",
        "timeout": 60,
        "http": {"url": f"{url}/{name}"},
    }


async def idle(bot, *queues):
    """Wait until no work is left that could still reply or write."""

    async def empty():
        backlog = bot.assistant.store.backlog
        return not any([await backlog(queue) for queue in queues or ("turns", "calls", "turns", "outbox.slack")])

    await until(empty)
