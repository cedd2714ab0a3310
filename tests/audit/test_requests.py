import asyncio
import gzip
import json
import random
import time
from pathlib import Path

import pytest

from reachbot._audit import index
from reachbot._audit.entries import AUDIT_LOG, Entry, masked_arguments
from reachbot._audit.requests import find_requests
from reachbot._audit.search import Query
from reachbot._audit.verifying import verify
from reachbot._store import open_store
from reachbot._turn.personal.erasing import erase
from tests.audit.helpers import call, expire, faults, leased, reach, seal, write
from tests.desk import config
from tests.harness import running_bot, until

ID = "7KQ2MX" + "A" * 16


async def indexed(store, **options):
    async with leased(store) as lease:
        return await index.extend(store, lease, **options)


async def traces(store, text, people=(), **options):
    return [each.trace_id for each in await find_requests(store, text, people, **options)]


@pytest.mark.parametrize("with_index", [False, True])
async def test_what_finds_a_call_and_what_does_not(acme, with_index):
    arguments = {"order": "SO-2025-00004", "lines": [{"sku": 88123}], "note": "见INV/77，找a@b.co", "who": "王 芳"}
    hidden = masked_arguments({"pin": "PIN-4711", "api_key": "k-99", **arguments}, ["pin"])
    await write(acme, call(status="pending", arguments=hidden, trace_id="ab12", call_id=f"{ID}.0007", user="bob"))
    await write(acme, *[call(arguments={"order": "SO-2025-000041"}, trace_id="other")] * 70)
    if with_index:
        await indexed(acme)
        assert await index.indexed_through(acme) == 64
    typed = ["SO-2025-00004", " `so-2025-00004`。", "ＳＯ－２０２５－００００４", "SO‑2025‑00004", "#88123", "inv/77"]
    for text in (*typed, "A@b.co", "王 芳", "7kq2mx", ID, f"{ID}.0001", "AB12"):
        assert await traces(acme, text) == ["ab12"], text
    for text in ("PIN-4711", "k-99", "***", "SO-2025", "order", "", " ", "\ud83d"):
        assert await traces(acme, text) == [], text
    assert await traces(acme, "Bob Li", ["bob", "nobody"]) == ["ab12"]


@pytest.mark.parametrize("most", [0, 512, 10_000])
async def test_pages_hold_each_request_once_however_far_the_index_has_got(acme, most):
    chance = random.Random(1)
    made = [(f"t{number // 9 + chance.randrange(12)}", chance.randrange(20)) for number in range(700)]
    await write(acme, *(call(trace_id=trace, arguments={"id": key}, user=f"u{key}") for trace, key in made))
    await indexed(acme, most=most)
    found, before = [], None
    while page := await find_requests(acme, "3", ["u4"], before=before, limit=7):
        found, before = found + page, page[-1].position
    assert [each.trace_id for each in found] == [*dict.fromkeys(trace for trace, key in made[::-1] if key in (3, 4))]
    for each in found:
        assert [one.seq for one in each.entries] == [
            n for n, (trace, _) in enumerate(made, 1) if trace == each.trace_id
        ]


async def test_filters_narrow_a_search_and_retention_trims_its_index(acme):
    await write(acme, *[call(trace_id="old", arguments={"id": 1})] * 130)
    await asyncio.sleep(0.01)
    between = time.time()
    await write(acme, call(trace_id="new", arguments={"id": 1}), Entry(kind="turn", status="failed", trace_id="new"))
    await write(acme, *[call()] * 70)
    await seal(acme)
    await indexed(acme)
    assert await traces(acme, "1", query=Query(until=between)) == ["old"]
    assert await traces(acme, "1", query=Query(since=between)) == ["new"]
    assert await traces(acme, "1", query=Query(status="failed")) == ["new"]
    await expire(acme, between)
    assert [each.seq for each in await acme.read(index.INDEX_LOG)] == [3]
    assert (await traces(acme, "1"), await faults(acme)) == (["new"], [])


async def test_entries_of_the_first_release_are_found_and_stay_as_they_were(tmp_path):
    fixture = Path(__file__).parents[1] / "compatibility" / "format-1.sqlite.gz"
    (tmp_path / "old.db").write_bytes(gzip.decompress(fixture.read_bytes()))
    store = await open_store("sqlite:///old.db", folder=tmp_path)
    try:
        acme = store.tenant("acme")
        await write(acme, *[call()] * index.BLOCK)
        before, unindexed = await verify(acme, {}), await find_requests(acme, "pk-2")
        entries = await acme.read(AUDIT_LOG, limit=1000)
        await indexed(acme)
        assert [(each.asked_by, "PK-2" in each.messages[-1]) for each in unindexed] == [("alice", True)]
        assert await index.indexed_through(acme) > unindexed[0].position
        assert await find_requests(acme, "pk-2") == unindexed
        assert (await verify(acme, {}), await acme.read(AUDIT_LOG, limit=1000)) == (before, entries)
    finally:
        await store.close()


@pytest.mark.slow
async def test_a_request_is_told_whole_and_its_words_can_be_erased(tmp_path, desk):
    async def audit(*arguments):
        status, printed = await reach(tmp_path, "audit", *arguments)
        assert status == 0, printed
        return printed

    text = config("{tools: [tickets.close], approvers: {roles: [admin]}}")
    async with running_bot(tmp_path, text.replace("type: api,", "type: api, approvals: true,")) as bot:
        store = bot.assistant.store
        await bot.say("alice", "close ticket")
        await bot.do("alice", "T-7")
        approval = (await bot.heard("erin", "Approval needed"))["confirmation"]["id"]
        await bot.decide("erin", approval, "cancel", reason="Still jammed")
        await write(store, *[call()] * index.BLOCK)
        await until(lambda: index.indexed_through(store))

        printed = await audit("--about", "t-7")
        assert [line.split(maxsplit=1) for line in printed.strip().splitlines()[1:]] == [
            ["wrote", "close ticket"],
            ["wrote", "T-7"],
            ["confirmed", "by alice"],
            ["asked", "erin"],
            ["rejected", "by erin: Still jammed"],
            ["call", 'tickets.close {"ticket_id": "T-7"} aborted REJECTED_BECAUSE'],
        ]
        assert await audit("--about", approval[:6]) == printed
        newest, _ = json.loads(await audit("--about", "alice chen", "--json"))
        exported = await audit("--about", "T-7", "--format", "jsonl")
        assert [json.loads(line) for line in exported.splitlines()] == newest["entries"][::-1]

        await erase(bot.assistant, "erin", by="erin")
        (request,) = await find_requests(store, "T-7")
        assert (request.decisions[-1].reason, request.messages[-1]) == (None, "T-7")
