"""Fixtures for any test: the URL of a new, empty database. `database_url` runs the test on each of the three.

For fewer: `@pytest.mark.parametrize("database_url", ["postgres", "mariadb"], indirect=True)`.
"""

from itertools import count

import pytest
import sqlalchemy as sa

from tests.servers.mariadb import MariadbServer
from tests.servers.postgres import PostgresServer

_numbers = count()


def create_database(server, options=""):
    """Its URL. It lasts as long as the server, so a fixture of any scope may call this."""
    name = f"test_{next(_numbers)}"
    with sa.create_engine(server.url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} {options}")
    return sa.make_url(server.url).set(database=name).render_as_string()


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with MariadbServer() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/company.db"


@pytest.fixture
def postgres_url(postgres_server):
    return create_database(postgres_server)


@pytest.fixture
def mariadb_url(mariadb_server):
    return create_database(mariadb_server)


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")
