"""What a release stored opens, whole, in every later one. Mend the code, never the fixture."""

import gzip
import json
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from reachbot._audit import search, verifying
from reachbot._audit.keys import load_keys
from reachbot._calls.replies.undelivered import undelivered
from reachbot._calls.requests.unknowns import unknown_calls
from reachbot._store import copy_store, open_store
from reachbot._turn.personal import login_tokens
from tests.compatibility.company import config, plant_depot
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot, until
from tests.servers.redis import RedisServer

HERE = Path(__file__).parent
KNOWN = json.loads((HERE / "format-1.json").read_text())


@pytest.fixture(params=["sqlite", "redis"])
async def store_url(request, tmp_path):
    (tmp_path / "reach.db").write_bytes(gzip.decompress((HERE / "format-1.sqlite.gz").read_bytes()))
    with ExitStack() as stack:
        url = "sqlite:///reach.db"
        if request.param == "redis":
            source = await open_store(url, folder=tmp_path)
            target = await open_store(url := stack.enter_context(RedisServer()).url, folder=tmp_path)
            await copy_store(source, target)
            await source.close()
            await target.close()
        yield url


async def test_every_kind_of_record_is_still_of_use(tmp_path, store_url):
    plant_depot(tmp_path)
    async with FakeSlack() as slack:
        text = f"store: {store_url}\n{config(json.dumps(slack.settings))}"
        async with running_bot(tmp_path, text, ahead=KNOWN["made_at"] - time.time()) as bot:
            await queued_work_is_done(bot, slack)
            await cards_and_sessions_go_on(bot)
            await personal_records_are_read(bot)
            await what_admins_see_is_kept(bot)


async def queued_work_is_done(bot, slack):
    await bot.heard("alice", "PK-3 is recalled.")
    await bot.heard("carol", "PK-5 is late.")
    await until(
        lambda: all(any(words in shown.text for shown in slack.shown) for words in ("Left in the outbox.", "你是"))
    )


async def cards_and_sessions_go_on(bot):
    assert (await bot.say("alice", "anything", id="m1")).confirmation == KNOWN["done"]
    assert (await bot.decide("alice", KNOWN["done"])).status == 409
    assert (await bot.decide("alice", KNOWN["pending"])).text == "PK-2 is recalled."
    approval = (await bot.heard("carol", "Approval needed"))["confirmation"]["id"]
    assert (await bot.decide("carol", approval)).calls == [("parcels.recall", "ok")]
    assert (await bot.say("alice", "PK-7", conversation="asked")).calls == [("parcels.recall", "pending")]
    assert "may already have happened" in (await bot.say("alice", "book a van")).text


async def personal_records_are_read(bot):
    assert "Leeds" in (await bot.say("alice", "memories")).text
    assert "Monday" in (await bot.say("alice", "schedules")).text
    assert "Done" in (await bot.say("alice", "tasks")).text
    file = next(reply["files"][0] for reply in (await bot.replies("alice"))["replies"] if reply["files"])
    download = await bot.http.get(bot.url + file["url"], headers={"Authorization": f"Bearer {bot.token}"})
    assert await download.text("utf-8") == "库存"
    await bot.say("alice", "count the stock")
    await bot.heard("alice", "Count 2.")
    assert (await login_tokens.look_up(bot.assistant, "sign-in", KNOWN["session"])).person_id == "carol"


async def what_admins_see_is_kept(bot):
    assistant = bot.assistant
    assert [call.tool for call in await unknown_calls(assistant)] == ["depot.book_van"]
    assert ["alice" in each.delivery.text for each in await undelivered(assistant)] == [True]
    first = (await bot.audit("kind:turn"))[0]
    assert (await search.words(assistant.store, first)).message == "remember that my depot is Leeds"
    report = await verifying.verify(assistant.store, load_keys(assistant.config.audit, "acme", create=False))
    assert report.intact > 20 and not report.findings
