import asyncio
import json
import subprocess
import sys

import pytest

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.queues import SET_ASIDE_PREFIX, UserMessage
from reachbot._calls.replies import undelivered
from reachbot._calls.replies.notifier import OutboxItem
from reachbot._calls.requests import lifecycle
from reachbot._store.protocol import Commit, Put
from reachbot._turn.client import InboxClient
from reachbot._turn.personal.erasing import erase
from reachbot._types.origin import personal_key
from tests.servers.redis import RedisServer
from tests.turn.shop import idle, shop


async def leave_traces(bot, user, parcel):
    await bot.say(user, f"remember that {parcel} is mine")
    await bot.do(user, f"cancel {parcel}1")
    pending = await bot.say(user, f"cancel {parcel}2")
    await bot.say(user, f"where are {parcel}3 and {parcel}4")
    assert (await bot.say(user, "flag it")).choices
    commit = Commit(puts=[Put(personal_key(user, "memo", str(number)), parcel, 60) for number in range(450)])
    to = InboxClient(bot.assistant, "api", user).origin
    delivery = OutboxItem(id=user, to=to, trace_id="t", language="en", since=0, text=parcel)
    undelivered.keep(bot.assistant, commit, undelivered.Undelivered(delivery=delivery, reason="blocked"))
    spoken = UserMessage(origin=to, trace_id="t", key="k", text=parcel, received=0)
    for number, job in enumerate([spoken.model_dump_json(), delivery.model_dump_json(), "a job that is no JSON"]):
        commit.puts.append(Put(f"{SET_ASIDE_PREFIX}{user}/{number}", job, 60))
    await bot.assistant.store.commit(commit)
    await idle(bot)
    return pending.confirmation


async def records(bot, holding):
    return {each.key for each in await bot.assistant.store.list("", limit=10_000) if holding in each.key + each.value}


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_erasing_leaves_no_record_of_one_person_and_all_of_another(tmp_path, store):
    with RedisServer() as redis:
        async with shop(tmp_path, models=(), top={"store": redis.url} if store == "redis" else {}) as bot:
            card = await leave_traces(bot, "alice", "PK-111")
            await leave_traces(bot, "carol", "PK-222")
            others = await records(bot, "PK-222")

            erasure = await erase(bot.assistant, "alice", by="cli:test")
            await idle(bot)
            assert (erasure.calls, erasure.withdrawn, erasure.undelivered, erasure.left) == (2, 1, 1, 0)
            assert await records(bot, "PK-111") | await records(bot, "person/alice/") == set()
            assert await records(bot, "PK-222") == others
            assert (await bot.decide("alice", card)).status == 404
            assert (await bot.replies("alice"))["replies"] == []
            (entry,) = await bot.audit("status:erased")
            assert (entry.user, entry.detail["person"]) == ("cli:test", "alice")


async def test_the_command_keeps_a_write_of_unknown_outcome_and_says_so(tmp_path):
    def reach(*arguments):
        command = [sys.executable, "-m", "reachbot", "erase", "-c", str(tmp_path / "reach.yaml"), *arguments]
        return asyncio.to_thread(subprocess.run, command, input="", capture_output=True, text=True, timeout=120)

    async with shop(tmp_path, models=()) as bot:
        call, commit = (
            await lifecycle.load(bot.assistant, (await bot.say("alice", "cancel PK-1")).confirmation),
            Commit(),
        )
        call = call.model_copy(update={"state": "ended", "ending": ToolResult(status="unknown")})
        lifecycle.save(bot.assistant, commit, call)
        await bot.assistant.store.commit(commit)

        kept, misspelt = await asyncio.gather(reach("alice", "--json"), reach("alcie"))
        assert (kept.returncode, json.loads(kept.stdout)["left"]) == (1, 1)
        assert "reach calls unknown" in kept.stderr
        assert await lifecycle.load(bot.assistant, call.id)
        assert (misspelt.returncode, "did you mean alice" in misspelt.stderr) == (2, True)
