from contextlib import AsyncExitStack

import pytest

from reachbot._tools.discovery import DomainFinder
from reachbot._tools.instances import open_domain
from tests.domains.harness import Database, Opened
from tests.servers.postgres import PostgresServer


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    database = Database(postgres_server.url)
    database.run("DROP SCHEMA IF EXISTS public, shop CASCADE", "CREATE SCHEMA public")
    return database


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path}/orders.db")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def start(tmp_path):
    """`await start(name=settings, ...)` takes a tenant's `domains`, and opens the first."""
    async with AsyncExitStack() as stack:

        async def start(**domains):
            name, written = next(iter(domains.items()))
            own = dict(written)
            domain = DomainFinder([]).find(own.pop("use", name))
            settings = domain._settings_model.model_validate(own, context={"folder": tmp_path, "domains": domains})
            return Opened(name, await stack.enter_async_context(open_domain(domain, name, settings)))

        yield start
