import pytest

from reachbot._runtime import audit_upkeep
from reachbot._store import open_store
from tests.servers.redis import RedisServer


@pytest.fixture(autouse=True)
def prompt_rounds(monkeypatch):
    monkeypatch.setattr(audit_upkeep, "_GATHER", 0.02)


@pytest.fixture
async def store(tmp_path):
    opened = await open_store("sqlite:///reach.db", folder=tmp_path)
    yield opened
    await opened.close()


@pytest.fixture
def acme(store):
    return store.tenant("acme")


@pytest.fixture
def redis():
    with RedisServer() as server:
        yield server
