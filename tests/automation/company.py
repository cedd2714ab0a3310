"""A small company whose tools leave a trace, for the tests of work that outlives a message."""

import base64
import hmac
import json
import time
from uuid import uuid4

from reachbot._calls.scheduled.schedules import CONFIGURED, listed, own_key
from reachbot._store.protocol import Commit
from tests.harness import until

SECRET = "whsec_" + base64.b64encode(b"a signing key for the tests").decode()

DOMAIN = '''
import asyncio
from pathlib import Path
from typing import Annotated
from datetime import date
from pydantic import Field
from reachbot import Domain, Period, ToolContext

domain = Domain("shop")
HERE = Path(__file__).parent.parent
Bill = Annotated[str, Field(pattern=r"^B-\\d+$")]

def trace(line):
    with (HERE / "trace").open("a") as file:
        print(line, file=file)

@domain.tool(action="query", examples=["show me the takings", "takings for last week", "看看昨天的营业额", "营业额"],
             reply="Takings of {{ result.period }}.")
async def takings(ctx: ToolContext, period: Period | None = None) -> dict[str, str]:
    """Show the takings."""
    trace("takings")
    return {"period": str(period)}

@domain.tool(action="query", examples=["show me the rota for today", "the rota"], reply="Rota of {{ args.day }}.")
async def rota(ctx: ToolContext, day: date) -> str:
    """Show the rota."""
    return "rota"

@domain.tool(action="query", examples=["show bill B-1", "look up bill B-2"], reply="Bill {{ args.bill }} is open.")
async def bill(ctx: ToolContext, bill: Bill) -> str:
    """Look up a bill."""
    trace(f"read {bill}")
    return "open"

@domain.tool(action="update", examples=["pay 5 on bill B-1", "pay 300 on B-2"], reply="Paid {{ args.bill }}.",
             confirm_text="Pay {{ args.amount }} on {{ args.bill }}?")
async def pay(ctx: ToolContext, bill: Bill, amount: int) -> str:
    """Pay a bill."""
    trace(f"paid {amount} on {bill}")
    return "paid"

@domain.tool(action="query", background=True, timeout=120, examples=["count the stock"], reply="Counted.")
async def count(ctx: ToolContext) -> str:
    """Count the stock."""
    ctx.progress("Halfway.")
    return await slow(ctx)

@domain.tool(action="query", timeout=120, concurrency=100, examples=["dawdle"], reply="At last.")
async def slow(ctx: ToolContext) -> str:
    """Dawdle until told."""
    trace("waiting")
    while not (HERE / "go").exists():
        await asyncio.sleep(0.02)
    return "done"
'''

CONFIG = """\
domain_paths: [domains]
store: {store}
tenants:
  acme:
    channels:
      api: {{type: api, token: test-api-token, approvals: true}}
{channels}
    domains: {{shop: {{}}{domains}}}
    roles:
      clerk: {{allow: ["shop.*"]}}
      guest: {{allow: [shop.bill]}}
      finance: {{inherits: [clerk]}}
      director: {{inherits: [guest]}}
      admin: {{allow: ["*"], console: true}}
    users:
      alice: {{name: Alice, roles: [clerk]}}
      bob: {{name: Bob, roles: [guest]}}
      carol: {{name: Carol, roles: [finance]}}
      dave: {{name: Dave, roles: [finance]}}
      dora: {{name: Dora, roles: [director]}}
      erin: {{name: Erin, roles: [admin]}}
"""


def company(folder, *lines, store="sqlite:///reach.db", channels=None, domains=""):
    """The config's text, with `lines` added to the tenant."""
    (folder / "domains").mkdir(exist_ok=True)
    (folder / "domains" / "shop.py").write_text(DOMAIN)
    channels = "\n".join(f"      {name}: {json.dumps(settings)}" for name, settings in (channels or {}).items())
    return CONFIG.format(store=store, channels=channels, domains=domains) + "".join(f"    {line}\n" for line in lines)


def traced(folder):
    path = folder / "trace"
    return path.read_text().splitlines() if path.exists() else []


async def said_to(bot, user):
    return [reply["text"] for reply in (await bot.replies(user))["replies"]]


async def stored(bot, user=None):
    return await listed(bot.assistant, own_key(user) if user else CONFIGURED)


async def bring_forward(bot, user=None, *, late=0.0):
    """Make the schedules due, and wait until their runs are over."""
    commit = Commit()
    for schedule in (schedules := await until(lambda: stored(bot, user))):
        schedule.due = time.time() - late
        schedule.arm(commit)
    await bot.assistant.store.commit(commit)

    async def over():
        dues = {each.due for each in await stored(bot, user)}
        return dues.isdisjoint(each.due for each in schedules) and await idle(bot)

    await until(over)


async def idle(bot):
    return not await bot.assistant.store.backlog("unattended")


def signed(body, *, event_id=None, age=0, secret=SECRET):
    event_id, timestamp = event_id or str(uuid4()), str(int(time.time() - age))
    key = base64.b64decode(secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{event_id}.{timestamp}.".encode() + body, "sha256")).decode()
    return {"webhook-id": event_id, "webhook-timestamp": timestamp, "webhook-signature": f"v1,{signature}"}


async def post_event(bot, name, payload, headers=None, **how):
    """The status, and the error's message if there is one."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    headers = signed(body, **how) if headers is None else headers
    async with bot.http.post(f"{bot.url}/events/acme/{name}", data=body, headers=headers) as response:
        return response.status, (await response.json()).get("error", {}).get("message")
