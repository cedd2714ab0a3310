import asyncio

import pytest

from tests.fakes.model import call, hang, say
from tests.harness import running_bot
from tests.servers.redis import RedisServer
from tests.turn.shop import shop

CHAT = "tell me something nice"


async def test_the_light_model_takes_over_at_70_percent_and_the_matcher_at_100(tmp_path):
    async with shop(tmp_path, models=("main", "light"), budgets={"person": {"steps": 10}}) as bot:
        bot.main.respond, bot.light.respond = lambda body: "main", lambda body: "light"
        assert [(await bot.say("alice", CHAT)).text for _ in range(10)] == ["main"] * 7 + ["light"] * 3
        spent = await bot.say("alice", "cancel PK-1 pronto")
        assert "budget" in spent.text
        assert spent.calls == [("shop.cancel", "pending")]

        assert (await bot.say("bob", CHAT)).text == "main"
        bot.clock.ahead += 86400
        assert (await bot.say("alice", CHAT)).text == "main"


@pytest.mark.parametrize("budget", [{"tokens": 4000}, {"money": 0.004}])
@pytest.mark.parametrize("scope", ["turn", "person", "tenant"])
async def test_a_call_that_would_pass_a_limit_is_not_made(tmp_path, scope, budget):
    async with shop(tmp_path, budgets={scope: budget}, settings={"price": {"input": 1, "output": 1}}) as bot:
        bot.main.respond = lambda body: call("shop__parcels", region=str(len(bot.main.requests)))
        assert "budget" in (await bot.say("alice", CHAT)).text
        (entry,) = await bot.audit("kind:turn")
        assert 1000 < entry.detail["tokens"] <= 4000
        assert entry.detail["cost"] == pytest.approx(entry.detail["tokens"] / 1e6)


async def test_a_turn_ends_at_its_time_and_the_unanswered_prompt_is_counted(tmp_path):
    async with shop(tmp_path, budgets={"turn": {"time": 1.5}}) as bot:
        await bot.assistant.models.main.client.warm_up()
        bot.main.script(hang(say("Too late.")))
        assert "budget" in (await bot.say("alice", CHAT)).text
        assert (await bot.audit("kind:turn"))[0].detail["tokens"] > 0


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_two_replicas_share_one_budget(tmp_path, store):
    with RedisServer() as redis:
        top = {"store": redis.url} if store == "redis" else {}
        async with shop(tmp_path, top=top, budgets={"tenant": {"steps": 5}}) as one, running_bot(tmp_path) as two:
            one.main.respond = lambda body: "Nice."
            asking = ((one, two)[n % 2].say("alice", CHAT, conversation=str(n)) for n in range(16))
            assert sum(answer.text == "Nice." for answer in await asyncio.gather(*asking)) == 5
            assert len(one.main.requests) == 5
