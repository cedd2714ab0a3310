import asyncio
import time

import pytest

from reachbot._audit.chain import SEALS_LOG, Floor, Head, Seal
from reachbot._audit.entries import AUDIT_LOG
from reachbot._audit.keys import NoKeyError, load_keys
from reachbot._audit.verifying import verify
from reachbot._config.schema import Audit
from reachbot._store import copy_store, open_store
from reachbot._store.protocol import Commit, Put
from tests.audit.helpers import KEYS, call, expire, faults, keys, seal, sql, write, write_sealed

CUT_THE_LAST_SEAL = """
    DELETE FROM entries WHERE (AUDIT AND seq > 8) OR (SEALS AND seq = 3);
    UPDATE logs SET last = 8 WHERE AUDIT; UPDATE logs SET last = 2 WHERE SEALS;
"""


@pytest.fixture
async def log(acme):
    """Entries 1 to 12, under three seals."""
    for _ in range(3):
        await write_sealed(acme, 4)
    return acme


async def put(store, key, part):
    await store.commit(Commit(puts=[Put(key, part.model_dump_json(), None)]))


async def time_of(store, seq):
    return (await store.read(AUDIT_LOG, after=seq - 1, limit=1))[0].at


async def test_an_untouched_log_verifies_and_counts_what_is_not_sealed_yet(log):
    await write_sealed(log, 1100)
    await write(log, call(), call())
    report = await verify(log, KEYS)
    assert (report.findings, report.intact, report.unsealed) == ([], 1112, 2)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("UPDATE entries SET body = replace(body, 'ok', 'denied') WHERE AUDIT AND seq = 6", [("changed", 6, 6)]),
        ("UPDATE entries SET at = at - 0.001 WHERE AUDIT AND seq = 1", [("changed", 1, 1)]),
        ("UPDATE entries SET tags = (SELECT tags FROM entries WHERE AUDIT AND seq = 1) WHERE AUDIT AND seq = 12",
         [("changed", 12, 12)]),
        ("UPDATE entries SET seq = -seq WHERE AUDIT AND seq IN (5, 7); UPDATE entries SET seq = 12 + seq WHERE seq < 0",
         [("changed", 5, 5), ("changed", 7, 7)]),
        ("DELETE FROM entries WHERE AUDIT AND seq = 6", [("removed", 6, 6)]),
        ("DELETE FROM entries WHERE AUDIT AND seq > 7; UPDATE logs SET last = 7 WHERE AUDIT", [("removed", 8, 12)]),
        ("DELETE FROM entries WHERE AUDIT AND seq < 3; UPDATE logs SET trimmed = 2 WHERE AUDIT", [("removed", 1, 2)]),
        ("DELETE FROM entries WHERE (AUDIT AND seq < 5) OR (SEALS AND seq = 1)", [("gap", 1, 4)]),
        ("DELETE FROM entries WHERE SEALS AND seq = 2", [("gap", 5, 8)]),
        ("UPDATE entries SET body = replace(body, '\"first\":5', '\"first\":6') WHERE SEALS", [("gap", 5, 8)]),
        ("UPDATE entries SET body = 'junk' WHERE SEALS AND seq = 3", [("cut", 9, 12)]),
        ("DELETE FROM entries", [("cut", 1, 12)]),
        (CUT_THE_LAST_SEAL, [("cut", 9, 12)]),
        (CUT_THE_LAST_SEAL + "DELETE FROM records WHERE HEAD", [("cut", 9, 9)]),
    ],
)  # fmt: skip
async def test_a_change_is_found_and_named_and_sealing_on_does_not_hide_it(log, tmp_path, script, expected):
    sql(tmp_path, script)
    assert await faults(log) == expected
    await write_sealed(log, 6)
    assert await faults(log)


async def test_the_head_cannot_be_moved_back_with_what_the_store_holds(log, tmp_path):
    seals = [Seal.parse(each.body) for each in await log.read(SEALS_LOG)]
    sql(tmp_path, CUT_THE_LAST_SEAL)
    for link in (seals[1].signature, seals[2].previous):
        await put(log, Head.RECORD, Head(through=8, link=link))
        assert await faults(log) == [("cut", 9, 9)]
    await write_sealed(log, 2)
    assert await faults(log) == [("cut", 9, 9)]


async def test_an_edit_is_not_sealed_over_by_removing_the_seals(log, tmp_path):
    sql(tmp_path, "UPDATE entries SET body = '{}' WHERE AUDIT AND seq = 6; DELETE FROM entries WHERE SEALS")
    sql(tmp_path, "DELETE FROM records WHERE HEAD")
    await seal(log)
    assert await faults(log) == [("resealed", 1, 12)]


async def test_an_entry_removed_before_it_was_sealed_leaves_a_gap(log, tmp_path):
    await write(log, call(), call(), call())
    sql(tmp_path, "DELETE FROM entries WHERE AUDIT AND seq = 14")
    assert await faults(log) == [("removed", 14, 14)]
    await seal(log)
    assert await faults(log) == [("gap", 14, 14)]


async def test_only_a_checkpoint_shows_that_the_store_was_put_back(log, tmp_path):
    earlier, head = (await verify(log, KEYS)).checkpoint, Head.parse((await log.get(Head.RECORD)).value)
    await write_sealed(log, 3)
    later = (await verify(log, KEYS)).checkpoint
    assert await faults(log, checkpoint=earlier) == await faults(log, checkpoint=later) == []

    sql(tmp_path, "DELETE FROM entries WHERE (AUDIT AND seq > 12) OR (SEALS AND seq = 4)")
    await put(log, Head.RECORD, head)
    assert await faults(log) == []
    assert await faults(log, checkpoint=later) == [("checkpoint", 15, 15)]


async def test_retention_trims_entries_and_seals_and_the_rest_still_verifies(log, tmp_path):
    await write(log, call())
    await write(log, call(), call())
    await seal(log)
    checkpoint = (await verify(log, KEYS)).checkpoint
    await expire(log, await time_of(log, 14))
    report = await verify(log, KEYS)
    assert (report.findings, report.expired, report.intact) == ([], 13, 2)
    assert [each.seq for each in await log.read(AUDIT_LOG)] == [14, 15]
    assert len(await log.read(SEALS_LOG)) == 1

    sql(tmp_path, "DELETE FROM entries WHERE AUDIT AND seq = 14")
    assert await faults(log) == [("removed", 14, 14)]
    await write_sealed(log, 1)
    await expire(log, time.time() + 1)
    assert await log.read(AUDIT_LOG) == []
    assert await faults(log, checkpoint=checkpoint) == []
    await write_sealed(log, 1)
    assert await faults(log) == []


async def test_retention_cannot_be_forged_or_tricked_by_backdating(log, tmp_path):
    cutoff = await time_of(log, 5)
    sql(tmp_path, "UPDATE entries SET at = 1 WHERE AUDIT AND seq <= 8 AND seq > 4")
    await expire(log, cutoff)
    assert await faults(log) == [("changed", 5, 8)]

    floor = Floor.parse((await log.get(Floor.RECORD)).value)
    await put(log, Floor.RECORD, floor.model_copy(update={"through": 8}))
    sql(tmp_path, "DELETE FROM entries WHERE (AUDIT AND seq <= 8) OR (SEALS AND seq <= 2)")
    assert await faults(log) == [("gap", 1, 8)]


async def test_verifying_beside_sealing_and_trimming_finds_nothing(acme):
    async def work():
        for _ in range(25):
            cutoff = time.time()
            await write_sealed(acme, 3)
            await expire(acme, cutoff)

    working, found = asyncio.create_task(work()), []
    while not working.done():
        found += await faults(acme)
    await working
    assert found == []


async def test_a_wrong_key_is_reported_as_such(log):
    await expire(log, await time_of(log, 5))
    assert await faults(log, keys("another key")) == [("wrong_key", 1, 12)]
    assert await faults(log, keys("the key", tenant="globex")) == [("wrong_key", 1, 12)]


async def test_a_new_key_goes_on_from_the_old_one(log):
    both = keys("a new key", "the key")
    await write_sealed(log, 2, both)
    assert await faults(log, both) == []
    assert await faults(log, keys("a new key")) == [("wrong_key", 1, 12)]


async def test_the_seal_holds_through_copies_to_redis_and_back(log, store, redis, tmp_path):
    await expire(log, await time_of(log, 5))
    there, back = [await open_store(url, folder=tmp_path) for url in (redis.url, "sqlite:///back.db")]
    try:
        await copy_store(store, there)
        await write_sealed(there.tenant("acme"), 600)
        await copy_store(there, back)
        for each in (there, back):
            report = await verify(each.tenant("acme"), KEYS)
            assert (report.findings, report.intact) == ([], 608)
        assert redis.command("XDEL", "reach:_acme:entries:_audit", "20-0")
        assert await faults(there.tenant("acme")) == [("removed", 20, 20)]
    finally:
        await there.close()
        await back.close()


async def test_processes_that_start_together_make_one_private_key_file(tmp_path):
    settings = Audit(key_file=tmp_path / "reach.key")
    made = await asyncio.gather(*(asyncio.to_thread(load_keys, settings, "acme", create=True) for _ in range(8)))
    assert len({tuple(each) for each in made}) == 1
    assert [(file.name, file.stat().st_mode & 0o777) for file in tmp_path.iterdir()] == [("reach.key", 0o600)]

    as_setting = Audit(key=settings.key_file.read_text().strip())
    assert load_keys(as_setting, "acme", create=False).keys() == made[0].keys()
    settings.key_file.write_text("")
    with pytest.raises(NoKeyError, match="damaged"):
        load_keys(settings, "acme", create=True)
