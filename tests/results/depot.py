"""A depot whose tools return rows in each of the ways that a tool can."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date, timedelta
from io import BytesIO
from typing import Annotated

from openpyxl import load_workbook
from pydantic import Field

from reachbot import Column, Domain, File, Period, Table, ToolContext, ToolError
from tests.desk import plant
from tests.fakes.model import FakeModel
from tests.harness import TOKEN, running_bot


def crate(number):
    packed = date(2026, 1, 1) + timedelta(days=number % 40)
    return {"crate": f"CR-{number}", "weight": number * 37 % 101 + 0.5, "packed": packed, "phone": f"555-{number:04}"}


class Depot:
    def __init__(self, folder):
        self.count, self.reads, domain = 23, [], Domain("depot")
        plant(folder, domain)

        @domain.tool(
            action="query", title="List crates", examples=["list the crates", "show crates from last week", "列出箱子"]
        )
        async def crates(
            ctx: ToolContext, period: Period | None = None, region: str | None = None, phone: str | None = None
        ):
            self.reads.append((period, region))
            return [crate(number) for number in range(self.count)]

        @domain.tool(action="query", examples=["browse the shelves"])
        async def shelves(ctx: ToolContext, page: int = 1):
            self.reads.append(page)
            return {"items": [crate(number) for number in range(self.count)][(page - 1) * 4 : page * 4]}

        @domain.tool(action="query", examples=["open the manifest"])
        def manifest(ctx: ToolContext, page: int = 1):
            return {"rows": [crate(number) for number in range(2)], "total": self.count}

        @manifest.all_rows
        def whole_manifest(ctx: ToolContext):
            self.reads.append("stream")
            yield from ({"crate": number} for number in range(self.count))

        @domain.tool(action="query", examples=["weigh the bays"])
        async def bays(ctx: ToolContext):
            columns = [Column(name="bay", label="Bay"), Column(name="fee", label="Fee", type="number", unit="EUR")]
            rows = [(f"=Bay|{number}", 1000.5 * number) for number in range(1, 13)]
            return Table(columns=columns, rows=rows, caption="Fees by *bay*.")

        @domain.tool(
            action="query",
            examples=["name the loads"],
            reply="{% for each in result %}\n- {{ each.crate }}\n{% endfor %}",
        )
        async def loads(ctx: ToolContext):
            return [crate(number) for number in range(3)]

        @domain.tool(action="query", examples=["where is crate CR-1", "look up CR-2"])
        async def find(ctx: ToolContext, crate_id: Annotated[str, Field(pattern=r"^CR-\d+$")]):
            if crate_id == "CR-404":
                raise ToolError("NOT_FOUND", "Ask 555-0404.")
            ctx.attach(File(name="label.txt", media_type="text/plain", content=b"555-0001"))
            return crate(int(crate_id[3:]))


@asynccontextmanager
async def depot(folder, *rules, model=False, **tenant):
    backend = Depot(folder)
    acme = {
        "channels": {"api": {"type": "api", "token": TOKEN}},
        "domains": {"depot": {}},
        "roles": {"clerk": {"allow": ["depot.*", "results.*"]}, "reader": {"allow": ["depot.*"]}, "guest": {}},
        "users": {
            "alice": {"name": "Alice Chen", "roles": ["clerk"], "attributes": {"region": "East"}},
            "bob": {"name": "Bob Miller", "roles": ["guest"]},
            "carol": {"name": "Carol Diaz", "roles": ["reader"]},
        },
        "guard": list(rules),
    }
    async with AsyncExitStack() as stack:
        fake = await stack.enter_async_context(FakeModel("openai", 32_000)) if model else None
        top = {"domain_paths": ["domains"], "limits": {"messages_per_user": "100000/min"}}
        top |= {"models": {"main": fake.settings(name="main")}} if fake else {}
        bot = await stack.enter_async_context(
            running_bot(folder, json.dumps({**top, "tenants": {"acme": acme | tenant}}))
        )
        vars(bot).update(backend=backend, main=fake)
        yield bot


def files_of(answer):
    return [file for reply in answer["replies"] for file in reply["files"]]


def tables_of(answer):
    return [table for reply in answer["replies"] for table in reply["tables"]]


async def content_of(bot, file):
    return await (await bot.http.get(bot.url + file["url"], headers={"Authorization": f"Bearer {bot.token}"})).read()


async def sheet_of(bot, answer):
    (file,) = files_of(answer)
    return list(load_workbook(BytesIO(await content_of(bot, file)), read_only=True).active.values)
