"""Two replicas on one store, and a store that fails."""

import asyncio
import sqlite3
from contextlib import closing

from loguru import logger

from reachbot._config.loader import load_config
from tests.harness import Api, until
from tests.reliability.shop import idle


async def test_a_message_sent_to_both_replicas_is_answered_once_and_each_chat_in_order(any_shop):
    shop = any_shop
    replicas = [await shop.bot(), await shop.bot()]
    await shop.slack.connect(*(f"{replica.url}/hooks/acme/slack" for replica in replicas))
    shop.witness.hold("PK-0")
    for number in range(8):
        await shop.slack.redeliver(await shop.say("alice", f"where is parcel PK-{number}"))
    await shop.say("bob", "where is parcel PK-99")
    await shop.shown("bob", "PK-99")
    assert shop.texts("alice") == []

    shop.witness.release()
    await idle(replicas[0])
    assert shop.texts("alice") == [f"PK-{number}: answer 1" for number in range(8)]


async def test_a_card_clicked_on_both_replicas_at_once_runs_once(any_shop):
    replicas = [await any_shop.bot(), await any_shop.bot()]
    card = (await replicas[0].say("bob", "pay invoice PY-1")).confirmation
    answers = await asyncio.gather(*(replica.decide("bob", card) for replica in replicas * 3))
    assert sorted(answer.status for answer in answers) == [200] + [409] * 5
    await idle(replicas[0])
    assert any_shop.witness.counts == {"PY-1": 1}


async def test_rate_limits_hold_across_replicas_and_spare_other_people(any_shop):
    any_shop.config["limits"] = {"messages_per_user": "4/h"}
    any_shop.tenant["guard"].append({"tools": "shop.track", "rate": "2/h"})
    replicas = [await any_shop.bot(), await any_shop.bot()]
    answers = [await replica.say("bob", "where is parcel PK-1") for replica in replicas * 3]
    assert [answer.calls[0][1] for answer in answers[:4]] == ["ok", "ok", "denied", "denied"]
    assert [answer.status for answer in answers[4:]] == [429, 429]
    assert (await replicas[0].say("alice", "where is parcel PK-2")).text == "PK-2: answer 1"


async def test_replicas_say_when_they_disagree_on_the_config(any_shop):
    shop = any_shop
    shop.config["server"]["lease"] = 0.6
    first = await shop.bot()
    (other := shop.folder / "other.yaml").write_text(shop.path.read_text().replace("answer", "reply"))
    same = load_config(shop.path)
    second = await shop.bot()

    async def reports(agreed):
        async with first.http.get(f"{first.url}/readyz") as response:
            return await response.json() == {"status": "ok", "replicas": 2, "config_agreed": agreed}

    warnings = []
    sink = logger.add(warnings.append, level="WARNING", format="{message}")
    try:
        await second.runtime.apply(load_config(other))
        await until(lambda: reports(agreed=False))
        await until(lambda: any("replicas disagree on the config" in line for line in warnings))
    finally:
        logger.remove(sink)
    await second.runtime.apply(same)
    await until(lambda: reports(agreed=True))


async def test_a_tenant_whose_workers_are_all_stuck_starves_no_other(any_shop):
    shop = any_shop
    shop.config["limits"] = {"concurrent_turns": 2}
    shop.config["tenants"]["beta"] = shop.tenant
    bot = await shop.bot()
    shop.witness.hold("PK-1")
    for _ in range(6):
        await shop.say("bob", "where is parcel PK-1", group=True)
    await shop.witness.saw("PK-1", 2)

    assert (await Api(bot.http, bot.url, "beta").say("bob", "where is parcel PK-2")).text == "PK-2: answer 1"
    assert shop.witness.counts["PK-1"] == 2


async def test_a_person_with_a_long_backlog_takes_turns_with_others(any_shop):
    shop = any_shop
    shop.config["limits"] = {"concurrent_turns": 1}
    bot = await shop.bot()
    shop.witness.hold("PK-0")
    for number in range(10):
        await shop.say("bob", f"where is parcel PK-{number}")
    await shop.say("alice", "where is parcel PK-99")
    shop.witness.release()
    await idle(bot)
    assert list(shop.witness.counts)[:3] == ["PK-0", "PK-99", "PK-1"]


async def test_with_redis_down_webhooks_get_503_and_work_resumes_unaided(redis, shop):
    shop.config["store"] = redis.url
    bot = await shop.bot()
    shop.witness.hold("PY-1")
    await shop.confirm("alice", "PY-1")
    await shop.witness.saw("PY-1")
    redis.kill()
    shop.witness.release()
    payload = await refused_while_down(shop, bot)

    await asyncio.to_thread(redis.start)
    await resumes(shop, bot, payload)
    await shop.shown("alice", "PY-1: answer 1")
    assert shop.witness.counts["PY-1"] == 1


async def test_with_sqlite_locked_webhooks_get_503_and_work_resumes_unaided(shop):
    bot = await shop.bot()
    with closing(sqlite3.connect(shop.folder / "reach.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        payload = await refused_while_down(shop, bot)
    await resumes(shop, bot, payload)


async def status(bot, path):
    async with bot.http.get(bot.url + path) as response:
        return response.status


async def refused_while_down(shop, bot):
    slack = shop.slack
    payload = slack.envelope(slack.message(slack.account("bob"), "where is parcel PK-1"))
    statuses = await asyncio.gather(slack.send_raw(payload), status(bot, "/readyz"), status(bot, "/healthz"))
    assert statuses == [503, 503, 200]
    return payload


async def resumes(shop, bot, payload):
    async def ready():
        return await status(bot, "/readyz") == await shop.slack.send_raw(payload) == 200

    await until(ready)
    await idle(bot)
    assert shop.texts("bob") == ["PK-1: answer 1"]
