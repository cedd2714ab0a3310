"""The keys of `domains.data`, and of its model."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from reachbot import Settings
from reachbot._sql.urls import parse_url
from reachbot_domains._settings import Many, beside_config
from reachbot_domains.data.arguments import FieldFilter
from reachbot_domains.orders.settings import OrdersSettings

FieldType: TypeAlias = Literal["text", "number", "boolean", "time"]
FUNCTIONS = ("sum", "average", "min", "max", "distinct", "ratio")


def _plain_names(entries: dict[str, Any]) -> dict[str, Any]:
    for name in entries:
        if not name.replace("_", "").replace(" ", "").isalnum():
            raise ValueError(f"{name!r} cannot be a name: use letters, digits and _")
    return entries


class LinkSettings(Settings):
    to: str
    """The entity of which each row here has at most one."""
    by: Annotated[Many[str], Field(min_length=1)]
    """The column here that holds its key."""
    words: Many[str] = ()
    """What else people call it."""


class FieldSettings(Settings):
    column: str | None = None
    """The default is the field's name."""
    sql: str | None = None
    """In place of `column`, an expression over the table's columns."""
    type: FieldType | None = None
    """Read from the column if left out."""
    currency: str = ""
    """Shown after its numbers."""
    words: Many[str] = ()
    """What else people call it."""
    values: dict[str, Many[str]] = {}
    """For a stored value, other words for it."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.column and self.sql:
            raise ValueError("keep either column or sql")
        return self


class MeasureSettings(Settings):
    sum: str | None = None
    """A column, or an expression over the table's columns."""
    average: str | None = None
    """The same, averaged."""
    min: str | None = None
    """The same, at its smallest."""
    max: str | None = None
    """The same, at its largest."""
    distinct: str | None = None
    """How many different values it has."""
    ratio: tuple[str, str] | None = None
    """One measure divided by another."""
    where: str | list[FieldFilter] | None = None
    """Only the rows for which this SQL holds, or these filters. By itself, it counts them."""
    currency: str = ""
    """Shown after its numbers."""
    words: Many[str] = ()
    """What else people call it."""

    @model_validator(mode="after")
    def _one_function(self) -> Self:
        given = [name for name in FUNCTIONS if getattr(self, name)]
        if len(given) > 1 or not (given or self.where):
            raise ValueError(f"give one of {', '.join(FUNCTIONS)}")
        return self


class EntitySettings(Settings):
    table: str | None = None
    """A table or view, or `schema.table`. The default is the entity's name."""
    key: Annotated[Many[str], Field(min_length=1)]
    """The column, or columns, that no two rows share."""
    label: str | None = None
    """The field that names one. The default is the key."""
    time: str | None = None
    """The field that periods apply to. The default is that of the nearest parent with one."""
    words: Many[str] = ()
    """What else people call it."""
    links: Annotated[dict[str, LinkSettings], AfterValidator(_plain_names)] = {}
    """From many to one."""
    fields: Annotated[dict[str, FieldSettings], AfterValidator(_plain_names)] = {}
    """Only these can be seen."""
    measures: Annotated[dict[str, MeasureSettings], AfterValidator(_plain_names)] = {}
    """Beside `count`, which every entity has."""
    mine: dict[str, Annotated[str, Field(pattern=r"^user\.[\w.]+$")]] = {}
    """What "my" means: for a field or link, the person's fact that it equals, such as `user.employee_id`."""


class DataModelSettings(Settings):
    entities: Annotated[dict[str, EntitySettings], Field(min_length=1), AfterValidator(_plain_names)]
    """One for each table."""
    default_measure: str | None = None
    """What "top customers" and "orders over 500" go by."""


class DataSettings(Settings):
    database: SecretStr | None = None
    """A SQLite, PostgreSQL or MySQL URL. A SQLite path is relative to the config."""
    model: DataModelSettings | None = Field(None, json_schema_extra={"x-file": True})
    """The model, or the name of its file. `reach import sql` drafts one."""
    timezone: str = "UTC"
    """Of the stored times that name none."""
    orders: str | None = None
    """In place of the others: the orders domain whose table to answer from, under its `bind` rules."""

    _order_domains: dict[str, OrdersSettings] = PrivateAttr()

    @property
    def order_domains(self) -> dict[str, OrdersSettings]:
        """The tenant's orders domains, by name."""
        return self._order_domains

    _known_zone = field_validator("timezone")(OrdersSettings._known_zone.__func__)  # type: ignore[attr-defined]

    @field_validator("database")
    @classmethod
    def _usable_url(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if secret is None:
            return None
        url = parse_url(secret.get_secret_value())
        if url.get_backend_name() == "sqlite":
            url = url.set(database=str(beside_config(Path(url.database or ""), info)))
        elif url.get_backend_name() not in ("postgresql", "mysql", "mariadb"):
            raise ValueError("data reads SQLite, PostgreSQL, MySQL and MariaDB")
        return SecretStr(url.render_as_string(hide_password=False))

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        if self.model_fields_set != {"orders"} if self.orders else not (self.database and self.model):
            raise ValueError("give database and model, or else only orders")
        self._order_domains = {}
        for name, written in (info.context or {}).get("domains", {}).items():
            keys = dict(written or {})
            if keys.pop("use", name) == "orders":
                try:
                    self._order_domains[name] = OrdersSettings.model_validate(keys, context=info.context)
                except ValidationError:
                    raise ValueError(f"fix the settings of domains.{name} first") from None
        if self.orders and self.orders not in self._order_domains:
            raise ValueError(f"this tenant has no orders domain called {self.orders!r}")
        return self
