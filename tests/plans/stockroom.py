"""A stockroom whose writes a test can watch, hold and break, for tests of plans, undo, watches and forms."""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Literal

from pydantic import Field

from reachbot import BackendError, Domain, File, ToolContext, ToolError
from tests.desk import plant
from tests.fakes.model import FakeModel
from tests.harness import TOKEN, running_bot, until

Crate = Annotated[str, Field(pattern=r"^CR-\d+$")]


class Stockroom:
    def __init__(self, folder):
        self.ran, self.faults, self.gates = [], {}, {}
        self.status, self.credited = defaultdict(lambda: "stored"), Counter()
        self.crates, self.weight = [f"CR-{number}" for number in range(1, 13)], 100
        self.at_once = self.most_at_once = 0
        plant(folder, domain := Domain("stock"))

        @domain.tool(action="query", examples=["where is crate CR-1", "where is CR-2", "show crate CR-3", "查询 CR-1"])
        async def get(ctx: ToolContext, crate: Crate):
            """Show one crate."""
            return {"crate": crate, "status": self.status[crate], "weight": self.weight, "cost": 7}

        @domain.tool(action="query", examples=["list crates", "list the stored crates", "show all crates", "列出箱子"])
        async def crates(ctx: ToolContext, status: Literal["stored", "shipped", "scrapped"] | None = None):
            """List the crates."""
            return [{"crate": each} for each in self.crates if status in (None, self.status[each])]

        @domain.tool(
            action="delete",
            examples=["scrap crate CR-1", "scrap CR-2", "please scrap the crate CR-3", "报废 CR-1", "把 CR-2 报废"],
            confirm_text="Scrap {{ args.crate }}?\nStatus: {{ preview.status }}",
            reply="{{ args.crate }} is scrapped.",
            concurrency=2,
        )
        async def scrap(ctx: ToolContext, crate: Crate):
            """Scrap a crate."""
            await self._write("scrap", crate)
            self.status[crate] = "scrapped"

        @scrap.preview
        async def before_scrap(ctx: ToolContext, crate: str):
            if self.status[crate] == "shipped":
                raise ToolError("SHIPPED", "It has shipped.")
            return {"status": self.status[crate]}

        @scrap.undo(within=600)
        async def put_back(ctx: ToolContext, crate: str, preview):
            await self._write("put back", crate)
            self.status[crate] = preview["status"]

        @domain.tool(
            action="update",
            examples=["credit 20 on crate CR-1", "credit 5 for CR-2", "credit CR-3 30", "给 CR-1 补偿 20"],
            confirm_text="Credit {{ args.amount }} on {{ args.crate }}?\nSo far: {{ preview.credited }}",
            reply="Credited.",
        )
        async def credit(ctx: ToolContext, crate: Crate, amount: Annotated[float, Field(gt=0)]):
            """Credit an amount on a crate."""
            await self._write("credit", crate, amount)
            self.credited[crate] += amount

        @credit.preview
        async def before_credit(ctx: ToolContext, crate: str):
            return {"credited": self.credited[crate]}

        @domain.tool(action="create", examples=["report damage on CR-1", "report damage to crate CR-2"], reply="Noted.")
        async def report_damage(ctx: ToolContext, crate: Crate, photo: File):
            """Report damage to a crate, with a photo."""
            await self._write("damage", crate, photo.name, photo.content)

    async def _write(self, *call):
        self.ran.append(call)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            await (self.gates[call[1]].wait() if call[1] in self.gates else asyncio.sleep(0.005))
        finally:
            self.at_once -= 1
        if fault := self.faults.get(call[1]):
            raise BackendError("DOWN", "The stockroom is down.", may_have_run=fault == "unknown")

    def hold(self, *crates):
        """Their writes wait until the event that this returns is set."""
        gate = asyncio.Event()
        self.gates |= dict.fromkeys(crates, gate)
        return gate

    async def has_started(self, count):
        await until(lambda: len(self.ran) >= count)


def ids(first, last, between=", "):
    return between.join(f"CR-{number}" for number in range(first, last + 1))


@asynccontextmanager
async def stockroom(folder, *rules, model=None, top=None, **tenant):
    """The bot, with the stockroom as `bot.stock`. `model` has settings for a fake one, which is `bot.main`."""
    stock = Stockroom(folder)
    acme = {
        "channels": {"api": {"type": "api", "token": TOKEN, "approvals": True}},
        "domains": {"stock": {}},
        "roles": {
            "staff": {"allow": ["stock.*", "results.*"]},
            "reader": {"allow": ["stock.get", "stock.crates"]},
            "finance": {},
        },
        "users": {
            "alice": {"name": "Alice Chen", "roles": ["staff"]},
            "bob": {"name": "Bob Miller", "roles": ["reader"]},
            "carol": {"name": "Carol Diaz", "roles": ["staff", "finance"]},
        },
        "guard": list(rules),
    }
    async with AsyncExitStack() as stack:
        main = await stack.enter_async_context(FakeModel()) if model is not None else None
        if main:
            acme["models"] = {"main": main.settings(**model), "transcription": "whisper-1"}
        config = {"domain_paths": ["domains"], "limits": {"messages_per_user": "100000/min"}, **(top or {})}
        text = json.dumps({**config, "tenants": {"acme": acme | tenant}}, indent=1)
        bot = await stack.enter_async_context(running_bot(folder, text))
        bot.stock, bot.main = stock, main
        yield bot
        assert not (main and main.violations)


async def propose(bot, text, user="alice", **more):
    return await bot.say(user, text, plan=True, **more)


async def run(bot, card, user="alice"):
    """Confirm a plan, and wait for its summary."""
    assert card.confirmation, card.text
    await bot.decide(user, card.confirmation)
    return await summary(bot, card, user)


async def summary(bot, card, user="alice"):
    return await bot.heard(user, f"{card.confirmation[:6]} has ended")


async def upload(bot, name, content, user="alice"):
    return (await bot.request("POST", "files", params={"user": user, "name": name}, data=content))["id"]


def items(answer):
    return [tuple(call["params"].values()) for call in answer["calls"] if call["status"] == "pending"]
