"""Real Redis servers on free loopback ports."""

import asyncio
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(f"gave up waiting for {what}")


class RedisServer:
    """`with RedisServer(appendonly="yes", appendfsync="always") as server`, or `start()` and `stop()`.

    Options are redis.conf's, with `_` for `-`. The port and data stay the same from `kill()` to the next `start()`.
    """

    def __init__(self, folder=None, *, password=None, sentinel=(), **options):
        self._binary = shutil.which("redis-server") or shutil.which("valkey-server")
        if not self._binary:
            pytest.skip("redis-server is not installed")
        self._scratch = None if folder else tempfile.TemporaryDirectory(prefix="redis-")
        self.folder = Path(folder or self._scratch.name)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.password = password
        self._process = None
        self._flags = ["--sentinel"] if sentinel else []
        settings = {"bind": "127.0.0.1", "port": self.port, "save": '""', "repl_diskless_sync_delay": 0} | options
        if password:
            settings |= {"requirepass": f'"{password}"', "masterauth": f'"{password}"'}
        lines = [f"{name.replace('_', '-')} {value}" for name, value in settings.items()]
        (self.folder / "redis.conf").write_text("\n".join([*lines, *sentinel, ""]))

    @property
    def url(self):
        return f"redis://{credentials(self.password)}127.0.0.1:{self.port}/0"

    def command(self, *words):
        """Run one command, and return Redis's answer as redis-py parses it."""
        options = {"password": self.password, "socket_timeout": 10, "retry": Retry(NoBackoff(), 0), "protocol": 2}
        with redis.Redis("127.0.0.1", self.port, **options) as client:
            return client.execute_command(*words)

    def start(self):
        log = self.folder / "redis.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [self._binary, self.folder.absolute() / "redis.conf", *self._flags],
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: self._process.poll() is not None or self.command("PING"), "Redis to start")
        assert self._process.poll() is None, log.read_text()
        return self

    def pause(self):
        """Hang, with every connection still open."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        """Crash."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self):
        """Shut down cleanly."""
        if self._process:
            self.resume()
            self._process.terminate()
            self._process.wait(30)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        if self._scratch:
            self._scratch.cleanup()


class LateAnswers:
    """`async with LateAnswers(server) as proxy`: a way to Redis on which answers come slowly, or not at all."""

    def __init__(self, server):
        self._server, self._marker, self._writers = server, None, []
        self.pause_between_chunks = 0

    def withhold(self, marker):
        """The next command that holds these bytes runs, and its connection gets no more answers."""
        self._marker = marker

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}/0"
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        for writer in self._writers:
            writer.close()

    async def _relay(self, from_client, to_client):
        from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self._server.port)
        self._writers += [to_client, to_redis]
        silent = False

        async def pump(reader, writer):
            nonlocal silent
            with suppress(ConnectionError):
                while data := await reader.read(1 << 16):
                    if writer is to_redis and self._marker and self._marker in data:
                        silent, self._marker = True, None
                    if writer is to_redis or not silent:
                        writer.write(data)
                    await asyncio.sleep(self.pause_between_chunks)
            writer.close()

        await asyncio.gather(pump(from_client, to_redis), pump(from_redis, to_client))


class SentinelSet:
    """A primary, its replicas, and one Sentinel that fails over after `down_after` seconds. A context manager."""

    def __init__(self, *, replicas=2, password=None, down_after=1.0, **options):
        first = RedisServer(password=password, **options)
        self.password = password
        self.servers = [first] + [
            RedisServer(password=password, replicaof=f"127.0.0.1 {first.port}", **options) for _ in range(replicas)
        ]
        self.sentinel = RedisServer(
            sentinel=[
                f"sentinel monitor reach 127.0.0.1 {first.port} 1",
                f"sentinel down-after-milliseconds reach {int(down_after * 1000)}",
                "sentinel failover-timeout reach 5000",
                *([f'sentinel auth-pass reach "{password}"'] if password else []),
            ]
        )

    @property
    def url(self):
        return f"redis+sentinel://{credentials(self.password)}127.0.0.1:{self.sentinel.port}/reach/0"

    @property
    def primary(self):
        _, port = self.sentinel.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "reach")
        return next(server for server in self.servers if server.port == int(port))

    def start(self):
        for server in self.servers:
            server.start()
        first, *replicas = self.servers
        wait_until(lambda: all(one.command("ROLE")[3] == b"connected" for one in replicas), "the replicas to sync")
        wait_until(lambda: len(first.command("ROLE")[2]) == len(replicas), "the primary to list its replicas")
        # A primary holds its stream back for up to a second after a first sync, and nothing in ROLE says so.
        first.command("PUBLISH", "warm-up", "")
        offset = first.command("ROLE")[1]
        wait_until(lambda: all(one.command("ROLE")[4] >= offset for one in replicas), "the stream to flow")
        self.sentinel.start()
        wait_until(lambda: self._replicas_seen() == len(replicas), "Sentinel to find the replicas")
        return self

    def fail_over(self):
        """Crash the primary, wait until Sentinel has promoted a replica, and return the crashed server."""
        old = self.primary
        old.kill()
        wait_until(lambda: self.primary is not old, "a failover")
        return old

    def stop(self):
        for server in (self.sentinel, *self.servers):
            server.__exit__()

    def _replicas_seen(self):
        replicas = self.sentinel.command("SENTINEL", "REPLICAS", "reach")
        return sum(one[one.index(b"master-link-status") + 1] == b"ok" for one in replicas)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()


class RedisCluster:
    """Primaries with even shares of the slots, each with `replicas` of its own. A context manager."""

    def __init__(self, *, primaries=3, replicas=0, password=None, node_timeout=2.0, **options):
        options |= {"cluster_enabled": "yes", "cluster_node_timeout": int(node_timeout * 1000)}
        options |= {"cluster_replica_validity_factor": 0, "cluster_require_full_coverage": "no"}
        self.password, self._primaries = password, primaries
        self.servers = [
            RedisServer(password=password, cluster_port=free_port(), **options)
            for _ in range(primaries * (1 + replicas))
        ]

    @property
    def url(self):
        return f"redis+cluster://{credentials(self.password)}" + ",".join(f"127.0.0.1:{s.port}" for s in self.servers)

    def start(self):
        count = self._primaries
        for number, server in enumerate(self.servers):
            server.start().command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            server.id = server.command("CLUSTER", "MYID").decode()
            if number < count:
                server.command("CLUSTER", "ADDSLOTSRANGE", 16384 * number // count, 16384 * (number + 1) // count - 1)
            bus = server.command("CONFIG GET", "cluster-port")["cluster-port"]
            for other in self.servers[:number]:
                other.command("CLUSTER", "MEET", "127.0.0.1", server.port, bus)
        for number, replica in enumerate(self.servers[count:]):
            wait_until(
                lambda n=number, r=replica: r.command("CLUSTER", "REPLICATE", self.servers[n % count].id), "a peer"
            )
        wait_until(lambda: all(self._is_ready(server) for server in self.servers), "the cluster to form")
        return self

    def slot_of(self, tenant):
        return key_slot(f"_{tenant}".encode())

    def primary_of(self, tenant, *, asking=None):
        slot, slots = self.slot_of(tenant), (asking or self.servers[0]).command("CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in slots if first <= slot <= last)
        return next(server for server in self.servers if server.port == port)

    def move(self, tenant, target, *, halfway=lambda: None):
        """Move a tenant's slot a few keys at a time, as `redis-cli --cluster reshard` does."""
        slot, source = self.slot_of(tenant), self.primary_of(tenant)
        target.command("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.command("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        login, count = ("AUTH", self.password) if self.password else (), 3
        while keys := source.command("CLUSTER", "GETKEYSINSLOT", slot, count):
            source.command("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, *login, "KEYS", *keys)
            if count == 3:
                halfway()
            count = 100
        for server in (target, source, *self.servers[: self._primaries]):
            server.command("CLUSTER", "SETSLOT", slot, "NODE", target.id)

    def stop(self):
        for server in self.servers:
            server.__exit__()

    def _is_ready(self, server):
        known = server.command("CLUSTER", "NODES").count(b"slave") == len(self.servers) - self._primaries
        synced = server.command("INFO", "replication").get("master_link_status", "up") == "up"
        covered = b"cluster_state:ok" in (info := server.command("CLUSTER", "INFO")) and b"slots_ok:16384" in info
        return known and synced and covered

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()


def credentials(password):
    return f":{quote(password, safe='')}@" if password else ""
