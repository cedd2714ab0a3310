"""Writes that outlive their timeout."""

import json

import pytest

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.unknowns import resolve, unknown_calls
from reachbot._calls.runner import run_job
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._store.protocol import Claim, Commit, LeaseLostError
from reachbot._turn.client import InboxClient
from tests.harness import until
from tests.reliability.shop import idle
from tests.turn.shop import shop as small_shop

WARNING = "It may already have happened"
SLOW = '''
import asyncio
from pathlib import Path

from reachbot import Domain, ToolContext

domain = Domain("slow")


@domain.tool(action="update", timeout=0.05, examples=["close the books"], reply="The books are closed.")
async def close(ctx: ToolContext) -> str:
    """Close the books."""
    while not Path(__file__).with_name("finish").exists():
        await asyncio.sleep(0.02)
    return "closed"
'''


@pytest.fixture
async def bot(shop):
    (shop.folder / "domains").mkdir()
    (shop.folder / "domains/slow.py").write_text(SLOW)
    shop.config["domain_paths"] = "domains"
    shop.config["server"]["grace"] = 0.05
    shop.tenant["domains"] = {"slow": {}}
    bot = await shop.bot()
    assert (await bot.do("bob", "close the books")).calls == [("slow.close", "unknown")]
    return bot


async def test_a_late_result_is_told_and_ends_the_doubt(shop, bot):
    assert WARNING in (await bot.say("alice", "close the books")).text
    (shop.folder / "domains/finish").touch()
    assert "The books are closed." in (await bot.heard("bob", "is now known"))["text"]
    await bot.heard("erin", "is now known: ok")
    assert await unknown_calls(bot.assistant) == []
    assert WARNING not in (await bot.say("bob", "close the books")).text


async def test_a_late_result_corrects_an_admin_who_found_nothing(shop, bot):
    (call,) = await unknown_calls(bot.assistant)
    await resolve(bot.assistant, call, happened=False, note="", by="erin")
    (shop.folder / "domains/finish").touch()
    await bot.heard("bob", "The books are closed.")
    await bot.heard("erin", "is now known: ok")


async def test_a_repeat_is_warned_until_every_identical_call_is_resolved(bot):
    await bot.do("bob", "close the books")
    warned = []
    for person, call in zip(("alice", "bob"), await unknown_calls(bot.assistant), strict=True):
        await resolve(bot.assistant, call, happened=False, note="", by="erin")
        warned.append(WARNING in (await bot.say(person, "close the books")).text)
    assert warned == [True, False]


async def test_an_admin_lists_an_unknown_write_and_records_what_happened(shop, bot):
    (row,) = json.loads(await shop.reach("calls", "unknown", "--json"))
    assert (row["user"], row["tool"], row["cause"]) == ("bob", "slow.close", "TIMEOUT")
    await shop.reach("calls", "resolve", row["id"][:6].lower(), "--happened", "--note", "It is in the ledger.")
    await bot.heard("bob", "it did happen. It is in the ledger.")
    await idle(bot)
    (entry,) = await bot.audit("status:resolved", "kind:admin")
    assert (entry.call_id, entry.detail["happened"]) == (row["id"], True)
    assert await unknown_calls(bot.assistant) == []


async def test_a_stalled_replica_that_never_sent_the_write_cannot_rule_it_out(tmp_path, monkeypatch):
    async with small_shop(tmp_path, models=()) as bot:
        assistant, commit = bot.assistant, Commit()
        request = RequestContext(origin=InboxClient(assistant, "api", "alice").origin, language="en")
        call = (await ToolDispatcher(assistant, request, commit).call("shop.flag", {"parcel": "PK-1"})).call
        job = commit.enqueues.pop()
        await assistant.store.commit(commit)

        async def busy_while_another_takes_over(*_):
            taken_over = Commit()
            close(
                assistant, taken_over, await lifecycle.load(assistant, call.id), "finish", ToolResult(status="unknown")
            )
            await assistant.store.commit(taken_over)
            return ToolResult.failure("timeout", "BUSY", tool=call.tool)

        async def is_empty(queue):
            return not await assistant.store.backlog(queue)

        monkeypatch.setattr(assistant.executor, "run", busy_while_another_takes_over)
        with pytest.raises(LeaseLostError):
            await run_job(assistant, Claim(job.queue, job.key, "lost", job.payload, 1, 0.0))
        await until(lambda: is_empty(job.queue))
        assert (await lifecycle.load(assistant, call.id)).status == "unknown"
