"""The release's own Redis, and the step from its format to the present one."""

import gzip
import json
import sqlite3
from contextlib import ExitStack, closing

import pytest

from reachbot._store import copy_store, open_store
from reachbot._store.protocol import FORMAT_VERSION, Commit
from tests.compatibility import test_format_1
from tests.compatibility.test_format_1 import HERE
from tests.servers.redis import RedisCluster, RedisServer


@pytest.fixture
def released_redis(tmp_path):
    server = RedisServer(tmp_path / "redis")
    (server.folder / "dump.rdb").write_bytes(gzip.decompress((HERE / "format-1.rdb.gz").read_bytes()))
    with server:
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("copied_to_a_cluster", [False, True])
async def test_what_the_release_stored_in_redis_is_of_use(tmp_path, released_redis, monkeypatch, copied_to_a_cluster):
    monkeypatch.setattr(test_format_1, "KNOWN", json.loads((HERE / "format-1-redis.json").read_text()))
    with ExitStack() as stack:
        url = released_redis.url
        if copied_to_a_cluster:
            source = await open_store(url, folder=tmp_path, create=False)
            target = await open_store(url := stack.enter_context(RedisCluster(primaries=2)).url, folder=tmp_path)
            await copy_store(source, target)
            await source.close()
            await target.close()
        await test_format_1.test_every_kind_of_record_is_still_of_use(tmp_path, url)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
async def test_reading_leaves_the_format_and_the_first_commit_raises_it(request, tmp_path, kind):
    (tmp_path / "reach.db").write_bytes(gzip.decompress((HERE / "format-1.sqlite.gz").read_bytes()))
    redis = request.getfixturevalue("released_redis") if kind == "redis" else None

    def number():
        if redis:
            return int(redis.command("GET", "reach:format"))
        with closing(sqlite3.connect(tmp_path / "reach.db")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    store = await open_store(redis.url if redis else "sqlite:///reach.db", folder=tmp_path)
    try:
        acme = store.tenant("acme")
        before = await acme.list(""), await acme.read("audit")
        await store.ping()
        await store.review()
        assert number() == 1
        await acme.commit(Commit())
        await store.ping()
        assert number() == FORMAT_VERSION > 1
        assert (await acme.list(""), await acme.read("audit")) == before
    finally:
        await store.close()
