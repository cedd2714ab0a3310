"""Asks the `data` domain directly, as one person at one moment, with no bot around it."""

import asyncio
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import sqlalchemy as sa
from ruamel.yaml import YAML

from reachbot import Person
from reachbot._types.text import has_chinese
from reachbot_domains.data.answers import DataAnswer
from reachbot_domains.data.parser import understand
from reachbot_domains.data.settings import DataSettings
from reachbot_domains.data.source import ModelledDatabase
from tests.servers.databases import create_database
from tests.servers.mariadb import MariadbServer
from tests.servers.postgres import PostgresServer

DATABASES = ("sqlite", "postgres", "mariadb")


class Asker:
    def __init__(self, url, model, now=None, timezone="UTC"):
        model = model if isinstance(model, dict) else YAML(typ="safe").load(model)
        source = ModelledDatabase(DataSettings.model_validate({"database": url, "model": model, "timezone": timezone}))
        source.open(offline=False)
        self.traced = {}
        self.ctx = SimpleNamespace(
            resources=source,
            target="data",
            now=now or datetime.now(UTC),
            language="en",
            user=Person(id="asker", name="Asker"),
            row_rules=(),
            hidden_fields=frozenset(),
            trace=self.traced.__setitem__,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ctx.resources.database.close()

    def run(self, arguments, most_rows=100_000):
        return DataAnswer(self.ctx, arguments).table(most_rows)

    def read(self, *messages):
        """What the parser makes of the last message, after the others."""
        previous = understood = None
        for text in messages:
            self.ctx.language = "zh" if has_chinese(text) else "en"
            understood = asyncio.run(understand(self.ctx, text, previous))
            previous = (understood and understood.intent) or previous
        return understood


@contextmanager
def empty_database(kind, folder):
    """Its URL."""
    with ExitStack() as stack:
        if kind == "sqlite":
            yield f"sqlite:///{folder}/data.db"
        else:
            yield create_database(stack.enter_context(PostgresServer() if kind == "postgres" else MariadbServer()))


@contextmanager
def connected(url):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def run_script(connection, script):
    """On PostgreSQL, with no parameters, so that a % is plain text."""
    return connection.connection.driver_connection.execute(script)
