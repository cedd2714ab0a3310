"""Moving a store, refusing one, and leaving nothing in it for ever."""

import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from reachbot._audit.entries import Entry, audit
from reachbot._calls.replies.undelivered import undelivered
from reachbot._runtime.cleanup import clear_leftovers
from reachbot._store import open_store
from reachbot._store.backend import ItemRow, MarkRow, RecordRow
from reachbot._store.protocol import Commit
from tests.harness import running_bot, until
from tests.reliability.shop import idle
from tests.servers.redis import RedisServer, wait_until

DAY = 86400


async def test_a_card_from_sqlite_is_confirmed_on_redis_and_old_messages_stay_answered(redis, shop):
    async with shop.opened() as bot:
        card = (await bot.say("bob", "pay invoice PY-1")).confirmation
        await bot.say("bob", "where is parcel PK-1", id="m1")
    await shop.reach("store", "copy", "reach.db", redis.url)

    shop.config["store"] = redis.url
    bot = await shop.bot()
    assert (await bot.decide("bob", card)).text == "PY-1: answer 1"
    assert (await bot.say("bob", "where is parcel PK-1", id="m1")).text == "PK-1: answer 1"


async def test_serve_refuses_a_newer_format_and_leaves_it_untouched(shop):
    async with shop.opened():
        pass
    with closing(sqlite3.connect(file := shop.folder / "reach.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    assert "The store is in format 99" in await shop.reach("serve", status=2)
    assert file.read_bytes() == before


async def test_check_live_warns_of_redis_settings_that_lose_data(redis, shop):
    redis.command("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    shop.config["store"] = redis.url
    shop.save()
    report = await shop.reach("check", "--live")
    assert "store: appendfsync is everysec" in report
    assert "store: maxmemory-policy is allkeys-lru" in report


async def test_check_live_fails_if_wait_is_denied_and_there_is_a_replica(redis, shop):
    with RedisServer(replicaof=f"127.0.0.1 {redis.port}"):
        wait_until(lambda: redis.command("ROLE")[2], "the replica")
        redis.command("ACL", "SETUSER", "default", "-wait")
        shop.config["store"] = redis.url
        shop.save()
        errors = await shop.reach("check", "--live", status=2)
    assert "store: Redis does not let this user run WAIT" in errors and "Traceback" not in errors


@pytest.mark.parametrize("sealed", [True, False])
async def test_a_full_redis_is_ready_again_after_a_restart_with_a_shorter_retention(redis, shop, sealed):
    shop.config["store"] = redis.url
    commit = Commit()
    for _ in range(2000):
        audit(commit, Entry(kind="admin", status="resent", detail={"padding": "x" * 4000}))
    async with shop.opened() as bot:
        if sealed:
            await bot.assistant.store.commit(commit)
    store = await open_store(redis.url, folder=shop.folder)
    await store.tenant("acme").commit(commit)  # a second time changes nothing
    await store.close()
    redis.command("SCRIPT", "FLUSH")
    redis.command("CONFIG", "SET", "maxmemory", redis.command("INFO")["used_memory"] // 2)

    shop.tenant["retention"] = {"audit": "1d"}
    shop.save()
    async with running_bot(shop.folder, ahead=2 * DAY) as bot:

        async def ready():
            return await bot.runtime.not_ready() is None

        assert not await ready()
        await until(ready)
        assert (await bot.say("bob", "where is parcel PK-1")).text == "PK-1: answer 1"


async def rows(bot, tenant="acme"):
    return [row async for batch in bot.runtime.store.dump() for row in batch if row.tenant == tenant]


async def test_all_that_a_day_of_work_stores_has_an_end(any_shop):
    shop, bot = any_shop, await any_shop.bot()
    shop.slack.fail_next_send("refused")
    await shop.say("alice", "where is parcel PK-1")
    await shop.confirm("alice", "PY-1")
    await bot.say("bob", "pay invoice PY-2")
    await bot.do("bob", "refund claim RF-1")
    await idle(bot)

    stored = await rows(bot)
    lasting = [row for row in stored if isinstance(row, RecordRow | MarkRow) and row.expires is None]
    assert len(stored) > 30
    assert [row.key for row in lasting if not row.key.startswith("audit/")] == []
    assert {row.queue for row in stored if isinstance(row, ItemRow)} == {"timers"}


async def stranded(shop):
    """A reply waits in the outbox, and its channel has been seen."""
    async with shop.opened() as bot:
        await shop.slack.connect(f"{bot.url}/hooks/acme/slack")
        await clear_leftovers(bot.runtime.store, bot.runtime.assistants())
        shop.slack.answers["chat.postMessage"] = lambda: web.Response(status=429, headers={"Retry-After": "0"})
        await shop.say("bob", "where is parcel PK-1")
        await until(lambda: shop.slack.calls["chat.postMessage"])


async def clear_after(bot, seconds):
    bot.clock.ahead = seconds
    await clear_leftovers(bot.runtime.store, bot.runtime.assistants())


async def test_the_outbox_of_a_channel_removed_between_runs_goes_to_the_admin(shop):
    await stranded(shop)
    del shop.tenant["channels"]["slack"]
    shop.tenant["users"] = {"bob": {"roles": "staff"}}
    bot = await shop.bot()
    await clear_after(bot, 60)
    assert await bot.assistant.store.backlog("outbox.slack") == 1

    await clear_after(bot, 3600)
    assert await bot.assistant.store.backlog("outbox.slack") == 0
    assert [kept.reason for kept in await undelivered(bot.assistant)] == ["the channel is no longer configured"]


async def test_a_removed_tenants_work_and_then_its_audit_log_go_when_their_retention_ends(any_shop):
    shop = any_shop
    await stranded(shop)
    shop.config["tenants"] = {"beta": shop.tenant}
    bot = await shop.bot()
    gone = bot.runtime.store.tenant("acme")

    async def left(days):
        await clear_after(bot, days * DAY)
        return await gone.backlog("outbox.slack"), bool(await gone.read("audit")), bool(await gone.list(""))

    assert await left(29) == (1, True, True)
    assert await left(31) == (0, True, True)
    assert await left(366) == (0, False, False)
