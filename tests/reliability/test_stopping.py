import asyncio

from aiohttp import web

from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._store.protocol import Commit
from tests.harness import until
from tests.reliability.shop import idle


async def test_sigterm_finishes_work_in_progress_and_sends_its_replies(shop):
    server = await shop.process()
    shop.witness.hold("PY-1", "PK-1")
    await shop.confirm("alice", "PY-1")
    await shop.say("bob", "where is parcel PK-1")
    await shop.witness.saw("PY-1")
    await shop.witness.saw("PK-1")
    stopping = asyncio.create_task(server.terminate())

    async def not_ready():
        return await server.status("/readyz") == 503

    await until(not_ready)
    await shop.say("bob", "where is parcel PK-2")
    shop.witness.release()
    assert await stopping == 0
    assert shop.texts("bob") == ["PK-1: answer 1"]

    await shop.bot()
    await shop.shown("bob", "PK-2: answer 1")
    await shop.shown("alice", "PY-1: answer 1")


async def test_work_that_outlasts_the_grace_goes_to_the_next_replica_without_waiting_for_its_lease(any_shop):
    shop = any_shop
    shop.config["server"] |= {"grace": 0.05, "lease": 600}
    leaving = await shop.bot()
    shop.witness.hold("PY-1", "PK-1")
    await shop.confirm("alice", "PY-1")
    await until(lambda: shop.chat("alice")[0].redraws)
    await shop.say("bob", "where is parcel PK-1")
    await shop.witness.saw("PY-1")
    await shop.witness.saw("PK-1")
    await idle(leaving, "outbox.slack")
    await leaving.runtime.stop()
    shop.witness.release()

    await shop.bot()
    await shop.shown("bob", "PK-1: answer 2")
    await shop.shown("alice", "The outcome is unknown")
    assert shop.witness.counts["PY-1"] == 1


async def test_a_replica_stops_though_the_outbox_never_empties_and_cuts_no_send_short(shop):
    shop.config["server"]["grace"] = 600
    bot = await shop.bot()
    assistant, commit, begun, ended = bot.assistant, Commit(), [], []

    async def slowly():
        begun.append(1)
        await asyncio.sleep(0.02)
        ended.append(1)
        return web.json_response({"ok": True})

    shop.slack.answers["chat.postMessage"] = slowly
    address = assistant.addresses_of("bob")[0]
    Notifier(assistant, commit, "trace").send(address, "en", [Reply.of("News.")] * 1000)
    await assistant.store.commit(commit)
    await until(lambda: begun)
    await bot.runtime.stop()
    assert 0 < await assistant.store.backlog("outbox.slack") == 1000 - len(begun) == 1000 - len(ended)
