"""What the commands say of people who come from a directory."""

import pytest

from reachbot._turn.personal import access_tokens
from tests.audit.helpers import reach
from tests.directory.company import Provider, company
from tests.harness import running_bot
from tests.web.mcp.clients import token_for


@pytest.mark.slow
async def test_people_are_found_by_their_user_name_and_a_deputy_and_a_missing_manager_are_named(tmp_path):
    async def run(*arguments):
        status, printed = await reach(tmp_path, *arguments)
        assert status == 0, printed
        return " ".join(printed.split())

    rule = {"tools": ["shop.pay"], "approvers": {"manager": True}}
    hiding = {"tools": ["*"], "hide": ["phone"]}
    async with running_bot(tmp_path, company(tmp_path, guard=[rule, hiding], channels={"mcp": {"type": "mcp"}})) as bot:
        provider = Provider(bot)
        gone = await provider.add("Gil", work={"manager": await provider.add("Max")}, active=False)
        await provider.add("Ann", work={"manager": gone})
        await provider.add("Dee")
        assert "may hold fields" not in (await bot.say("max", "Max approves for me")).text
        await bot.do("max", "Dee approves for me")
        asked = await bot.say("ann", "pay 5 on B-1")
        await bot.decide("ann", asked.confirmation)
        card = (await bot.heard("dee", "Approval needed"))["confirmation"]["id"]
        await bot.decide("ann", card)
        await bot.decide("dee", card)
        await token_for(bot.assistant, "Ann")
        told = await run("audit", "--about", "B-1")
        assert "a click by Ann, who may not decide" in told and "approved by Dee in place of Max" in told
        assert "shop.pay" in await run("audit", "--user", "ann")
        explained = await run("explain", "--as", "ann", "shop.pay")
        assert "their manager is Gil, who has left, and Max is next" in explained
        assert "needs approval by the requester's manager" in explained
        (token,) = await access_tokens.tokens_of(bot.assistant, "Ann")
        assert "Revoked" in await run("token", "revoke", token.id, "--as", "ann")
