"""One filter on one value, as SQL."""

import math
import operator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from reachbot import Period
from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataField, Predicate
from reachbot_domains.data.names import ZERO_OR_NULL
from reachbot_domains.data.query import read_period
from reachbot_domains.data.sql.times import Expression, TimeSql, number, text

_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NEGATIVE = ("!=", "not_in")


def as_boolean(field: DataField, value: Expression) -> Expression:
    """Whatever the column holds, as true, false or null."""
    if field.storage == "text":
        return sa.func.lower(value).in_([text(word) for word in ("1", "t", "true", "y", "yes")])
    return value != number(0) if field.storage in ("number", "real") else value


def field_test(times: TimeSql, field: DataField, value: Expression, predicate: Predicate) -> Expression:
    op, is_text = predicate.op, field.type == "text"
    if field.type == "boolean":
        value = as_boolean(field, value)
    elif is_text and field.storage != "text":
        value = sa.cast(value, sa.String)
    if op in ("empty", "not_empty"):
        filled = value.is_not(None) & (value != text("")) if is_text or field.in_text else value.is_not(None)
        return filled if op == "not_empty" else sa.not_(filled)
    if op == "contains":
        if not is_text:
            raise QueryError("bad_operator", name=predicate.reference.name, op=op)
        return sa.cast(value, sa.String).icontains(_text(predicate.values[0]), autoescape=True)
    if field.type == "number" and predicate.values == ZERO_OR_NULL:
        return (value == number(0)) | value.is_(None)
    if field.type == "time":
        test = _time_test(times, field, value, predicate)
    elif op in _ORDERINGS and field.type == "boolean":
        raise QueryError("bad_operator", name=predicate.reference.name, op=op)
    else:
        test = _value_test(value, op, [_converted(field.type, each, predicate) for each in predicate.values])
    return sa.not_(test) | value.is_(None) if op in _NEGATIVE else test


def number_test(value: Expression, predicate: Predicate) -> Expression:
    """For a measure. It is rounded, as floats that were added in another order differ in their last digits."""
    op = predicate.op
    if op in ("empty", "not_empty"):
        return value.is_(None) if op == "empty" else value.is_not(None)
    if op == "contains":
        raise QueryError("bad_operator", name=predicate.reference.name, op=op)
    rounded = sa.func.round(value.op("*", precedence=8)(sa.literal_column("1e6")))
    test = _value_test(
        rounded, op, [round(_converted("number", each, predicate) * 1e6, 0) for each in predicate.values]
    )
    return sa.not_(test) | value.is_(None) if op in _NEGATIVE else test


def exact_test(times: TimeSql, field: DataField, value: Expression, values: tuple[Any, ...]) -> Expression:
    """For keys and row rules. A value of the wrong type matches nothing, and no collation makes two values one."""
    if field.type == "time":
        periods = [read_period(str(each), times.today) for each in values]
        return sa.or_(*(times.within(field, value, each.first, each.last) for each in periods))
    wanted = [each for each in (_conversion(field.type, each) for each in values) if each is not None]
    if field.type != "text":
        return _value_test(as_boolean(field, value) if field.type == "boolean" else value, "in", wanted)
    value = value if field.storage == "text" else sa.cast(value, sa.String)
    if field.caseless:
        words = {word.lower(): stored for stored, others in field.values.items() for word in others}
        wanted = [words.get(each.strip().lower(), each.strip()) for each in wanted]
        return sa.func.lower(sa.func.trim(value)).in_([sa.func.lower(each) for each in wanted])
    if times.dialect != "mysql":
        return _value_test(value, "in", wanted)
    exact = sa.cast(value, mysql.CHAR(charset="utf8mb4")).collate("utf8mb4_bin")
    return _value_test(value, "in", wanted) & _value_test(exact, "in", wanted)


def _value_test(value: Expression, op: str, wanted: list[Any]) -> Expression:
    literals = [sa.literal(each) for each in wanted]
    if op in _ORDERINGS:
        test: Expression = _ORDERINGS[op](value, literals[0])
        return test
    return value == literals[0] if len(literals) == 1 else value.in_(literals) if literals else sa.false()


def _time_test(times: TimeSql, field: DataField, value: Expression, predicate: Predicate) -> Expression:
    periods = [read_period(each if isinstance(each, Period) else str(each), times.today) for each in predicate.values]
    if predicate.op not in _ORDERINGS:
        return sa.or_(sa.false(), *(times.within(field, value, each.first, each.last) for each in periods))
    first, last, day = periods[0].first, periods[0].last, timedelta(1)
    try:
        bounds = {">": (last + day, None), ">=": (first, None), "<": (None, first - day), "<=": (None, last)}
    except OverflowError:
        raise QueryError("bad_period", value=periods[0]) from None
    return times.within(field, value, *bounds[predicate.op])


def _converted(kind: str, value: object, predicate: Predicate) -> Any:
    if (converted := _conversion(kind, value)) is None:
        raise QueryError("bad_value", name=predicate.reference.name, value=str(value)[:80])
    return converted


def _conversion(kind: str, value: object) -> Any:
    if kind == "text":
        return _text(value)
    if kind == "boolean":
        return _TRUTHS.get(str(value).strip().lower())
    with suppress(InvalidOperation):
        amount = Decimal(int(value)) if isinstance(value, bool) else Decimal(str(value).strip())
        if amount.is_finite() and math.isfinite(float(amount)) and abs(amount) < 10**30:
            return int(amount) if amount == amount.to_integral_value() and abs(amount) < 2**63 else float(amount)
    return None


def _text(value: object) -> str:
    return str(value).replace("\0", "\ufffd")  # PostgreSQL fails on NUL, where finding nothing is the answer.
