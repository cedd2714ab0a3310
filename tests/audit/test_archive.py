"""The audit log across the store and the blob store."""

import asyncio
import itertools
import json
import random
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest

from reachbot._audit import index
from reachbot._audit.archive import moving
from reachbot._audit.archive.store import ARCHIVED_LOGS, ArchiveError, ArchivingStore, list_segments
from reachbot._audit.entries import AUDIT_LOG, Entry, Said, audit, keep_words
from reachbot._audit.requests import find_requests
from reachbot._audit.search import Query, search, words
from reachbot._audit.verifying import verify
from reachbot._blobs import open_blobs
from reachbot._blobs.protocol import BlobsDownError
from reachbot._store import open_store
from reachbot._store.protocol import Append, Commit, ConflictError, Put
from reachbot._turn.personal.erasing import erase
from reachbot._types.origin import personal_prefix
from tests.audit.helpers import KEYS, call, expire, leased, reach, seal, write
from tests.desk import config
from tests.harness import running_bot, until

DAY, YEAR = 86400, 365 * 86400
numbers = itertools.count()


@pytest.fixture
def log(acme, tmp_path):
    return ArchivingStore(acme, open_blobs(str(tmp_path / "blobs"), "acme"))


def files(tmp_path, log=""):
    return sorted(path for path in (tmp_path / "blobs/acme/audit" / log).rglob("*") if path.is_file())


async def converse(store, turns):
    commit = Commit()
    for number in itertools.islice(numbers, turns):
        who = {"user": f"u{number % 3}", "trace_id": f"t{number}"}
        audit(commit, call(arguments={"order": f"SO-{number % 7}"}, **who))
        audit(commit, Entry(kind="turn", status="resolved", **who))
        keep_words(commit, who["user"], who["trace_id"], Said(message=f"秘密 {number}", replies=("ok",)), ttl=YEAR)
    await store.commit(commit)
    await seal(store)


async def move(log, ahead=DAY):
    async with leased(log.recent) as lease:
        while await moving.move(log, lease, time.time() + ahead, YEAR):
            pass


async def sweep(log, ahead=DAY):
    async with leased(log) as lease:
        await moving.sweep(log, lease, time.time() + ahead, YEAR)


async def everything(store):
    report = await verify(store, KEYS)
    return await find_requests(store, "", ["u0", "u1", "u2"], limit=10_000), report.intact, report.ok


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
async def test_every_read_gives_what_it_gave_before_the_move(request, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(moving, "_FULL", 9000)
    monkeypatch.setattr("reachbot._audit.archive.segments._BLOCK_ENTRIES", 16)
    url = request.getfixturevalue("redis").url if kind == "redis" else "sqlite:///both.db"
    store, chance = await open_store(url, folder=tmp_path), random.Random(1)
    try:
        log, kept = ArchivingStore(store.tenant("acme"), open_blobs(str(tmp_path / "blobs"), "acme")), []
        for round_ in range(6):
            await log.commit(Commit(appends=[Append(AUDIT_LOG, "\ud83d\ude00 junk", ("a", "a"))]))
            await converse(log, 20)
            kept += await log.recent.read(AUDIT_LOG, after=len(kept))
            if round_ < 5:
                await move(log)
        assert 1 < len(await list_segments(log, AUDIT_LOG)) < 5
        assert len(await log.recent.read(AUDIT_LOG)) == 41
        for trimmed in (0, 100):
            await log.trim(AUDIT_LOG, through=trimmed)
            for _ in range(60):
                tags = chance.sample(["user:u0", "kind:turn", "status:ok", "a"], chance.randrange(3))
                after, before, limit = chance.randrange(-50, 200), chance.randrange(300), chance.choice([1, 30, 999])
                step = chance.choice([1, -1])
                read = await log.read(
                    AUDIT_LOG, tags=tags, after=after, before=before, limit=limit, newest_first=step < 0
                )
                wanted = [each for each in kept if max(after, trimmed) < each.seq < before and {*tags} <= {*each.tags}]
                assert [(each.seq, each.at, each.body, each.tags) for each in read] == [
                    (each.seq, each.at, each.body, each.tags) for each in wanted[::step][:limit]
                ]
            for at in {each.at + shift for each in kept[1:] for shift in (0, 1e-4)}:
                assert await log.seq_at(AUDIT_LOG, at) == max(trimmed, sum(each.at < at for each in kept))
            assert trimmed or (await verify(log, KEYS)).intact == len(kept)
    finally:
        await store.close()


async def test_only_what_is_old_and_sealed_moves_and_its_words_go_with_it(log, tmp_path):
    await converse(log, 40)
    await write(log, call())
    before = await everything(log)
    await move(log, ahead=60)
    assert (files(tmp_path), await moving.is_due(log, time.time() + 60)) == ([], False)
    await move(log)
    assert [each.seq for each in await log.recent.read(AUDIT_LOG)] == [81]
    assert [each.key.split("/")[2] for each in await log.list("person/")] == ["words-key"] * 3
    assert await everything(log) == before
    assert (await words(log, before[0][0].entries[0].entry)).message == before[0][0].messages[0]
    assert "秘密" not in repr(await log.read(AUDIT_LOG))


async def test_a_full_redis_can_still_move_its_log(redis, tmp_path):
    store = await open_store(redis.url, folder=tmp_path)
    try:
        log = ArchivingStore(store.tenant("acme"), open_blobs(str(tmp_path / "blobs"), "acme"))
        await converse(log, 5)
        before = await everything(log)
        redis.command("CONFIG", "SET", "maxmemory", 1)
        await move(log)
        assert (await log.recent.read(AUDIT_LOG), await everything(log)) == ([], before)
    finally:
        await store.close()


class Crash(Exception):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("applied", [False, True])
async def test_a_crash_at_any_write_of_a_move_loses_nothing(store, tmp_path, monkeypatch, applied):
    for last_write in itertools.count():
        log = ArchivingStore(store.tenant(f"t{last_write}"), open_blobs(str(tmp_path / "blobs"), f"t{last_write}"))
        await converse(log, 2)
        await move(log)
        await converse(log, 4)
        before, writes = await everything(log), itertools.count()

        def crashing(method, writes=writes, last_write=last_write):
            async def wrapped(*arguments, **options):
                crashes = next(writes) == last_write
                if applied or not crashes:
                    await method(*arguments, **options)
                if crashes:
                    raise Crash

            return wrapped

        with monkeypatch.context() as patch, suppress(Crash):
            for owner, name in ((log.recent, "commit"), (log.recent, "trim"), (log.blobs, "put")):
                patch.setattr(owner, name, crashing(getattr(owner, name)))
            await move(log)
            break
        assert await everything(log) == before
        await move(log)
        await sweep(log)
        assert await everything(ArchivingStore(log.recent, log.blobs)) == before
        assert not await log.recent.read(AUDIT_LOG)
        assert not [each for each in await log.list("person/") if "/said/" in each.key]
        blobs = {blob.key async for batch in log.blobs.list("audit") for blob in batch}
        assert blobs == {each.blob for name in ARCHIVED_LOGS for each in await list_segments(log, name)}
    assert last_write >= 10


@pytest.mark.parametrize("has_key", [False, True])
async def test_a_person_who_is_erased_during_a_move_stays_erased(log, monkeypatch, has_key):
    await converse(log, 3)
    if has_key:
        await move(log)
        await converse(log, 3)
    put = log.blobs.put

    async def erase_then_put(key, content):
        await log.commit(Commit(puts=[Put(each.key, None, None) for each in await log.list(personal_prefix("u0"))]))
        await put(key, content)

    monkeypatch.setattr(log.blobs, "put", erase_then_put)
    with pytest.raises(ConflictError):
        await move(log)
    await move(log)
    assert {(each.asked_by, bool(each.messages)) for each in (await everything(log))[0]} == {
        ("u0", False),
        ("u1", True),
        ("u2", True),
    }


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("name", ARCHIVED_LOGS)
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: flip(path, 20), lambda path: flip(path, -1), lambda path: path.write_text("x")]
)
async def test_a_missing_or_altered_segment_is_named_and_stops_neither_moves_nor_retention(log, tmp_path, name, damage):
    for _ in range(2):
        await converse(log, 40)
    await move(log)
    (path,) = files(tmp_path, name)
    damage(path)
    report = await verify(log, KEYS)
    assert (report.ok, report.damaged_blobs) == (False, [path.relative_to(tmp_path / "blobs/acme").as_posix()])
    with pytest.raises(ArchiveError, match="missing or altered"):
        await log.read(name)
    await converse(log, 1)
    await move(log)
    await expire(log.skipping_damage(), time.time() + 1)
    await sweep(log)
    assert files(tmp_path, AUDIT_LOG) == []


async def test_a_segment_that_is_removed_or_rewritten_with_its_record_breaks_the_seal(log, monkeypatch):
    await converse(log, 2)
    build = moving.segments.build

    def forged(name, entries, before):
        edited = [type(each)(each.seq, each.at, each.body.replace('"ok"', '"denied"'), each.tags) for each in entries]
        return build(name, edited, before)

    monkeypatch.setattr(moving.segments, "build", forged)
    await move(log)
    assert [(each.fault, each.first) for each in (await verify(log, KEYS)).findings] == [("changed", 1), ("changed", 3)]
    await log.commit(Commit(puts=[Put(each.key, None, None) for each in await list_segments(log, AUDIT_LOG)]))
    assert [(each.fault, each.first, each.last) for each in (await verify(log, KEYS)).findings] == [("removed", 1, 4)]


async def test_retention_hides_entries_at_once_and_removes_a_blob_with_its_last(log, tmp_path):
    await converse(log, 5)
    await asyncio.sleep(0.01)
    between = time.time()
    await converse(log, 5)
    await move(log)
    await expire(log, between)
    await sweep(log)
    requests, intact, ok = await everything(log)
    assert (len(requests), intact, ok, len(files(tmp_path, AUDIT_LOG))) == (5, 10, True, 1)
    await expire(log, time.time() + 1)
    await sweep(log)
    assert (await everything(log), files(tmp_path), await log.list("audit/segment/")) == (([], 0, True), [], [])


async def test_blobs_that_a_store_does_not_know_are_kept_until_they_expire(log, store, tmp_path):
    await converse(log, 2)
    await move(log)
    restored, before = ArchivingStore(store.tenant("empty"), log.blobs), files(tmp_path)
    await sweep(restored)
    assert files(tmp_path) == before != []
    await sweep(restored, ahead=YEAR + DAY)
    assert files(tmp_path) == []


@pytest.mark.slow
async def test_a_server_moves_its_log_and_chat_goes_on_while_the_blobs_are_down(tmp_path, desk, monkeypatch):
    monkeypatch.setattr("reachbot._runtime.audit_upkeep._LONGEST_REST", 0.1)
    async with running_bot(tmp_path, config(top="blobs: blobs")) as bot:
        store = bot.assistant.store

        async def is_moved():
            return not await store.recent.read(AUDIT_LOG)

        trace_id = (await bot.say("bob", "show ticket T-7"))["trace_id"]
        bot.clock.ahead = 3 * 3600
        await until(is_moved)
        bot.clock.ahead = 0
        assert "bob on api: show ticket T-7" in (await reach(tmp_path, "trace", trace_id))[1]

        async def down(*_):
            raise BlobsDownError("down")

        with monkeypatch.context() as patch:
            patch.setattr(store.blobs, "_run", down)
            assert (await bot.do("alice", "close ticket T-8")).text == "Ticket T-8 is closed."
            await write(store, *[call()] * index.BLOCK)
            bot.clock.ahead = 3 * 3600
            (newest,) = await search(store, Query(), limit=1)

            async def is_sealed():
                return json.loads((await store.get("audit/head")).value)["through"] >= newest.seq

            await until(is_sealed)
            with pytest.raises(ArchiveError, match="down"):
                await find_requests(store, "T-7")
            assert not await is_moved()
        await until(is_moved)

        await erase(bot.assistant, "bob", by="erin")
        found = [*await find_requests(store, "T-7"), *await find_requests(store, "T-8")]
        assert [each.messages for each in found] == [(), ("close ticket T-8",)]
        assert '"T-7"' in (await reach(tmp_path, "audit", "--format", "jsonl"))[1]
    shutil.rmtree(tmp_path / "blobs/acme/audit/audit")
    status, printed = await reach(tmp_path, "audit", "verify")
    assert (status, "missing or altered" in printed) == (1, True)
    (tmp_path / "reach.yaml").write_text(config())
    status, printed = await reach(tmp_path, "audit")
    assert (status, "names none in `blobs`" in printed) == (1, True)
