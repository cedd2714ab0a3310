"""What both stores promise."""

import asyncio
import time

import pytest

from reachbot._store.protocol import (
    ABSENT,
    Append,
    Commit,
    ConflictError,
    Enqueue,
    Finish,
    LeaseLostError,
    Postpone,
    Put,
    StoreDownError,
)
from tests.store.helpers import AWKWARD, claim, drain, eventually, is_gone, put, send, until_idle


async def test_a_mailbox_is_in_order_and_a_busy_one_goes_to_the_back(acme):
    for key, payload in ["a1", "a2", "a3", "b1", "c1"]:
        await send(acme, key, payload)
    order = []
    for _ in range(5):
        [one] = await claim(acme, limit=1)
        order.append(one.key + one.payload)
        await acme.commit(Commit(one, Finish()))
    assert order == ["a1", "b1", "c1", "a2", "a3"]
    assert await acme.backlog("q") == 0


async def test_a_head_that_is_not_due_holds_its_mailbox_until_it_is(acme):
    due = time.time() + 0.2
    await send(acme, "far", due=time.time() + 3600)
    await send(acme, "far", "behind")
    await send(acme, "soon", due=due)
    assert [one.key for one in await claim(acme)] == ["soon"]
    assert time.time() >= due
    assert await acme.backlog("q") == 3


async def test_an_abandoned_claim_passes_on_and_its_holder_is_fenced_out(acme, connect, url):
    other = (await connect(url)).tenant("acme")
    await send(acme, "a")
    [first] = await claim(acme, lease=0.1)
    [second] = await claim(other)
    assert (first.attempt, second.attempt) == (1, 2)
    with pytest.raises(LeaseLostError):
        await acme.commit(Commit(first, Finish(), [Put("k", "v", None)]))
    await acme.release(first)
    assert await acme.renew([first, second], lease=600) == [False, True]
    assert await acme.get("k") is None


async def test_an_expired_lease_is_lost_even_if_nobody_took_it(acme):
    await send(acme, "a")
    held = [*await claim(acme, lease=0.02), await acme.acquire("poller", lease=0.02)]
    await put(acme, "clock", "", ttl=0.05)
    await eventually(lambda: is_gone(acme, "clock"))
    assert await acme.renew(held, lease=600) == [False, False]
    for one in held:
        with pytest.raises(LeaseLostError):
            await acme.commit(Commit(one))
    assert await acme.acquire("poller", lease=600)


async def test_renewing_outlasts_the_first_lease(acme):
    async def renewed():
        await send(acme, "a")
        held = [(await claim(acme, lease=0.3))[0], await acme.acquire(str(time.time()), lease=0.3)]
        return await acme.renew(held, lease=600) == [True, True] and held

    held = await eventually(renewed)
    await put(acme, "clock", "", ttl=0.35)
    await eventually(lambda: is_gone(acme, "clock"))
    assert await acme.renew(held, lease=600) == [True, True]


async def test_a_lease_has_one_holder_until_released(acme):
    [lease] = filter(None, await asyncio.gather(*(acme.acquire("poller", lease=600) for _ in range(10))))
    await acme.commit(Commit(lease, puts=[Put("offset", "7", None)]))
    await acme.release(lease)
    successor = await acme.acquire("poller", lease=600)
    await acme.release(lease)
    assert await acme.renew([lease, successor], lease=600) == [False, True]


async def test_postponing_starts_the_attempts_again_and_releasing_counts_none(acme):
    await send(acme, "a", "old")
    await claim(acme, lease=0.01)
    await acme.release((await claim(acme))[0])
    [again] = await claim(acme)
    await acme.commit(Commit(again, Postpone("new", time.time() + 0.05)))
    [last] = await claim(acme)
    assert (again.attempt, last.attempt, last.payload) == (2, 1, "new")


@pytest.mark.parametrize("steps", range(1, 6))
async def test_a_cancelled_claim_keeps_nothing(acme, steps):
    await send(acme, "a")
    claiming = asyncio.create_task(acme.claim("q", limit=1, lease=600))
    for _ in range(steps):
        await asyncio.sleep(0)
    [one] = await claim(acme) if claiming.cancel() else claiming.result()
    assert one.attempt == 1


@pytest.mark.parametrize("cancelled", ["claimer", "sender"])
async def test_work_for_an_idle_claimer_outlives_either_side_being_cancelled(acme, cancelled):
    await send(acme, "first")
    await acme.commit(Commit((await claim(acme))[0], Finish()))
    claimer = asyncio.create_task(acme.claim("q", limit=1, lease=600))
    await until_idle(acme)
    sender = asyncio.create_task(send(acme, "a"))
    await asyncio.sleep(0)
    assert {"claimer": claimer, "sender": sender}[cancelled].cancel()
    [one] = await (claim(acme) if cancelled == "claimer" else asyncio.wait_for(claimer, 30))
    assert (one.key, one.attempt) == ("a", 1)


async def test_claimers_and_watchers_are_woken_by_another_process(acme, connect, url):
    other = (await connect(url)).tenant("acme")
    await send(acme, "first")
    await acme.commit(Commit((await claim(acme))[0], Finish()))
    waiting = asyncio.create_task(claim(acme))
    async with acme.watch("a:\0*") as changed, acme.watch("another") as unchanged:
        await other.commit(Commit(enqueues=[Enqueue("q", "k", "p")], signals=["a:\0*"]))
        await asyncio.wait_for(changed.wait(), 30)
        assert not unchanged.is_set()
    assert [one.key for one in await waiting] == ["k"]


@pytest.mark.parametrize("critical", [False, True])
async def test_what_a_process_claims_with_its_own_commit_passes_on_if_it_dies(acme, connect, url, critical):
    other = (await connect(url)).tenant("acme")
    own, others = asyncio.create_task(claim(acme, lease=0.4)), asyncio.create_task(claim(other))
    await asyncio.gather(until_idle(acme), until_idle(other))
    await acme.commit(Commit(enqueues=[Enqueue("q", "k", "p")], critical=critical))
    [first], [second] = await own, await others
    assert (first.attempt, second.attempt) == (1, 2)
    assert first.fresh_until < time.monotonic() < second.fresh_until


async def test_what_an_idle_claimer_has_no_room_for_goes_to_another_process(acme, connect, url):
    other = (await connect(url)).tenant("acme")
    own, others = asyncio.create_task(claim(acme, limit=1)), asyncio.create_task(claim(other))
    await asyncio.gather(until_idle(acme), until_idle(other))
    await acme.commit(Commit(enqueues=[Enqueue("q", "a", "p"), Enqueue("q", "b", "p")]))
    assert sorted(one.key for one in (*await own, *await others)) == ["a", "b"]


async def test_a_refused_commit_can_be_sent_again_once_it_fits(acme):
    await put(acme, "k", "old")
    commit = Commit(puts=[Put("k", "new", None, ABSENT)])
    with pytest.raises(ConflictError):
        await acme.commit(commit)
    await put(acme, "k", None)
    await acme.commit(commit)
    assert (await acme.get("k")).value == "new"


async def test_competing_processes_do_each_item_once_and_in_order(acme, connect, url):
    async def work(tenant):
        while True:
            claims = await tenant.claim("q", limit=3, lease=600)
            await asyncio.gather(*(tenant.commit(Commit(c, Finish(), [], [Append(c.key, c.payload)])) for c in claims))

    async def done():
        return not await acme.backlog("q")

    workers = [asyncio.create_task(work((await connect(url)).tenant("acme"))) for _ in range(3)]
    for n in range(10):
        await asyncio.gather(*(send(acme, key, str(n)) for key in "abcdefgh"))
    await eventually(done)
    assert all(worker.cancel() for worker in workers)
    for key in "abcdefgh":
        assert [entry.body for entry in await acme.read(key)] == [str(n) for n in range(10)]


async def test_a_repeated_commit_succeeds_and_changes_nothing(acme):
    await send(acme, "a")
    [one] = await claim(acme)
    commit = Commit(one, Finish(), [Put("k", "v", None, ABSENT)], [Append("log", "x")], [Enqueue("q", "b", "p")])
    await acme.commit(commit)
    record = await acme.get("k")
    await acme.commit(commit)
    assert (await acme.get("k"), len(await acme.read("log")), await drain(acme)) == (record, 1, [("b", "p")])


async def test_a_conflict_applies_nothing_and_keeps_the_claim(acme):
    await send(acme, "a")
    [one] = await claim(acme)
    puts = [Put("fine", "v", None), Put("k", "v", None, version=5)]
    with pytest.raises(ConflictError):
        await acme.commit(Commit(one, Finish(), puts, [Append("log", "x")], [Enqueue("q", "b", "p", dedupe="d")]))
    assert (await acme.get("fine"), await acme.read("log")) == (None, [])
    await acme.commit(Commit(one, Finish(), enqueues=[Enqueue("q", "b", "p", dedupe="d")]))
    assert await drain(acme) == [("b", "p")]


async def test_a_stale_version_fails_after_delete_and_create(acme):
    await put(acme, "k", "first")
    stale = await acme.get("k")
    await put(acme, "k", None)
    await put(acme, "k", "second", version=ABSENT)
    with pytest.raises(ConflictError):
        await put(acme, "k", "third", version=stale.version)


async def test_the_last_put_of_a_key_stands(acme):
    await acme.commit(Commit(puts=[Put("k", "first", 0.001, ABSENT), Put("k", "last", None)]))
    await put(acme, "clock", "", ttl=0.01)
    await eventually(lambda: is_gone(acme, "clock"))
    assert [record.value for record in await acme.list("")] == ["last"]


async def test_records_dedupe_keys_and_counters_expire(acme):
    await send(acme, "a", "1", dedupe="d", dedupe_ttl=0.02)
    await acme.count("c", 5, window=0.02)
    await acme.commit(Commit(puts=[Put(f"k{n}", "v", 0.05) for n in range(600)] + [Put("kz", "v", 600)]))
    await eventually(lambda: is_gone(acme, "k599"))
    assert [record.key for record in await acme.list("k", limit=1)] == ["kz"]
    await put(acme, "k0", "again", version=ABSENT)
    await send(acme, "a", "2", dedupe="d")
    await send(acme, "a", "3", dedupe="d")
    assert await drain(acme) == [("a", "1"), ("a", "2")]
    assert [await acme.count("c", amount, window=600) for amount in (0, 2, -1, 0)] == [0, 2, 1, 1]


async def test_a_thousand_callers_at_once_are_all_served(acme):
    totals = await asyncio.gather(*(acme.count("c", 1, window=600) for _ in range(1000)))
    assert sorted(totals) == list(range(1, 1001))


async def test_any_text_names_a_thing_of_its_own(store):
    """Tenants and names are paired both ways round, so that a key built by joining them would collide."""
    pairs = [(tenant, name) for tenant in AWKWARD for name in AWKWARD] + [("a", "b:a"), ("a:b", "b")]

    async def write(tenant, name):
        mine, value = store.tenant(tenant), repr((tenant, name)) + name
        await mine.commit(
            Commit(
                None,
                None,
                [Put(name, value, None)],
                [Append(name, value, (name,))],
                [Enqueue(name, name, value, 0, name)],
            )
        )

    async def check(tenant, name):
        mine, value = store.tenant(tenant), repr((tenant, name)) + name
        [one] = await mine.claim(name, limit=9, lease=600)
        [entry] = await mine.read(name, tags=[name])
        assert (one.key, one.payload, entry.body, entry.tags) == (name, value, value, (name,))
        assert (await mine.get(name)).value == value
        assert await mine.count(name, 1, window=600) == 1
        assert await mine.acquire(name, lease=600)
        await mine.commit(Commit(one, Finish()))

    await asyncio.gather(*(write(*pair) for pair in pairs))
    await asyncio.gather(*(check(*pair) for pair in pairs))
    assert [record.key for record in await store.tenant("A").list("")] == sorted(AWKWARD)


async def test_a_claim_is_no_fence_in_another_tenant(store, acme):
    await send(acme, "a")
    await send(store.tenant("globex"), "a")
    with pytest.raises(LeaseLostError):
        await store.tenant("globex").commit(Commit((await claim(acme))[0], Finish()))


async def test_a_value_of_thirty_megabytes_comes_back_whole(acme):
    value = "0123456789" * 3_000_000
    await put(acme, "file", value)
    assert (await acme.get("file")).value == value


async def test_a_long_log_is_searched_by_several_tags_before_and_after_trimming(acme):
    tags = {seq: (f"two:{seq % 2}", f"three:{seq % 3}", f"trace:{seq}") for seq in range(1, 7001)}
    await acme.commit(Commit(appends=[Append("audit", "", one) for one in tags.values()]))
    for trimmed in (0, 5700):
        await acme.trim("audit", through=trimmed)
        for wanted in ([], ["two:0"], ["two:1", "three:0"], ["two:0", "two:1"], ["two:0", "trace:6000"], ["none"]):
            expected = [seq for seq, has in tags.items() if seq > trimmed and set(wanted) <= set(has)]
            found = await acme.read("audit", tags=wanted, limit=2500)
            assert [entry.seq for entry in found] == expected[:2500]
            found = await acme.read("audit", tags=wanted, before=10**30, limit=2500, newest_first=True)
            assert [entry.seq for entry in found] == expected[::-1][:2500]


async def test_seq_at_finds_a_time_and_counts_trimmed_entries(acme):
    assert await acme.seq_at("log", time.time()) == 0
    for _ in range(5):
        await acme.commit(Commit(appends=[Append("log", "x")]))
    times = [entry.at for entry in await acme.read("log")] + [time.time() + 1]
    assert [await acme.seq_at("log", at) for at in times] == [0, 1, 2, 3, 4, 5]
    await acme.trim("log", through=2)
    assert [await acme.seq_at("log", at) for at in (times[0], *times[2:])] == [0, 2, 3, 4, 5]
    await acme.trim("log", through=99)
    assert await acme.seq_at("log", times[-1]) == 5
    await acme.commit(Commit(appends=[Append("log", "x")]))
    assert [entry.seq for entry in await acme.read("log")] == [6]


async def test_closing_ends_a_waiting_claim(store, acme):
    waiting = asyncio.create_task(claim(acme))
    await store.ping()
    await store.close()
    with pytest.raises(StoreDownError):
        await waiting
