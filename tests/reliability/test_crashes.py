"""A real process is killed or paused in the middle of its work, and another replica goes on."""

import os
import sqlite3
from contextlib import closing

from tests.harness import until
from tests.reliability.shop import idle


async def short_leased(shop):
    """Only this process has short leases, so that a busy machine makes no other replica lose one."""
    shop.config["server"]["lease"] = 2
    server = await shop.process()
    shop.config["server"]["lease"] = 30
    return server


async def test_after_a_kill_messages_are_answered_in_order_and_the_write_is_unknown_not_repeated(any_shop):
    shop = any_shop
    doomed = await short_leased(shop)
    waiting = await doomed.api.say("bob", "pay invoice PY-2")
    shop.witness.hold("PY-1", "PK-1")
    await shop.confirm("alice", "PY-1")
    deliveries = [await shop.say("bob", f"where is parcel PK-{number}") for number in (1, 2, 3)]
    await shop.witness.saw("PY-1")
    await shop.witness.saw("PK-1")
    doomed.kill()
    shop.witness.release()

    survivor = await shop.bot()
    for delivery in deliveries:
        await shop.slack.redeliver(delivery)
    await shop.shown("alice", "The outcome is unknown")
    await survivor.heard("erin", "shop.pay for alice is unknown")
    await idle(survivor)
    assert [text.partition(":")[0] for text in shop.texts("bob")] == ["PK-1", "PK-2", "PK-3"]
    assert shop.witness.counts["PY-1"] == shop.witness.counts["PK-3"] == 1
    assert [entry.code for entry in await survivor.audit("kind:call", "status:unknown")] == ["INTERRUPTED"]
    assert "It may already have happened" in (await survivor.say("alice", "pay invoice PY-1")).text

    assert (await survivor.decide("bob", waiting.confirmation)).text == "PY-2: answer 1"


async def test_a_stalled_replica_that_wakes_commits_nothing_but_reports_its_write_late(any_shop):
    shop = any_shop
    stalled = await short_leased(shop)
    shop.witness.hold("PY-1", "PK-1")
    await shop.confirm("alice", "PY-1")
    await shop.say("bob", "where is parcel PK-1")
    await shop.witness.saw("PY-1")
    await shop.witness.saw("PK-1")
    pause_between_transactions(shop, stalled)
    shop.witness.release()

    other = await shop.bot()
    await shop.shown("alice", "The outcome is unknown")
    await shop.shown("bob", "PK-1")
    stalled.resume()

    assert "PY-1: answer 1" in (await shop.shown("alice", "is now known")).text
    await until(lambda: "a job in turns lost its lease" in stalled.log.read_text())
    await idle(other)
    assert "PK-1: answer 1" not in shop.texts("bob")
    assert len(await other.audit("kind:turn", "user:bob")) == 1
    assert shop.witness.counts["PY-1"] == 1
    assert "may already have happened" not in (await other.say("alice", "pay invoice PY-1")).text


def pause_between_transactions(shop, server):
    """A process that is paused with SQLite's write lock holds up every other one."""
    if not shop.config["store"].startswith("sqlite"):
        return server.pause()
    with closing(sqlite3.connect(shop.folder / "reach.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        server.pause()
        return os.waitpid(server.process.pid, os.WUNTRACED)


async def test_after_a_kill_the_rest_of_a_plan_goes_on_and_no_item_runs_twice(any_shop):
    shop, invoices = any_shop, [f"PY-{number}" for number in range(1, 21)]
    doomed = await short_leased(shop)
    card = await doomed.api.say("alice", f"pay invoices {', '.join(invoices)}", plan=True)
    shop.witness.hold("PY-3")
    await doomed.api.decide("alice", card.confirmation)
    await shop.witness.saw("PY-3")
    doomed.kill()
    shop.witness.release()

    survivor = await shop.bot()
    assert "PY-3: outcome unknown" in (await survivor.heard("alice", "has ended"))["text"]
    assert shop.witness.counts == dict.fromkeys(invoices, 1)
