"""The orders database, and what its failures mean to someone who asked about an order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from zoneinfo import ZoneInfo

from reachbot import BackendError, ToolError
from reachbot._sql import Database, SqlBackendError
from reachbot_domains.orders.settings import OrdersSettings, fold
from reachbot_domains.orders.values import decoded, iso_text, local_text


def open_database(settings: OrdersSettings) -> Database:
    zone = ZoneInfo(settings.timezone)
    database = Database(
        settings.database.get_secret_value(),
        writes=settings.writes,
        timezone=settings.timezone,
        # SQLite's own lower() knows only ASCII, and its datetime() no offset such as +08 or +0800.
        functions={
            "fold": _of_text(fold),
            "local_text": _of_text(lambda text: local_text(text, zone)),
            "iso_text": _of_text(lambda text: iso_text(text, settings.date_format)),
        },
    )
    if database.path and not database.path.is_file():
        raise ValueError(f"the database file {database.path} does not exist")
    return database


@contextmanager
def worded_failures() -> Iterator[None]:
    try:
        yield
    except SqlBackendError as error:
        if error.state in error.SCHEMA_STATES:  # Trying again would not help.
            raise ToolError("ORDERS_MISCONFIGURED", error.message) from None
        raise BackendError(
            "DATABASE_FAILED",
            {
                "en": "The orders database is unavailable or refused the request.",
                "zh": "订单数据库暂时不可用，或拒绝了请求。",
            },
            may_have_run=error.may_have_run,
        ) from None


def _of_text(function: Callable[[str], str | None]) -> Callable[[object], str | None]:
    return lambda stored: None if stored is None else function(decoded(stored))
