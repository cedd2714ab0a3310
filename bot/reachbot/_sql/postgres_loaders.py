"""Reads PostgreSQL values that Python has no form for, so that one such cell does not fail a query."""

from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

_UNKNOWN_TYPES = 0


def load_leniently(connection: psycopg.Connection[Any]) -> None:
    for name in ("date", "timestamp", "timestamptz"):
        connection.adapters.register_loader(name, _TimeOrText)
    if connection.info.encoding == "ascii":  # A SQL_ASCII database holds whatever bytes it was given.
        for kind in ("text", "varchar", "bpchar", "name", '"char"', _UNKNOWN_TYPES):
            connection.adapters.register_loader(kind, _AnyText)


class _AnyText(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8", "replace")


class _TimeOrText(Loader):
    """`infinity` and years past 9999 stay text."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return str(data, "ascii")
