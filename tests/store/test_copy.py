import shutil
import time
from pathlib import Path

import pytest

from reachbot._store import copy_store
from reachbot._store.backend import ItemRow, MarkRow, RecordRow
from reachbot._store.protocol import Append, Commit, Put, UnusableStoreError
from tests.store.helpers import AWKWARD, claim, drain, put, send

KINDS = ["sqlite", "redis"]


async def rows_of(store, kind):
    return [row async for rows in store.dump() for row in rows if isinstance(row, kind)]


@pytest.mark.parametrize("to", KINDS)
async def test_a_copy_holds_everything(store, acme, connect, new_url, to):
    odd, due = store.tenant("a:\0*订"), time.time() + 3600
    for n in range(3):
        await send(acme, "a:b", str(n), dedupe=f"d:{n}")
    await claim(acme)
    await send(odd, "timer", due=due)
    await odd.commit(Commit(puts=[Put(key, key, None) for key in AWKWARD]))
    await put(acme, "pending", "refund", ttl=600)
    await acme.count("spend", 7, window=900)
    await acme.acquire("poller", lease=600)
    await acme.commit(Commit(appends=[Append("audit", str(n), (f"odd:{n % 2}", "\0")) for n in range(800)]))
    await acme.commit(Commit(appends=[Append("seals", "x")]))
    await acme.trim("audit", through=100)
    await acme.trim("seals", through=1)

    target = await connect(new_url(to))
    counts = await copy_store(store, target)

    assert counts == {"items": 4, "records": 17, "logs": 2, "log entries": 700, "dedupe keys": 3, "counters": 1}
    copied = target.tenant("acme")
    assert await target.tenant("a:\0*订").list("") == await odd.list("")
    assert await copied.get("pending") == await acme.get("pending")
    lives = {row.key: row.expires and row.expires - time.time() for row in await rows_of(target, RecordRow | MarkRow)}
    assert (lives["a"], 500 < lives["pending"] < 610, 800 < lives["spend"] < 910) == (None, True, True)
    assert [row.due for row in await rows_of(target, ItemRow) if row.key == "timer"] == [due]
    for tags in ([], ["odd:1", "\0"]):
        assert await copied.read("audit", tags=tags, limit=999) == await acme.read("audit", tags=tags, limit=999)
    assert await copied.seq_at("audit", due) == 800
    await copied.commit(Commit(appends=[Append("seals", "y")]))
    assert [entry.seq for entry in await copied.read("seals")] == [2]
    assert await copied.count("spend", 1, window=900) == 8
    assert await copied.acquire("poller", lease=600)
    [interrupted] = await claim(copied)
    assert interrupted.attempt == 2
    await copied.release(interrupted)
    await send(copied, "a:b", "redelivered", dedupe="d:1")
    assert await drain(copied) == [("a:b", "0"), ("a:b", "1"), ("a:b", "2")]


async def test_a_target_that_holds_data_is_refused(store, acme, connect, new_url):
    source = await connect(new_url("sqlite"))
    await put(source.tenant("acme"), "k", "new")
    await put(acme, "k", "old")
    with pytest.raises(UnusableStoreError, match="already holds data"):
        await copy_store(source, store)
    assert (await acme.get("k")).value == "old"


async def test_a_source_that_does_not_exist_is_not_made(connect, url):
    for _ in range(2):
        with pytest.raises(UnusableStoreError, match="no store"):
            await connect(url, create=False)


async def test_a_live_sqlite_file_is_copied_as_of_one_moment(connect, new_url, monkeypatch):
    source, target = await connect(new_url("sqlite")), await connect(new_url("sqlite"))
    load = target.load

    async def write(count):
        puts = [Put(f"{time.time()}/{n}", "", None) for n in range(count)]
        await source.tenant("acme").commit(Commit(puts=puts, appends=[Append("log", "")] * count))

    async def write_then_load(rows):
        await write(1)
        await load(rows)

    await write(600)
    monkeypatch.setattr(target, "load", write_then_load)
    counts = await copy_store(source, target)
    assert counts["records"] == counts["log entries"] == 600 < len(await source.tenant("acme").list(""))


async def test_a_file_in_format_1_opens_and_moves(store, acme, connect, tmp_path):
    shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path / "old.db")
    await copy_store(await connect("sqlite:///old.db"), store)
    await send(acme, "chat", "redelivered", dedupe="event-1")
    assert await drain(acme) == [("chat", "first"), ("chat", "第二")]
    assert (await acme.get("note")).value == "kept"
    assert await acme.count("spend", 0, window=1) == 7
    assert [(entry.seq, entry.body) for entry in await acme.read("audit", tags=["user:alice"])] == [(2, "two")]
