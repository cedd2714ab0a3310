"""Turns and events that bring their process down."""

import asyncio

from reachbot._calls.queues import SET_ASIDE_PREFIX
from reachbot._calls.scheduled.unattended import UNATTENDED, UnattendedRun
from reachbot._store import open_store
from reachbot._store.protocol import Commit
from reachbot._turn.worker import Retries
from tests.automation.company import SECRET, company, traced
from tests.harness import running_bot, until

BOMB = '''
import asyncio
import os
from pathlib import Path

from reachbot import Domain, ToolContext

domain = Domain("bomb")


@domain.tool(action="query", examples=["light the fuse"])
async def light(ctx: ToolContext) -> str:
    """Light the fuse."""
    with Path(__file__).with_name("tries").open("a") as tries:
        tries.write("x")
    await asyncio.sleep(0.2)
    os._exit(9)
'''


async def test_a_turn_that_kills_its_process_gets_three_tries_and_a_reply_and_takes_no_other_with_it(shop):
    (domains := shop.folder / "domains").mkdir()
    (domains / "bomb.py").write_text(BOMB)
    shop.config |= {"domain_paths": "domains", "server": {"port": "${PORT}", "lease": 2}}
    shop.tenant["domains"] = {"bomb": {}}
    server = await shop.process()
    shop.witness.hold("PK-1")
    await shop.say("bob", "where is parcel PK-1")
    await shop.witness.saw("PK-1")
    await shop.slack.say(shop.slack.account("alice"), "light the fuse")

    for crash in range(3):
        await until(lambda: server.process.poll() is not None)
        if crash == 1:
            shop.witness.release()
        server.spawn()

    await shop.shown("alice", "I have set it aside")
    await shop.shown("bob", "PK-1: answer")
    assert (domains / "tries").read_text() == "xxx"
    await shop.say("alice", "where is parcel PK-2")
    await shop.shown("alice", "PK-2: answer 1")


async def test_a_last_try_that_is_handed_back_at_a_shutdown_is_not_taken_for_a_crash(shop):
    shop.config["server"]["grace"] = 0.05
    shop.witness.hold("PK-1")

    async def interrupted(tries):
        async with shop.opened() as bot:
            if tries == 1:
                await shop.slack.connect(f"{bot.url}/hooks/acme/slack")
                await shop.say("bob", "where is parcel PK-1")
            await shop.witness.saw("PK-1", tries)

    await interrupted(1)
    store = await open_store(shop.config["store"], folder=shop.folder)
    for _ in range(2):
        await store.tenant("acme").claim("turns", limit=1, lease=0.01)
    await store.close()
    await interrupted(2)
    shop.witness.release()

    await shop.bot()
    await until(lambda: shop.texts("bob"))
    assert shop.texts("bob") == ["PK-1: answer 3"]


async def test_a_last_try_waits_for_second_tries_and_holds_back_later_ones():
    retries, running, company = Retries(), set(), {}

    async def attempt(name, turn):
        async with turn:
            running.add(name)
            for _ in range(5):
                await asyncio.sleep(0)
                company.setdefault(name, set()).update(running - {name})
            running.remove(name)

    turns = {"a": retries.together(), "b": retries.together(), "last": retries.alone(), "c": retries.together()}
    await asyncio.gather(*(attempt(name, turn) for name, turn in turns.items()))
    assert company == {"a": {"b"}, "b": {"a"}, "last": set(), "c": set()}


async def test_an_event_that_keeps_killing_its_process_is_set_aside_and_the_admins_are_told(tmp_path):
    config = company(tmp_path, f"events: {{closed: {{secret: {SECRET}, run_as: alice, tool: shop.takings}}}}")
    store = await open_store("sqlite:///reach.db", folder=tmp_path)
    occasion = UnattendedRun(kind="event", subject="closed", trace_id="t", at=0)
    await store.tenant("acme").commit(Commit(enqueues=[occasion.enqueue()]))
    for _ in range(5):
        await store.tenant("acme").claim(UNATTENDED, limit=1, lease=0.01)
    await store.close()
    async with running_bot(tmp_path, config) as bot:
        await bot.heard("erin", "each time it tried event closed")
        assert len(await bot.assistant.store.list(SET_ASIDE_PREFIX)) == 1 and traced(tmp_path) == []
