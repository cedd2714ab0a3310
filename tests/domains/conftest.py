from contextlib import AsyncExitStack

import pytest

from reachbot._tools.discovery import DomainFinder
from reachbot._tools.instances import open_domain
from tests.domains.harness import Database, Opened


@pytest.fixture
def db(database_url):
    return Database(database_url)


@pytest.fixture
def sqlite(sqlite_url):
    return Database(sqlite_url)


@pytest.fixture
def postgres(postgres_url):
    return Database(postgres_url)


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
