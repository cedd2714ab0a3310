"""The keys of `domains.orders`."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from reachbot import Settings
from reachbot._sql.urls import parse_url
from reachbot_domains._settings import Many, beside_config

Status: TypeAlias = Literal["pending", "shipped", "delivered", "cancelled"]


def fold(word: object) -> str:
    return str(word).strip().lower()


class Columns(Settings):
    id: str
    """The order number, as text or an integer."""
    status: str | None = None
    """Holds the words of `statuses`. Cancelling needs it."""
    customer: str | None = None
    """The buyer's name."""
    total: str | None = None
    """What the order came to. Refunds and reports need it."""
    region: str | None = None
    """For filters, and for binding people to a region."""
    placed_at: str | None = None
    """A date, a timestamp or text. Periods need it."""
    tracking: str | None = None
    """The parcel's number."""
    refunded: str | None = None
    """The sum refunded so far, where NULL is 0. Refunds need it."""


class OrdersSettings(Settings):
    database: SecretStr
    """Any SQLAlchemy URL. A SQLite path is relative to the config."""
    table: str
    """A table or view, or `schema.table`."""
    id_pattern: str | None = None
    """A regular expression that finds an order number in a message. Without it, the number is quoted or asked for."""
    currency: str = ""
    """Shown after amounts."""
    cents: bool | None = None
    """`total` and `refunded` are stored in hundredths of the currency."""
    timezone: str = "UTC"
    """Of the times in `placed_at` that name none."""
    date_format: str | None = None
    """On SQLite, how `placed_at` is written if the year is not first, as for strptime: `%d/%m/%Y %H:%M`."""
    columns: Columns
    """The table's own name for each field. What is left out switches off what needs it."""
    statuses: dict[Status, Annotated[Many[str], Field(min_length=1)]] = Field(
        {name: (name,) for name in get_args(Status)} | {"cancelled": ("cancelled", "canceled")}
    )
    """The table's own words for each status, in any case. Cancelling writes the first word of `cancelled`."""
    regions: dict[str, Many[str]] = Field({})
    """For a region as the table spells it, what else people call it."""
    writes: bool = False
    """Lets `cancel` and `refund` update the table."""
    reopen: bool = Field(False, exclude_if=lambda on: not on)
    """With `writes`, adds `reopen`, which puts a cancelled order back to pending."""

    @property
    def mapped(self) -> dict[str, str]:
        return self.columns.model_dump(exclude_none=True)

    @property
    def can_cancel(self) -> bool:
        return self.writes and "status" in self.mapped and self.statuses.keys() >= {"pending", "cancelled"}

    @property
    def can_refund(self) -> bool:
        return self.writes and self.mapped.keys() >= {"total", "refunded"}

    @field_validator("database")
    @classmethod
    def _usable_url(cls, secret: SecretStr, info: ValidationInfo) -> SecretStr:
        url = parse_url(secret.get_secret_value())
        if url.get_backend_name() == "sqlite":
            url = url.set(database=str(beside_config(Path(url.database or ""), info)))
        elif url.drivername == "postgresql":
            url = url.set(drivername="postgresql+psycopg")
        return SecretStr(url.render_as_string(hide_password=False))

    @field_validator("id_pattern")
    @classmethod
    def _anchored(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        body = re.sub(r"^\^|(?<!\\)\$$", "", pattern)
        anchored = f"^(?:{body})$" if "|" in body else f"^{body}$"
        try:
            matches_nothing = re.match(anchored, "")
        except re.error as error:
            raise ValueError(f"this is no regular expression: {error.msg}") from None
        if matches_nothing:
            raise ValueError("this pattern matches empty text: use + in place of *")
        return anchored

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("write a time zone such as Asia/Shanghai, Europe/London or UTC") from None
        return name

    @field_validator("date_format")
    @classmethod
    def _whole_date(cls, written: str | None) -> str | None:
        moment = datetime(2026, 11, 23, tzinfo=UTC)
        with suppress(ValueError, re.error):
            if written is None or datetime.strptime(moment.strftime(written), written).date() == moment.date():  # noqa: DTZ007
                return written
        raise ValueError("write the day, month and year as for strptime, such as '%d/%m/%Y' or '%m/%d/%Y %H:%M'")

    @model_validator(mode="after")
    def _unit_is_clear(self) -> Self:
        for name in (self.columns.total, self.columns.refunded):
            if self.cents is None and re.search(
                r"(?i:(?<![a-z])(cents?|fen|pence)(?![a-z]))|Cents|[(（_]分", name or ""
            ):
                raise ValueError(f"the column {name} seems to hold cents: add cents: true, or cents: false if not")
        return self

    @model_validator(mode="after")
    def _one_status_a_word(self) -> Self:
        seen: dict[str, str] = {}
        for status, words in self.statuses.items():
            for word in words:
                if seen.setdefault(fold(word), status) != status:
                    raise ValueError(f"statuses lists {word!r} under both {seen[fold(word)]} and {status}")
        return self
