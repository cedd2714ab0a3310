"""`reach import sql`: a draft data model, from a database's tables and foreign keys."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Annotated, Any

import sqlalchemy as sa
import typer

from reachbot._sql import Database, SqlBackendError, SqlRefusedError

_SECONDS = 120
_SAMPLED_ROWS = 200
_SECRET = re.compile(
    r"passw(or)?d|passcode|passphrase|secret|token|credential|apikey|密码|密钥|口令|身份证|银行卡"
    r"|(^|_)(pass|pwd|pw|hash|hashed|salt|pin|otp|totp|mfa|2fa|ssn|cvv|cvc|iban|passport|cookie|encrypted)(_|\d|$)"
    r"|(api|access|private|signing|license|auth|session)_key|social_security|(national|tax|session)_id|id_card"
    r"|(card|cc|account|routing)_(number|num|no)|credit_card|bank_account|(recovery|reset|backup)_code"
)
_AMOUNT = re.compile(r"(^|_)(amount|total|revenue|sales?|sale_price|subtotal|金额)$")
_ADDITIVE = re.compile(r"(^|_)(quantity|qty|freight|tax|fee|commission|refunded|hours|minutes|shares|数量)$")
_NO_EVENT = re.compile(r"birth|dob|hire|updated|modified|deleted|expir|due|required|terminat|last_")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_PLAIN = re.compile(r"(?!(?:true|false|null)$)[^\W\d]\w*", re.IGNORECASE)


@dataclass(slots=True)
class _DraftEntity:
    table: str
    name: str
    key: list[str]
    kinds: dict[str, str]
    """For each column that can be shown: text, number, boolean or time."""
    samples: dict[str, list[Any]]
    secrets: list[str]
    links: dict[str, tuple["_DraftEntity", list[str]]] = field(default_factory=dict)

    @property
    def fields(self) -> dict[str, str]:
        """Each name, with its column."""
        linking = {column for _, columns in self.links.values() for column in columns}
        return {_name(column): column for column in self.kinds if column not in linking}

    @property
    def time(self) -> str | None:
        times = [name for name, column in self.fields.items() if self.kinds[column] == "time"]
        events = [name for name in times if not _NO_EVENT.search(name)]
        own = [name for name in events if name.startswith((_singular(self.name), "placed", "date"))]
        return next(iter(own + events), None)


def sql(
    url: Annotated[str, typer.Argument(help="Such as sqlite:///shop.db or postgresql://user:password@host/db.")],
    schema: Annotated[str | None, typer.Option(help="In place of the database's default schema.")] = None,
) -> None:
    """Print a draft data model, to save as the file that `domains.data.model` names."""
    try:
        database = Database(url)
        try:
            typer.echo(database.read(partial(_draft, schema), seconds=_SECONDS), nl=False)
        finally:
            database.close()
    except (ValueError, SqlBackendError, SqlRefusedError) as error:
        reason = str(error) if isinstance(error, ValueError) else f"The database cannot be read: {error.reason}"
        typer.echo(reason, err=True)
        raise typer.Exit(2) from None


def _draft(schema: str | None, connection: sa.Connection) -> str:
    inspector = sa.inspect(connection)
    entities: dict[str, _DraftEntity] = {}
    lines = ["# A draft from `reach import sql`. Remove what nobody should see, check the measures, and add `words`."]
    for table in sorted(inspector.get_table_names(schema)):
        if entity := _entity(connection, inspector, table, schema):
            entity.name = _unused(entity.name, {each.name for each in entities.values()})
            entities[table] = entity
        else:
            lines.append(f"# Left out, as it has no key that is safe to show: {_scalar(table)}")
    if not entities:
        raise ValueError("The database has no table with a key.")
    for table, entity in entities.items():
        for foreign in inspector.get_foreign_keys(table, schema):
            _add_link(entity, foreign, entities, schema)
    lines.append("entities:")
    money: list[tuple[int, str]] = []
    for entity in entities.values():
        measures = _measures(entity, connection.dialect.identifier_preparer.quote)
        lines += _entity_lines(entity, measures, schema, connection.dialect)
        money += [(-len(entity.links), f"{entity.name}.{name}") for name in measures if _AMOUNT.search(name)]
    if money:
        lines.append(f"default_measure: {min(money, key=lambda each: (not each[1].endswith('.sales'), each[0]))[1]}")
    return "\n".join(lines) + "\n"


def _entity(connection: sa.Connection, inspector: sa.Inspector, table: str, schema: str | None) -> _DraftEntity | None:
    columns = {each["name"]: each["type"] for each in inspector.get_columns(table, schema)}
    secrets = [name for name in columns if _SECRET.search(_name(name))]
    unreadable = (sa.LargeBinary, sa.BINARY, sa.VARBINARY, sa.JSON, sa.ARRAY)
    names = [name for name, kind in columns.items() if name not in secrets and not isinstance(kind, unreadable)]
    source = sa.table(table, *map(sa.column, columns), schema=schema)
    key = inspector.get_pk_constraint(table, schema)["constrained_columns"] or _found_key(connection, source)
    if not key or not set(key) <= set(names):
        return None
    rows = connection.execute(sa.select(*(source.c[name] for name in names)).limit(_SAMPLED_ROWS)).all()
    samples = {name: [row[index] for row in rows if row[index] not in (None, "")] for index, name in enumerate(names)}
    is_sqlite = connection.dialect.name == "sqlite"
    kinds = {name: kind for name in names if (kind := _kind(name, columns[name], samples[name], is_sqlite=is_sqlite))}
    return _DraftEntity(table, _name(table), key, kinds, samples, secrets)


def _found_key(connection: sa.Connection, table: sa.TableClause) -> list[str] | None:
    """Of a table that declares none: its first one, two or three columns, if no two rows share them."""
    for length in range(1, min(3, len(table.c)) + 1):
        columns = list(table.c)[:length]
        if not connection.execute(sa.select(*columns).group_by(*columns).having(sa.func.count() > 1).limit(1)).first():
            return [each.name for each in columns]
    return None


def _kind(column: str, declared: object, samples: list[Any], *, is_sqlite: bool) -> str | None:
    if any(isinstance(each, bytes | dict | list) for each in samples):
        return None
    is_flag = re.match(r"(is|has)_|.*(ed|active|flag)$", _name(column)) and set(samples) == {0, 1}
    if isinstance(declared, sa.Boolean) or getattr(declared, "display_width", None) == 1 or is_flag:
        return "boolean"
    if not samples:
        is_number = isinstance(declared, sa.Integer | sa.Numeric | sa.Float)
        return "time" if isinstance(declared, sa.Date | sa.DateTime) else "number" if is_number else "text"
    if all(isinstance(each, date) or (is_sqlite and _ISO_TIME.fullmatch(str(each))) for each in samples):
        return "time"
    return "number" if all(isinstance(each, int | float | Decimal) for each in samples) else "text"


def _add_link(entity: _DraftEntity, foreign: Any, entities: dict[str, _DraftEntity], schema: str | None) -> None:
    target = next(
        (each for table, each in entities.items() if table.lower() == foreign["referred_table"].lower()), None
    )
    if not target or foreign["referred_schema"] not in (None, schema):
        return
    referred = [name.lower() for name in foreign["referred_columns"] or target.key]
    by = dict(zip(referred, foreign["constrained_columns"], strict=False))
    if by.keys() == {name.lower() for name in target.key}:
        columns = [by[name.lower()] for name in target.key]
        stem, found = re.subn(r"_(id|key|no|code)$", "", _name(columns[0]))
        name = stem if len(columns) == 1 and (found or target is entity) else _singular(target.name)
        taken = {*entity.links, *(_name(each) for each in entity.kinds if each not in columns)}
        entity.links[_unused(_name(columns[0]) if name in taken else name, taken)] = (target, columns)


def _measures(entity: _DraftEntity, quote: Any) -> dict[str, str]:
    numbers = {name: column for name, column in entity.fields.items() if entity.kinds[column] == "number"}
    numbers = {name: column for name, column in numbers.items() if column not in entity.key}
    sums = {name: quote(column) for name, column in numbers.items() if _AMOUNT.search(name) or _ADDITIVE.search(name)}
    price = next((column for name, column in numbers.items() if name.endswith(("price", "单价"))), None)
    quantity = next((column for name, column in numbers.items() if name in ("quantity", "qty", "数量")), None)
    if price and quantity and entity.links and not any(map(_AMOUNT.search, sums)):
        sales = f"{quote(price)} * {quote(quantity)}"
        if (discount := numbers.get("discount")) and all(0 <= each < 1 for each in entity.samples[discount]):
            sales += f" * (1 - COALESCE({quote(discount)}, 0))"
        sums = {"sales": sales, **sums}
    return sums


def _entity_lines(entity: _DraftEntity, sums: dict[str, str], schema: str | None, dialect: sa.Dialect) -> Iterator[str]:
    fields = {
        name: ([] if name == column else [f"column: {_scalar(column)}"])
        + (["type: boolean"] if entity.kinds[column] == "boolean" else [])
        for name, column in entity.fields.items()
    }
    texts = [name for name, column in entity.fields.items() if entity.kinds[column] == "text"]
    own = _singular(entity.name)
    labels = ["name", f"{own}_name", "company_name", "full_name", "display_name", "名称", "姓名"]
    label = next((name for name in labels if name in texts), None)
    if not label and {"first_name", "last_name"} <= set(texts):
        first, last = (dialect.identifier_preparer.quote(entity.fields[name]) for name in ("first_name", "last_name"))
        joined = f"CONCAT_WS(' ', {first}, {last})"
        if dialect.name == "sqlite":
            joined = f"TRIM(COALESCE({first}, '') || ' ' || COALESCE({last}, ''))"
        label, fields = "name", {"name": [f"sql: {_scalar(joined)}"], **fields}
    elif not label and not (entity.time and entity.links):
        label = next((name for name in texts if name.endswith(("name", "title", f"{own}_description"))), None)
    yield f"  {_scalar(entity.name)}:"
    yield f"    table: {_scalar(f'{schema}.{entity.table}' if schema else entity.table)}"
    yield f"    key: {_listed(entity.key)}"
    yield from [f"    label: {_scalar(label)}"] if label else []
    yield from [f"    time: {_scalar(time)}"] if (time := _time(entity)) else []
    links = {name: [f"to: {_scalar(to.name)}", f"by: {_listed(by)}"] for name, (to, by) in entity.links.items()}
    measures = {name: [f"sum: {_scalar(written)}"] for name, written in sums.items()}
    for section, entries in (("links", links), ("fields", fields), ("measures", measures)):
        yield from [f"    {section}:"] if entries else []
        yield from (f"      {_scalar(name)}: {{{', '.join(keys)}}}" for name, keys in entries.items())
    if entity.secrets:
        yield f"    # Left out, as they look secret: {len(entity.secrets)} of its columns."


def _time(entity: _DraftEntity) -> str | None:
    """Its own, or else that of the nearest parent. Of two such, the one with more links is likelier an event."""
    level: list[tuple[list[str], _DraftEntity]] = [([], entity)]
    for _ in range(6):
        if timed := [(path, each) for path, each in level if each.time]:
            path, owner = max(timed, key=lambda each: len(each[1].links))
            return ".".join([*path, str(owner.time)]) if not path or len(timed) > 1 else None
        level = [([*path, name], to) for path, each in level for name, (to, _) in each.links.items() if to is not each]
    return None


def _name(written: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", written)).strip("_").lower() or "unnamed"


def _singular(name: str) -> str:
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<![su])s$", "", name)


def _unused(name: str, taken: set[str]) -> str:
    return name if name not in taken else _unused(f"{name}_2", taken)


def _scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _listed(names: list[str]) -> str:
    return _scalar(names[0]) if len(names) == 1 else f"[{', '.join(map(_scalar, names))}]"
