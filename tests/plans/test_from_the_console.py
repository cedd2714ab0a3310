"""An admin stops someone's plan or watch."""

import re

import pytest

from reachbot._calls.scheduled.schedules import listed, own_key
from reachbot._turn import client
from tests.harness import TOKEN
from tests.plans.stockroom import ids, propose, stockroom, summary
from tests.web.pages.visitors import Visitor, link_for


@pytest.fixture
async def bot(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_SMALL_PLAN_SECONDS", 0)
    company = {
        "channels": {"api": {"type": "api", "token": TOKEN}, "web": {"type": "web"}},
        "roles": {"staff": {"allow": ["stock.*"]}, "admin": {"console": True}},
        "users": {"alice": {"roles": ["staff"]}, "erin": {"name": "Erin Walsh", "roles": ["admin"]}},
    }
    async with stockroom(tmp_path, **company) as running:
        yield running


async def stop_the_only_one(bot, kind):
    erin = Visitor(bot.url)
    async with erin.http:
        await erin.follow(await link_for(bot.assistant, "erin"))
        (path,) = re.findall(rf'action="(/admin/acme/{kind}/[\w.]+)"', (await erin.get("/admin/acme/waiting")).body)
        assert (await erin.submit(path, owner="alice")).status == 200
    await bot.heard("alice", "Erin Walsh, an admin")
    assert [(each.user, each.status) for each in await bot.audit("kind:admin")] == [("erin", "stopped")]


async def test_a_plan_ends_its_running_items_and_skips_the_rest(bot):
    gate, card = bot.stock.hold("CR-1", "CR-2"), await propose(bot, f"scrap {ids(1, 9)}")
    await bot.decide("alice", card.confirmation)
    await bot.stock.has_started(2)
    await stop_the_only_one(bot, "requests")
    gate.set()
    assert "2 done, 7 skipped" in (await summary(bot, card))["text"] and len(bot.stock.ran) == 2


async def test_a_watch_is_gone(bot):
    await bot.do("alice", "tell me when CR-1 ships")
    await stop_the_only_one(bot, "schedules")
    assert await listed(bot.assistant, own_key("alice")) == []
