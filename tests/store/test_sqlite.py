import asyncio
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from reachbot._store.protocol import Append, Commit, Finish, Put, StoreDownError, UnusableStoreError
from reachbot._store.sqlite import changes
from tests.store.helpers import claim, eventually, is_gone, is_up, put, send

URL = "sqlite:///reach.db"
WRITE_AND_CRASH = """
import asyncio, os, pathlib, sys
from reachbot._store import open_store
from reachbot._store.protocol import Commit, Enqueue

async def main():
    store = await open_store("sqlite:///reach.db", folder=pathlib.Path())
    await store.tenant("acme").commit(Commit(enqueues=[Enqueue("q", "k", str("redis" in sys.modules))]))
    os._exit(0)

asyncio.run(main())
"""


def outside(path):
    return closing(sqlite3.connect(path, isolation_level=None))


async def test_the_files_are_private(connect, tmp_path):
    await put((await connect("sqlite:///new folder/a?b#.db")).tenant("acme"), "k", "v")
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "new folder").iterdir()}
    assert modes == {"a?b#.db": 0o600, "a?b#.db-wal": 0o600, "a?b#.db-shm": 0o600}


async def test_a_commit_is_synced_even_after_work_that_is_not(connect, monkeypatch):
    acme, levels = (await connect(URL)).tenant("acme"), []
    monkeypatch.setattr(changes, "commit", lambda db, *_: levels.append(db.value("PRAGMA synchronous")) or [])
    for _ in range(2):
        await acme.count("c", 1, window=1)
        await acme.commit(Commit())
    assert levels == [2, 2]


async def test_a_commit_outlives_its_process_which_never_imported_redis(connect, tmp_path):
    waiting = asyncio.create_task(claim((await connect(URL)).tenant("acme")))
    await asyncio.to_thread(subprocess.run, [sys.executable, "-c", WRITE_AND_CRASH], cwd=tmp_path, check=True)
    assert [one.payload for one in await waiting] == ["False"]


async def test_several_can_create_the_file_at_once(connect):
    stores = await asyncio.gather(*(connect(URL) for _ in range(4)))
    assert [await store.tenant("acme").count("c", 1, window=600) for store in stores] == [1, 2, 3, 4]


@pytest.mark.parametrize("url", ["reach.db", "sqlite://reach.db", "sqlite:///", "sqlite:///:memory:", "sqlite:///."])
async def test_a_url_that_names_no_file_is_refused(connect, url):
    with pytest.raises(UnusableStoreError):
        await connect(url)


@pytest.mark.parametrize("reason", ["not a database", "another program", "format 99"])
async def test_a_file_that_is_not_ours_to_read_is_refused_untouched(connect, tmp_path, reason):
    path = tmp_path / "reach.db"
    if reason == "not a database":
        path.write_text("store: sqlite:///reach.db\n")
    else:
        if reason == "format 99":
            await (await connect(URL)).close()
        with outside(path) as db:
            db.executescript("CREATE TABLE orders (id); PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(UnusableStoreError, match=reason):
        await connect(URL)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


async def test_a_locked_file_is_down_but_readable_and_recovers(connect, tmp_path, monkeypatch):
    monkeypatch.setattr("reachbot._store.sqlite.file.LOCK_WAIT", 0.05)
    store = await connect(URL)
    acme = store.tenant("acme")
    await send(acme, "a")
    with outside(tmp_path / "reach.db") as db:
        db.execute("BEGIN IMMEDIATE")
        for attempt in (store.ping(), put(acme, "k", "v"), claim(acme)):
            with pytest.raises(StoreDownError, match="locked"):
                await attempt
        assert await acme.get("k") is None
    assert [one.attempt for one in await claim(acme)] == [1]


async def test_a_file_that_cannot_grow_is_down_and_recovers(connect):
    store = await connect(URL)
    acme, commit = store.tenant("acme"), Commit(puts=[Put("k", "v" * 9_000_000, None)], appends=[Append("log", "x")])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8_000_000, limits[1]))
    try:
        with pytest.raises(StoreDownError):
            await acme.commit(commit)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await eventually(lambda: is_up(store))
    await acme.commit(commit)
    assert len(await acme.read("log")) == 1


async def test_one_callers_mistake_fails_no_other(connect):
    acme = (await connect(URL)).tenant("acme")
    amounts = [1] * 20 + [2**70] + [1] * 20
    answers = await asyncio.gather(*(acme.count("c", n, window=600) for n in amounts), return_exceptions=True)
    assert isinstance(answers.pop(20), OverflowError)
    assert answers == list(range(1, 41))


async def test_news_that_was_trimmed_unheard_wakes_everyone(connect, tmp_path):
    async with (await connect(URL)).tenant("acme").watch("topic") as changed:
        with outside(tmp_path / "reach.db") as db:
            db.execute("INSERT INTO news VALUES (5000, 0, 'globex', 'another', NULL)")
        assert await asyncio.wait_for(changed.wait(), 30)


async def test_nothing_is_left_of_what_expired_finished_or_was_trimmed(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "COMMIT_MEMORY", 0.001)
    monkeypatch.setattr(changes, "NEWS_KEPT", 1)
    store = await connect(URL)
    acme = store.tenant("acme")
    await send(acme, "a", dedupe="d", dedupe_ttl=0.001)
    await acme.count("c", 1, window=0.001)
    puts = [Put(str(n), "v", 0.01) for n in range(1200)]
    await acme.commit(Commit((await claim(acme))[0], Finish(), puts, [Append("log", "x", ("t",))], signals=["a", "b"]))
    await acme.trim("log", through=1)
    await eventually(lambda: is_gone(acme, "0"))
    await store.sweep()
    with outside(tmp_path / "reach.db") as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        sizes = {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables}
    assert {name: size for name, size in sizes.items() if size} == {"logs": 1, "news": 1}
