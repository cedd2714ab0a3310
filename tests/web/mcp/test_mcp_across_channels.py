import asyncio

import pytest

from tests.channels.company import company_on, sees
from tests.web.mcp.clients import call, client_of

pytestmark = pytest.mark.slow


async def test_a_refund_asked_over_mcp_confirmed_in_teams_and_approved_in_feishu_runs_once(tmp_path):
    async with company_on(tmp_path, "teams", "feishu") as company:
        teams, feishu = company.fakes.values()
        company.tenant["channels"]["mcp"] = {"type": "mcp"}
        order = company.new_order("done", amount=2000)
        async with company.running() as bot, client_of(bot, "alice_teams") as alice:
            asked = await call(alice, "orders.refund", order_id=order, amount=600)
            assert (await call(alice, "orders.refund", order_id=order, amount=600))["id"] == asked["id"]
            card = await sees(teams, order, kind="card")
            await asyncio.gather(*(teams.click(teams.account("alice"), card, "Confirm") for _ in range(2)))

            approval = await sees(feishu, order, kind="card")
            again = await call(alice, "orders.refund", order_id=order, amount=600)
            assert (again["id"], again["waiting_for"], company.order(order, "refunded")) == (asked["id"], "approval", 0)
            await asyncio.gather(*(feishu.click(feishu.account("carol"), approval, "Approve") for _ in range(2)))

            await sees(teams, "Refunded", order, kind="text")
            assert (await call(alice, "reach.status", id=asked["id"]))["status"] == "ok"
            assert company.order(order, "refunded") == 600
            assert len(teams.seen_in(card.chat, "card")) == 1
            (ran,) = [each for each in await bot.audit("kind:call") if each.status == "ok"]
            assert (ran.channel, ran.confirmed_by, ran.approved_by) == ("mcp", "alice_teams", ("carol_feishu",))
