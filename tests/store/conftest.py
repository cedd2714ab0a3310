import functools
import itertools
from contextlib import AsyncExitStack

import pytest

from reachbot._store import open_store
from tests.servers.redis import RedisCluster, RedisServer


@pytest.fixture(scope="session")
def shared_redis():
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_cluster():
    with RedisCluster(primaries=2, node_timeout=30) as cluster:
        yield cluster


@pytest.fixture
def new_url(request):
    """The URL of an empty store of the given kind."""
    numbers = itertools.count()

    @functools.cache
    def emptied_redis():
        server = request.getfixturevalue("shared_redis")
        server.command("FLUSHALL")
        return server.url.removesuffix("0")

    def make(kind):
        if kind == "cluster":
            cluster = request.getfixturevalue("shared_cluster")
            for server in cluster.servers:
                server.command("FLUSHALL")
            return cluster.url
        number = next(numbers)
        return f"sqlite:///{number}.db" if kind == "sqlite" else f"{emptied_redis()}{number}"

    return make


@pytest.fixture(params=["sqlite", "redis", pytest.param("cluster", marks=pytest.mark.slow)])
def url(request, new_url):
    return new_url(request.param)


@pytest.fixture
async def connect(tmp_path):
    """Open a store, as one more process would, and close it after the test."""
    async with AsyncExitStack() as stack:

        async def opened(url, **options):
            store = await open_store(url, folder=tmp_path, **options)
            stack.push_async_callback(store.close)
            return store

        yield opened


@pytest.fixture
async def store(connect, url):
    return await connect(url)


@pytest.fixture
def acme(store):
    return store.tenant("acme")
