"""Holds a model against its database: finds what is wrong, and reads the types that the model leaves out."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any, TypeAlias

import sqlalchemy as sa

from reachbot._sql import Database, SqlBackendError, SqlRefusedError
from reachbot._types.data_sources import SettingsFinding
from reachbot._types.suggest import suggestion_or_list
from reachbot_domains.data.building import key_path
from reachbot_domains.data.model import DataEntity, DataField, DataModel, Storage
from reachbot_domains.data.settings import FieldType
from reachbot_domains.data.sql.joins import written_sql

ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<offset>Z|[+-]\d\d:\d\d)?)?")
_Read: TypeAlias = Callable[[Callable[[sa.Connection], Any]], Any]
_SECONDS = 40
_SAMPLED_ROWS = 200
_POSTGRES_STORAGE: dict[object, Storage] = {
    **dict.fromkeys((20, 21, 23, 701, 1700), "number"),
    **dict.fromkeys((25, 1042, 1043), "text"),
    **dict.fromkeys((1114, 1184), "timestamp"),
    16: "boolean",
    700: "real",
    1082: "date",
}
_TYPES: dict[Storage, FieldType] = {
    "number": "number",
    "real": "number",
    "boolean": "boolean",
    "date": "time",
    "timestamp": "time",
    "utc": "time",
}


def inspect_model(database: Database, model: DataModel) -> list[SettingsFinding]:
    """Raises `SqlBackendError` if the database cannot be reached."""

    def findings(read: _Read) -> list[SettingsFinding]:
        return [each for entity in model.entities.values() for each in _inspect_entity(read, database.dialect, entity)]

    read = partial(database.read, seconds=_SECONDS)
    try:
        return read(lambda connection: findings(lambda work: work(connection)))
    except (SqlBackendError, SqlRefusedError) as error:
        if not _is_the_models_fault(error):
            raise
    # A query that fails ends its transaction, so naming the fault takes one for each query.
    return findings(read)


def _is_the_models_fault(error: SqlBackendError | SqlRefusedError) -> bool:
    return isinstance(error, SqlRefusedError) or error.code == "MISCONFIGURED"


def _inspect_entity(read: _Read, dialect: str, entity: DataEntity) -> Iterator[SettingsFinding]:
    try:
        columns = read(partial(_columns, entity))
    except ValueError as error:
        yield SettingsFinding(key_path(entity, "table"), str(error))
        return
    entity.columns = frozenset(columns)
    usable = []
    for keys, field in _fields_of(entity):
        if field.column and field.column.lower() not in columns:
            hint = suggestion_or_list(field.column, [each["name"] for each in columns.values()], "columns")
            yield SettingsFinding(key_path(entity, *keys), f"{entity.table} has no column {field.column}{hint}")
        else:
            usable.append((keys, field))
            if field.column:
                found = columns[field.column.lower()]
                field.column, field.nullable = found["name"], found["nullable"]
    # One query for them all. Only if that fails is each tried, to say which it was.
    together = _learn(read, dialect, entity, [field for _, field in usable], columns)
    for keys, field in usable:
        if fault := (together and _learn(read, dialect, entity, [field], columns)) or _type_fault(field, keys):
            yield SettingsFinding(key_path(entity, *keys), fault)


def _fields_of(entity: DataEntity) -> Iterator[tuple[tuple[str, ...], DataField]]:
    yield from ((("key",), field) for field in entity.key)
    for name, link in entity.links.items():
        yield from ((("links", name, "by"), field) for field in link.by)
    for name, field in entity.fields.items():
        yield ("fields", name, "sql" if field.sql else "column"), field
    for name, measure in entity.measures.items():
        if measure.of and measure.of.field:
            yield ("measures", name, measure.function), measure.of.field
        tests = [each.reference.field for leaf in measure.leaves for each in leaf.where]
        for test in dict.fromkeys(tests):
            if test and test.name == name and test.entity is entity and test not in entity.fields.values():
                yield ("measures", name, "where"), test


def _columns(entity: DataEntity, connection: sa.Connection) -> dict[str, Any]:
    inspector = sa.inspect(connection)
    if entity.schema and entity.schema not in (schemas := inspector.get_schema_names()):
        raise ValueError(f"there is no schema {entity.schema}{suggestion_or_list(entity.schema, schemas, 'schemas')}")
    names = inspector.get_table_names(entity.schema) + inspector.get_view_names(entity.schema)
    if connection.dialect.name == "postgresql":
        names += inspector.get_materialized_view_names(entity.schema)
    if entity.table not in names:
        if not (found := [name for name in names if name.lower() == entity.table.lower()]):
            raise ValueError(f"there is no table {entity.table}{suggestion_or_list(entity.table, names, 'tables')}")
        entity.table = found[0]
    return {column["name"].lower(): column for column in inspector.get_columns(entity.table, entity.schema)}


def _learn(
    read: _Read, dialect: str, entity: DataEntity, fields: list[DataField], columns: dict[str, Any]
) -> str | None:
    """Sets the fields' types from their first values, or says why they cannot be read."""

    def sample(connection: sa.Connection) -> None:
        quote = connection.dialect.identifier_preparer.quote
        values: list[sa.Label[Any]] = [
            sa.literal_column(written_sql(field, quote)).label(f"c{index}") for index, field in enumerate(fields)
        ]
        table = sa.table(entity.table, schema=entity.schema)
        result = connection.execute(sa.select(*values).select_from(table).limit(_SAMPLED_ROWS))
        codes = [each[1] for each in result.cursor.description]
        rows = result.all()
        for index, field in enumerate(fields):
            samples = [row[index] for row in rows if row[index] not in (None, "")]
            declared = columns.get(written_sql(field, str).strip("()").lower(), {}).get("type")
            known = _POSTGRES_STORAGE.get(codes[index], "other") if dialect == "postgresql" else None
            _set_type(field, known or _storage(declared, samples), declared, samples, dialect)

    if not fields:
        return None
    try:
        read(sample)
    except (SqlBackendError, SqlRefusedError) as error:
        if not _is_the_models_fault(error):
            raise
        return f"the database refuses this: {error.reason}"
    return None


def _storage(declared: object, samples: list[Any]) -> Storage:
    kinds: list[tuple[Any, Any, Storage]] = [
        (datetime, sa.DateTime, "timestamp"),
        (date, sa.Date, "date"),
        (int | float | Decimal, sa.Integer | sa.Numeric | sa.Float | sa.Boolean, "number"),
        (str, sa.String, "text"),
    ]
    for value_type, column_type, storage in kinds:
        if isinstance(samples[0], value_type) if samples else isinstance(declared, column_type):
            return storage
    return "other"


def _set_type(field: DataField, storage: Storage, declared: object, samples: list[Any], dialect: str) -> None:
    times = [found for each in samples if isinstance(each, str) and (found := ISO_TIME.fullmatch(each))]
    is_time = field.type == "time" if field.typed else dialect == "sqlite" and 0 < len(times) == len(samples)
    if is_time and (times or (not samples and (storage == "text" or dialect == "sqlite"))):
        field.in_text = True
        storage = "utc" if any(each["offset"] for each in times) and dialect == "sqlite" else "timestamp"
        if not any(each["time"] for each in times) and (times or isinstance(declared, sa.Date)):
            storage = "date"
    field.storage = storage
    if not field.typed:
        is_flag = isinstance(declared, sa.Boolean) or getattr(declared, "display_width", None) == 1
        is_test = bool(field.sql and re.fullmatch(r"(?is)(?!\W*(case|select)\b)[^(]*([<=>]|\bis\b).*", field.sql))
        field.type = "boolean" if is_flag or (is_test and storage != "text") else _TYPES.get(storage, "text")


def _type_fault(field: DataField, keys: tuple[str, ...]) -> str | None:
    if field.type == "time" and field.storage in ("text", "boolean", "real"):
        return "a time needs dates, Unix seconds, or text such as 2026-01-31 09:30:00: convert it with sql"
    if field.type == "number" and field.storage == "text":
        return "this holds text: convert it with sql, such as CAST(price AS DECIMAL(18, 2))"
    if keys[0] == "measures" and keys[-1] in ("sum", "average") and field.storage not in ("number", "real", "other"):
        return "this is no number: convert it, such as CAST(price AS DECIMAL(18, 2))"
    return None


def repeated_keys(database: Database, model: DataModel) -> list[SettingsFinding]:
    """A key that two rows share would inflate every sum that is joined to it."""

    def repeats(entity: DataEntity, connection: sa.Connection) -> bool:
        names = [str(field.column) for field in entity.key]
        primary = sa.inspect(connection).get_pk_constraint(entity.table, entity.schema)["constrained_columns"]
        if primary and set(primary) <= set(names):
            return False
        table = sa.table(entity.table, *map(sa.column, names), schema=entity.schema)
        repeated = sa.select(*table.c).group_by(*table.c).having(sa.func.count() > 1)
        return connection.execute(repeated.limit(1)).first() is not None

    message = "this key is not unique in {}, which would inflate sums: add the columns that tell its rows apart"
    return [
        SettingsFinding(key_path(entity, "key"), message.format(entity.table))
        for entity in model.entities.values()
        if database.read(partial(repeats, entity), seconds=_SECONDS)
    ]
