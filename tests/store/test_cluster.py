"""What only a cluster does. The contract and the copy run on one too."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
import trustme
from redis import ResponseError

from reachbot._store import copy_store
from reachbot._store.protocol import Append, Commit, Enqueue, Finish, LeaseLostError, Put, StoreDownError
from reachbot._store.redis import permissions
from tests.desk import Desk, config
from tests.harness import running_bot
from tests.servers.redis import LateAnswers, RedisCluster, free_port, wait_until
from tests.store.helpers import claim, drain, eventually, put, send
from tests.store.test_redis import committed, refusal

pytestmark = pytest.mark.slow
TENANTS = ["acme", "globex", "initech", "umbrella", "hooli", "stark"]


class Traffic:
    """One process sends numbered messages to a tenant, and another takes each and logs it, as a turn does."""

    def __init__(self, sender, worker):
        self.sender, self.worker, self.accepted, self.stopping = sender, worker, 0, False

    async def send(self):
        while not self.stopping:
            item = Enqueue("q", "chat", str(self.accepted))
            commit = Commit(puts=[Put(f"n/{self.accepted:06}", "", None)], enqueues=[item], critical=True)
            await eventually(lambda commit=commit: committed(self.sender, commit))
            self.accepted += 1
            await asyncio.sleep(0.02)

    async def work(self):
        while True:
            [held] = await eventually(lambda: claim(self.worker, lease=2))
            commit = Commit(held, Finish(), appends=[Append("done", held.payload, ("t",))], critical=True)
            try:
                await eventually(lambda commit=commit: committed(self.worker, commit))
            except LeaseLostError:
                continue

    async def goes_on(self):
        wanted = self.accepted + 5
        await eventually(lambda: self.sender.read("done", after=wanted))

    async def is_drained(self):
        return not await self.sender.backlog("q")


@asynccontextmanager
async def under_load(connect, cluster, names):
    """Afterwards, each accepted message must have been handled once, in order."""
    sender, worker = await connect(cluster.url), await connect(cluster.url)
    flows = {name: Traffic(sender.tenant(name), worker.tenant(name)) for name in names}
    async with asyncio.TaskGroup() as group:
        senders = [group.create_task(flow.send()) for flow in flows.values()]
        workers = [group.create_task(flow.work()) for flow in flows.values()]
        await asyncio.gather(*(flow.goes_on() for flow in flows.values()))
        yield flows
        for flow in flows.values():
            await flow.goes_on()
            flow.stopping = True
        await asyncio.wait(senders)
        for flow in flows.values():
            await eventually(flow.is_drained)
        for task in workers:
            task.cancel()
    for flow in flows.values():
        done = await eventually(lambda flow=flow: flow.sender.read("done", tags=["t"], limit=10**6))
        assert [int(entry.body) for entry in done] == list(range(flow.accepted))
        assert len(await flow.sender.list("n/", limit=10**6)) == flow.accepted


def neighbour_elsewhere(cluster, tenant):
    return next(name for name in TENANTS if cluster.primary_of(name) is not cluster.primary_of(tenant))


async def test_each_tenant_is_in_one_slot_and_tenants_spread(connect, new_url, shared_cluster):
    store = await connect(new_url("cluster"))
    for name in TENANTS:
        await store.tenant(name).commit(Commit(puts=[Put("{x}", "v", 60)], appends=[Append("{y}", "", ("t",))]))
        await send(store.tenant(name), "{z}", dedupe="{d}")
    for server in shared_cluster.servers:
        here = [name for name in TENANTS if shared_cluster.primary_of(name) is server]
        keys = [key for key in server.command("KEYS", "*") if key != b"reach:format"]
        assert (
            {server.command("CLUSTER", "KEYSLOT", key) for key in keys} == {*map(shared_cluster.slot_of, here)} != set()
        )


async def test_a_copy_goes_in_and_out(connect, new_url):
    first, cluster, last = [await connect(new_url(kind)) for kind in ("redis", "cluster", "sqlite")]
    for name in TENANTS:
        await send(first.tenant(name), "chat", name)
    assert await copy_store(first, cluster) == await copy_store(cluster, last)
    assert [await drain(last.tenant(name)) for name in TENANTS] == [[("chat", name)] for name in TENANTS]


async def test_the_wrong_kind_of_url_says_which_to_use(connect, new_url, shared_cluster):
    assert "redis+cluster://" in await refusal(connect, shared_cluster.servers[0].url)
    assert "use redis://" in await refusal(connect, new_url("redis").replace("redis:", "redis+cluster:"))
    assert "only database 0" in await refusal(connect, shared_cluster.url + "/1")
    await connect(url := new_url("cluster"))
    next(server for server in shared_cluster.servers if server.command("DBSIZE")).command("SET", "reach:format", 99)
    assert "format 99" in await refusal(connect, url)
    await refusal(connect, f"redis+cluster://127.0.0.1:{free_port()}", StoreDownError)


async def test_a_large_answer_is_no_hang(connect, monkeypatch):
    with RedisCluster(primaries=1, cluster_announce_ip="127.0.0.1") as cluster:
        async with LateAnswers(server := cluster.servers[0]) as proxy:
            server.command("CONFIG", "SET", "cluster-announce-port", proxy.url.rpartition(":")[2].removesuffix("/0"))
            acme = (await connect(cluster.url)).tenant("acme")
            await put(acme, "k", value := "v" * 2_000_000)
            proxy.pause_between_chunks = 0.05
            monkeypatch.setattr("reachbot._store.redis.batching.TIMEOUT", 0.8)
            assert (await acme.get("k")).value == value


async def test_tls_and_a_user_with_the_advised_acl(connect, tmp_path):
    authority, port, pem = trustme.CA(), free_port(), tmp_path / "node.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = {"tls_port": port, "tls_cert_file": pem, "tls_key_file": pem, "tls_ca_cert_file": tmp_path / "ca.pem"}
    tls |= {"tls_cluster": "yes", "tls_auth_clients": "no", "cluster_announce_ip": "127.0.0.1"}
    with RedisCluster(primaries=1, password="admin", **tls) as cluster:
        cluster.servers[0].command("ACL", "SETUSER", "reach", "on", ">secret", *permissions.ACL.split())
        store = await connect(url := f"rediss+cluster://reach:secret@127.0.0.1:{port}?ssl_ca_certs=ca.pem")
        await send(store.tenant("acme"), "a")
        assert await drain(store.tenant("acme")) == [("a", "p")]
        assert "A primary has no replica" in "".join(await store.review())
        assert "hunter2" not in await refusal(connect, url.replace("secret", "hunter2"))
        assert "certificate" in await refusal(connect, url.partition("?")[0])


async def test_a_bot_runs_on_a_cluster(tmp_path, new_url):
    desk = Desk(tmp_path)
    async with running_bot(tmp_path, config(top=f"store: {new_url('cluster')}")) as bot:
        assert (await bot.do("alice", "close ticket T-1")).text == "Ticket T-1 is closed."
    assert desk.writes == [("close", "T-1", None)]


async def test_resharding_under_load_loses_and_doubles_nothing(connect):
    with RedisCluster(primaries=2, node_timeout=30) as cluster:
        other, loop = neighbour_elsewhere(cluster, "acme"), asyncio.get_running_loop()
        async with under_load(connect, cluster, ["acme", other]) as flows:

            async def while_split():
                with pytest.raises(StoreDownError, match="moving this tenant's slot"):
                    await put(flows["acme"].sender, "half", "applied")
                await flows[other].goes_on()

            home = cluster.primary_of("acme")
            await asyncio.to_thread(
                cluster.move,
                *("acme", cluster.primary_of(other)),
                halfway=lambda: asyncio.run_coroutine_threadsafe(while_split(), loop).result(),
            )
            await flows["acme"].goes_on()
            await asyncio.to_thread(cluster.move, "acme", home)
            assert await eventually(lambda: flows["acme"].sender.list("")) and not await flows["acme"].sender.get(
                "half"
            )


async def test_failovers_under_load_lose_no_critical_commit(connect):
    with RedisCluster(primaries=3, replicas=1) as cluster:
        other = neighbour_elsewhere(cluster, "acme")
        async with under_load(connect, cluster, ["acme", other]) as flows:
            witness, first = cluster.primary_of(other), cluster.primary_of("acme")

            async def replaced(old):
                await asyncio.to_thread(
                    wait_until, lambda: cluster.primary_of("acme", asking=witness) is not old, "a failover"
                )
                await flows["acme"].goes_on()
                return cluster.primary_of("acme", asking=witness)

            async def is_replica_again(server):
                await asyncio.to_thread(wait_until, lambda: server.command("ROLE")[3:4] == [b"connected"], "a sync")
                await flows["acme"].goes_on()

            first.kill()
            second = await replaced(first)
            await asyncio.to_thread(first.start)
            await is_replica_again(first)
            first.command("CLUSTER", "FAILOVER")
            assert await replaced(second) is first
            await is_replica_again(second)
            first.pause()
            await flows[other].goes_on()
            # A third election so soon can stall, and it is the client that is under test.
            with suppress(ResponseError):  # It has been elected already.
                second.command("CLUSTER", "FAILOVER", "TAKEOVER")
            await replaced(first)
            first.resume()


async def test_a_critical_commit_waits_for_a_replica(connect, monkeypatch):
    with RedisCluster(primaries=1, replicas=1, node_timeout=30, cluster_announce_ip="127.0.0.1") as cluster:
        acme, replica = (await connect(cluster.url)).tenant("acme"), cluster.servers[1]
        await eventually(lambda: committed(acme, Commit(critical=True)))
        replica.pause()
        monkeypatch.setattr("reachbot._store.redis.primary.REPLICA_WAIT_MS", 20)
        await put(acme, "ordinary", "v")
        with pytest.raises(StoreDownError, match="no replica confirmed"):
            await put(acme, "critical", "v", critical=True)
