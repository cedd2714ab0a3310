import asyncio
import re
import time
import traceback
from pathlib import Path

import pytest
import trustme

from reachbot._store import copy_store
from reachbot._store.backend import MarkRow, RecordRow
from reachbot._store.protocol import Append, Commit, Enqueue, Finish, Put, StoreDownError, UnusableStoreError
from reachbot._store.redis import permissions
from tests.servers.redis import LateAnswers, RedisServer, SentinelSet, free_port, wait_until
from tests.store.helpers import claim, drain, eventually, is_gone, is_up, put, send, until_idle

DURABLE = {"appendonly": "yes", "appendfsync": "always"}


@pytest.fixture
def server():
    with RedisServer(**DURABLE) as server:
        yield server


async def refusal(connect, url, kind=UnusableStoreError):
    """Everything that a log would show of the failure."""
    with pytest.raises(kind) as caught:
        await connect(url)
    return "".join(traceback.format_exception(caught.value))


async def test_a_password_is_needed_and_never_shown(connect):
    with RedisServer(password="p@ss/w:rd#%") as server:
        assert await is_up(await connect(server.url))
        assert "authentication" in (await refusal(connect, f"redis://127.0.0.1:{server.port}")).lower()
        url = f"redis://:hunter2@127.0.0.1:{server.port}"
        assert "hunter2" not in await refusal(connect, url)
    assert "hunter2" not in await refusal(connect, url, StoreDownError)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2",
        "redis://user:hunter2/x@127.0.0.1",
        "redis://user:1#hunter2@127.0.0.1",
        "redis://127.0.0.1:1?hunter2=@127.0.0.1",
        "redis://:[hunter2@127.0.0.1",
        "redis://:hunter2@a..b",
        "redis://:hunter2@127.0.0.1/one",
        "redis+sentinel://:hunter2@127.0.0.1",
        "postgres://me:hunter2@127.0.0.1",
    ],
)
async def test_a_bad_url_is_refused_without_quoting_it(connect, url):
    assert "hunter2" not in await refusal(connect, url)


async def test_tls_checks_the_certificate_and_its_name(connect, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("127.0.0.1", "client"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    pem = tmp_path / "127.0.0.1.pem"
    with RedisServer(tls_port=port, tls_cert_file=pem, tls_key_file=pem, tls_ca_cert_file=tmp_path / "ca.pem"):
        options = "ssl_ca_certs=ca.pem&ssl_certfile=client.pem"
        acme = (await connect(f"rediss://127.0.0.1:{port}/0?{options}")).tenant("acme")
        await send(acme, "a")
        assert await drain(acme) == [("a", "p")]
        assert "certificate" in await refusal(connect, f"rediss://127.0.0.1:{port}")
        assert "mismatch" in await refusal(connect, f"rediss://localhost:{port}?{options}")
        assert "missing.pem" in await refusal(connect, f"rediss://127.0.0.1:{port}?ssl_ca_certs=missing.pem")


async def test_a_newer_format_or_missing_database_is_refused_untouched(connect, server):
    server.command("SET", "reach:format", 99)
    assert "format 99" in await refusal(connect, server.url)
    assert "out of range" in await refusal(connect, server.url.removesuffix("0") + "99")
    assert (server.command("DBSIZE"), server.command("GET", "reach:format")) == (1, b"99")


async def test_a_long_record_is_compressed_and_read_and_copied_as_it_was(connect, server):
    store, copy = await connect(server.url), await connect(server.url.removesuffix("0") + "1")
    await put(store.tenant("acme"), "k", value := "\xff订\ud83d" * 1000)
    await copy_store(store, copy)
    assert server.command("HSTRLEN", "reach:_acme:record:k", "value") < 1000
    for acme in (store.tenant("acme"), copy.tenant("acme")):
        assert (await acme.get("k")).value == (await acme.list(""))[0].value == value


async def test_work_and_waiting_resume_after_a_crash(connect, server):
    store = await connect(server.url)
    acme = store.tenant("acme")
    await send(acme, "a", "before")
    [held] = await claim(acme)
    waiting = asyncio.create_task(eventually(lambda: claim(acme)))
    async with acme.watch("topic") as maybe_missed:
        server.kill()
        with pytest.raises(StoreDownError):
            await store.ping()
        server.start()
        await asyncio.wait_for(maybe_missed.wait(), 30)
    await acme.commit(Commit(held, Finish(), enqueues=[Enqueue("q", "a", "after")]))
    assert [one.payload for one in await waiting] == ["after"]


async def test_a_hung_redis_is_down_and_a_repeat_applies_once(connect, server, monkeypatch):
    acme = (await connect(server.url)).tenant("acme")
    await put(acme, "k", "v")
    commit = Commit(appends=[Append("log", "x")])
    server.pause()
    with monkeypatch.context() as patch, pytest.raises(StoreDownError, match="in time"):
        patch.setattr("reachbot._store.redis.batching.TIMEOUT", 0.05)
        await acme.commit(commit)
    server.resume()
    await acme.commit(commit)
    assert len(await acme.read("log")) == 1


async def test_a_large_answer_is_no_hang(connect, server, monkeypatch):
    async with LateAnswers(server) as proxy:
        acme = (await connect(proxy.url)).tenant("acme")
        await put(acme, "k", value := "v" * 2_000_000)
        proxy.pause_between_chunks = 0.05
        monkeypatch.setattr("reachbot._store.redis.batching.TIMEOUT", 0.8)
        assert (await acme.get("k")).value == value


async def test_an_answer_that_came_while_the_process_was_busy_is_read(connect, server, monkeypatch):
    acme = (await connect(server.url)).tenant("acme")
    await put(acme, "k", "v")
    monkeypatch.setattr("reachbot._store.redis.batching.TIMEOUT", 0.3)
    server.pause()
    asyncio.get_running_loop().call_later(0.05, lambda: (server.resume(), time.sleep(0.8)))
    assert (await acme.get("k")).value == "v"


async def test_a_connection_that_redis_closed_while_idle_fails_nothing(connect, server):
    acme = (await connect(server.url)).tenant("acme")
    await put(acme, "k", "v")
    await asyncio.to_thread(server.command, "CLIENT", "KILL", "TYPE", "normal")
    assert (await acme.get("k")).value == "v"


async def test_losing_the_scripts_or_the_group_hands_nothing_out_twice(connect, server):
    acme = (await connect(server.url)).tenant("acme")
    await send(acme, "a")
    [held] = await claim(acme)
    server.command("SCRIPT", "FLUSH")
    assert server.command("XGROUP", "DESTROY", "reach:_acme:ready:_q", "workers")
    await send(acme, "b")
    assert [one.key for one in await claim(acme)] == ["b"]
    await acme.commit(Commit(held, Finish()))


async def test_a_full_redis_refuses_a_commit_whole_and_still_reads_and_trims(connect, server):
    store = await connect(server.url)
    acme = store.tenant("acme")
    await acme.commit(Commit(puts=[Put("k", "v", None)], appends=[Append("log", "x")]))
    server.command("CONFIG", "SET", "maxmemory", 1)
    for attempt in (store.ping(), acme.commit(Commit(puts=[Put("k", None, None)], appends=[Append("log", "y")]))):
        with pytest.raises(StoreDownError, match="memory"):
            await attempt
    await acme.trim("log", through=1)
    assert (len(await acme.list("")), await acme.read("log")) == (1, [])


async def test_nothing_is_left_of_what_expired_finished_or_was_trimmed(connect, server, monkeypatch):
    monkeypatch.setattr("reachbot._store.redis.store.COMMIT_MEMORY", 0.001)
    store = await connect(server.url)
    acme = store.tenant("acme")
    await send(acme, "a", dedupe="d", dedupe_ttl=0.001)
    await acme.count("c", 1, window=0.001)
    puts = [Put(str(n), "v", 0.01) for n in range(1200)]
    await acme.commit(Commit((await claim(acme))[0], Finish(), puts, [Append("log", "x", ("t",))] * 600))
    await acme.trim("log", through=600)
    await eventually(lambda: is_gone(acme, "1199"))
    await store.sweep()
    left = {key.decode().removeprefix("reach:_acme:") for key in server.command("KEYS", "*")}
    assert left == {"reach:format", "backlog", "ready:_q", "log:_log", "entries:_log"}
    assert [server.command("XLEN", f"reach:_acme:{key}") for key in ("ready:_q", "entries:_log")] == [0, 0]


async def test_a_rare_tag_is_found_across_a_log_too_long_for_one_call(connect, server):
    acme = (await connect(server.url)).tenant("acme")
    edges = [1, 128 * 256 - 1, 128 * 256, 129 * 256 - 1]
    await acme.commit(Commit(appends=[Append("log", "", ("rare",))]))
    for seq in edges[1:]:
        server.command("HSET", "reach:_acme:log:_log", "last", seq - 1)
        await acme.commit(Commit(appends=[Append("log", "", ("rare",))]))
    assert [entry.seq for entry in await acme.read("log", tags=["rare"])] == edges
    assert [entry.seq for entry in await acme.read("log", tags=["rare"], newest_first=True)] == edges[::-1]


async def test_review_names_each_setting_that_can_lose_data(connect, server):
    store = await connect(server.url)

    async def named():
        return [warning.split()[0] for warning in await store.review()]

    assert await named() == []
    server.command("CONFIG", "SET", "appendfsync", "everysec", "maxmemory-policy", "allkeys-lru")
    assert await named() == ["appendfsync", "maxmemory-policy"]
    server.command("CONFIG", "SET", "appendonly", "no")
    server.command("ACL", "SETUSER", "default", "-config")
    assert await named() == ["appendonly", "maxmemory-policy", "CONFIG"]


def commands_in_the_source():
    files = [*(folder := Path(permissions.__file__).parent).glob("*.py"), *folder.glob("lua/*.lua")]
    source = "".join(file.read_text() for file in files)
    return set(re.findall(r"""(?:call\(|send\(|ask\(|command = \{|< 0 and )["']([A-Z]+)["']""", source))


async def test_review_names_each_command_that_is_needed_and_denied(connect, server):
    server.command("ACL", "SETUSER", "reach", "on", ">secret", *permissions.ACL.split(), "+config|get")
    store = await connect(f"redis://reach:secret@127.0.0.1:{server.port}/0")
    assert await store.review() == []
    commands = commands_in_the_source() - {"SENTINEL"} | {"WAIT", "PING", "SUBSCRIBE"}
    assert len(commands) > 30
    for command in sorted(commands):
        server.command("ACL", "SETUSER", "reach", f"-{command}")
        if command in ("WAIT", "SCAN", "MGET", "PTTL"):
            assert command in "".join(await store.review())
        else:
            with pytest.raises((UnusableStoreError, StoreDownError), match=f"(?i){command}|can't run this command"):
                await store.review()
        server.command("ACL", "SETUSER", "reach", f"+{command}")
    server.command("ACL", "SETUSER", "reach", "resetkeys", "~reach:format")
    with pytest.raises(UnusableStoreError, match="HSET"):
        await store.review()


async def test_review_fails_without_wait_behind_a_sentinel_or_without_its_answers(connect):
    with SentinelSet(replicas=1, down_after=30, rename_command='WAIT ""') as servers:
        with pytest.raises(UnusableStoreError, match="run WAIT"):
            await (await connect(servers.url)).review()
        servers.sentinel.command("ACL", "SETUSER", "default", "-sentinel|master")
        with pytest.raises(UnusableStoreError, match="SENTINEL MASTER"):
            await (await connect(servers.url)).review()


async def test_a_demoted_primary_is_down_until_it_is_promoted(connect, server):
    store = await connect(server.url)
    await store.ping()
    with RedisServer() as other:
        server.command("REPLICAOF", "127.0.0.1", other.port)
        for _ in range(2):
            with pytest.raises(StoreDownError, match="replica"):
                await store.ping()
        server.command("REPLICAOF", "NO", "ONE")
    assert await eventually(lambda: is_up(store))


async def test_a_critical_commit_waits_for_a_replica_each_time(connect, server, monkeypatch):
    with RedisServer(replicaof=f"127.0.0.1 {server.port}") as replica:
        wait_until(lambda: replica.command("ROLE")[3] == b"connected" and server.command("ROLE")[2], "the replica")
        store = await connect(server.url)
        acme = store.tenant("acme")
        commit = Commit(appends=[Append("log", "x")], enqueues=[Enqueue("q", "k", "p")], critical=True)
        assert "min-replicas-to-write" in (await store.review())[0]
        replica.pause()
        await put(acme, "ordinary", "v")
        claimer = asyncio.create_task(claim(acme))
        await until_idle(acme)
        with monkeypatch.context() as patch:
            patch.setattr("reachbot._store.redis.primary.REPLICA_WAIT_MS", 20)
            for _ in range(2):
                with pytest.raises(StoreDownError, match="no replica confirmed"):
                    await acme.commit(commit)
            for row in RecordRow("acme", "k", "v", 1, None), MarkRow("acme", "dedupe", "k", 1, 2e9):
                with pytest.raises(StoreDownError, match="no replica confirmed"):
                    await store.load([row])
        assert [one.attempt for one in await claimer] == [1]
        replica.resume()
        await eventually(lambda: committed(acme, commit))
        assert replica.command("XLEN", "reach:_acme:entries:_log") == 1


async def test_a_wait_on_a_new_connection_confirms_nothing(connect, server, monkeypatch):
    async def confirmed_after_a_break(self, client, replication):
        await asyncio.to_thread(server.command, "CLIENT", "KILL", "TYPE", "normal")
        await client.wait(0, 1)

    monkeypatch.setattr("reachbot._store.redis.primary.RedisPrimary.check_replication", confirmed_after_a_break)
    acme = (await connect(server.url)).tenant("acme")
    with pytest.raises(StoreDownError, match="before a replica confirmed"):
        await acme.commit(Commit(puts=[Put("k", "v", None)], critical=True))


async def test_an_idle_listener_keeps_its_connection_and_leaves_one_that_is_silent(connect, server, monkeypatch):
    monkeypatch.setattr("reachbot._store.redis.connections.TIMEOUT", 0.5)
    async with LateAnswers(server) as proxy:
        acme = (await connect(proxy.url)).tenant("acme")
        async with acme.watch("topic") as maybe_missed:
            server.command("CONFIG", "RESETSTAT")
            await asyncio.to_thread(wait_until, lambda: pings(server) >= 2, "two pings")
            assert not maybe_missed.is_set()
            proxy.withhold(b"PING")
            await asyncio.wait_for(maybe_missed.wait(), 30)


def pings(server):
    return server.command("INFO", "commandstats").get("cmdstat_ping", {}).get("calls", 0)


async def test_a_sentinel_failover_keeps_confirmed_work_and_claims(connect):
    with SentinelSet(replicas=1, password="secret", down_after=1) as servers, RedisServer() as dead:
        dead.kill()
        url = servers.url.replace("@", f"@127.0.0.1:{dead.port},")
        acme = (await connect(url)).tenant("acme")
        await send(acme, "a", "before")
        [held] = await claim(acme)
        await eventually(lambda: committed(acme, Commit(held, puts=[Put("started", "yes", None)], critical=True)))
        waiting = asyncio.create_task(eventually(lambda: claim(acme)))
        assert "named other" in await refusal(connect, servers.url.replace("/reach/", "/other/"))

        await asyncio.to_thread(servers.fail_over)

        commit = Commit(held, Finish(), enqueues=[Enqueue("q", "a", "after")], critical=True)
        await eventually(lambda: committed(acme, commit))
        assert (await acme.get("started")).value == "yes"
        assert [one.payload for one in await waiting] == ["after"]


async def test_a_failover_from_a_live_primary_undoes_no_confirmed_commit(connect):
    with SentinelSet(down_after=30) as servers:
        acme, old, sent = (await connect(servers.url)).tenant("acme"), servers.primary, []

        async def append():
            commit = Commit(appends=[Append("log", str(len(sent)))], critical=True)
            await eventually(lambda: committed(acme, commit))
            sent.append(str(len(sent)))

        await append()
        servers.sentinel.command("SENTINEL", "FAILOVER", "reach")
        while servers.primary is old:
            await append()
        old.kill()
        await append()
        assert [entry.body for entry in await eventually(lambda: acme.read("log", limit=10**6))] == sent


async def committed(tenant, commit):
    await tenant.commit(commit)
    return True
