"""Stores every kind of record through the running bot: `python -m tests.compatibility.make_fixture`.

Run it once for each new format. The fixture of a format that was released is never made again.
"""

import asyncio
import base64
import gzip
import hmac
import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from aiohttp.test_utils import TestClient, TestServer

from reachbot import Chat, Message
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.replies.undelivered import undelivered
from reachbot._cli.common import opened
from reachbot._store.protocol import FORMAT_VERSION, Commit
from reachbot._store.sqlite.store import SqliteTenant
from reachbot._turn import intake
from reachbot._turn.client import InboxClient
from reachbot._turn.personal import login_tokens
from reachbot._types.origin import Origin
from reachbot._web.app import application
from tests.compatibility.company import EVENT_SECRET, config, plant_depot
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot, until

CENTURY = 100 * 365 * 86400.0
commit_as_usual = SqliteTenant.commit


async def commit_for_a_century(store, commit):
    """The store expires things and fires timers by the real clock, and the fixture must outlive it."""
    puts = [replace(put, ttl=put.ttl and CENTURY) for put in commit.puts]
    enqueues = [replace(item, dedupe_ttl=CENTURY, due=item.due and item.due + CENTURY) for item in commit.enqueues]
    await commit_as_usual(store, replace(commit, puts=puts, enqueues=enqueues))


async def use(bot, slack):
    await bot.say("alice", "remember that my depot is Leeds")
    await bot.do("alice", "count the stock every Monday at 9")
    await bot.say("alice", "count the stock")
    await bot.heard("alice", "Count 1.")
    await bot.do("alice", "book a van")
    done = await bot.say("alice", "recall parcel PK-1", id="m1")
    await bot.decide("alice", done.confirmation)
    await bot.do("alice", "recall parcel PK-9")
    pending = await bot.say("alice", "recall parcel PK-2")
    await bot.say("alice", "recall a parcel", conversation="asked")
    slack.fail_next_send("refused")
    await slack.say("U0ALICE", "whoami")
    await until(lambda: undelivered(bot.assistant))
    commit = Commit()
    session = login_tokens.issue(bot.assistant, commit, "sign-in", "carol", "carol", 3600)
    await bot.assistant.store.commit(commit)
    queued = (await bot.say("alice", "recall parcel PK-3")).confirmation
    return {"done": done.confirmation, "pending": pending.confirmation, "queued": queued, "session": session}


async def leave_in_the_queues(runtime, facts):
    assistant = runtime.assistant("acme")
    await InboxClient(assistant, "api", "alice").click(f"y:{facts['queued']}")
    chat = Chat(id="U0ALICE")
    await intake.accept(assistant, "slack", Message(key="k1", account="U0ALICE", member=True, chat=chat, text="我是谁"))
    commit = Commit()
    Notifier(assistant, commit, "trace").send(
        Origin(channel="slack", chat=chat), "en", [Reply.of("Left in the outbox.")]
    )
    await assistant.store.commit(commit)
    body, now = '{"id": "PK-5"}', str(int(time.time()))
    signature = hmac.digest(
        base64.b64decode(EVENT_SECRET.removeprefix("whsec_")), f"e1.{now}.{body}".encode(), "sha256"
    )
    headers = {
        "webhook-id": "e1",
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    async with TestClient(TestServer(application(runtime))) as http:
        assert (await http.post("/events/acme/late", data=body, headers=headers)).status == 202


async def fill(folder):
    plant_depot(folder)
    async with FakeSlack() as slack:
        async with running_bot(folder, config(json.dumps(slack.settings))) as bot:
            await slack.connect(f"{bot.url}/hooks/acme/slack")
            facts = await use(bot, slack)
        async with opened(folder / "reach.yaml") as runtime:
            await leave_in_the_queues(runtime, facts)
    return {"made_at": time.time(), **facts}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, patch.object(SqliteTenant, "commit", commit_for_a_century):
        known, store = asyncio.run(fill(Path(scratch))), Path(scratch) / "reach.db"
        with closing(sqlite3.connect(store)) as connection:
            connection.execute("VACUUM")
        here = Path(__file__).parent
        (here / f"format-{FORMAT_VERSION}.sqlite.gz").write_bytes(gzip.compress(store.read_bytes()))
        (here / f"format-{FORMAT_VERSION}.json").write_text(json.dumps(known, indent=2) + "\n")
