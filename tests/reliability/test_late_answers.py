"""Redis applies a commit, and its answer does not come."""

import pytest

from tests.harness import TOKEN
from tests.reliability.shop import idle
from tests.servers.redis import LateAnswers


@pytest.fixture
async def proxy(redis):
    async with LateAnswers(redis) as proxy:
        yield proxy


@pytest.fixture
async def bot(proxy, shop):
    shop.config["store"] = proxy.url
    shop.config["server"]["lease"] = 3  # the claim that goes with a commit is lost with its answer
    return await shop.bot()


async def test_a_message_with_no_id_is_given_one_with_which_it_runs_once(proxy, shop, bot):
    proxy.withhold(b"where is parcel PK-1")
    body, headers = {"user": "bob", "text": "where is parcel PK-1"}, {"Authorization": f"Bearer {TOKEN}"}
    async with bot.http.post(f"{bot.url}/v1/acme/messages", json=body, headers=headers) as late:
        message, given = (await late.json())["error"]["message"], late.headers["X-Reach-Message-Id"]
    assert late.status == 503 and "Retry-After" not in late.headers
    assert "may or may not have been stored" in message and given in message
    await shop.witness.saw("PK-1")

    assert (await bot.say("bob", "where is parcel PK-1", id=given)).text == "PK-1: answer 1"
    await idle(bot)
    assert shop.witness.counts["PK-1"] == 1


async def test_a_message_with_its_own_id_is_told_to_keep_it(proxy, shop, bot):
    proxy.withhold(b"where is parcel PK-1")
    late = await bot.say("bob", "where is parcel PK-1", id="m1")
    assert "may or may not have been stored. Send it again with the same id" in late["error"]["message"]
    assert (await bot.say("bob", "where is parcel PK-1", id="m1")).text == "PK-1: answer 1"


async def test_a_decision_may_have_been_stored_and_counts_once(proxy, shop, bot):
    card = (await bot.say("bob", "pay invoice PY-1")).confirmation
    await idle(bot)
    proxy.withhold(b"confirmed")
    late = await bot.decide("bob", card)
    assert late.status == 503 and "may or may not have been stored" in late["error"]["message"]
    assert (await bot.decide("bob", card)).status == 409
    await bot.heard("bob", "PY-1: answer 1")
    assert shop.witness.counts["PY-1"] == 1
