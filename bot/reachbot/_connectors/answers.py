"""Reading what a system answered, within the limits."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from pydantic import JsonValue
from pydantic_core import from_json

from reachbot._connectors.failures import may_have_run, refusal
from reachbot._connectors.section import ConnectorSection
from reachbot._types.json_values import is_finite_and_shallow

MAX_BYTES = 10 * 1024 * 1024
_READ_ON_THE_LOOP = 100_000


async def read_answer(size: int, read: Callable[[], JsonValue]) -> JsonValue:
    """Reading 10 MiB of JSON takes half a second, which other tools must not wait for."""
    return read() if size < _READ_ON_THE_LOOP else await asyncio.to_thread(read)


def decoded(body: bytes, charset: str = "utf-8") -> str:
    try:
        return body.decode(charset).removeprefix("\ufeff")
    except (ValueError, LookupError):
        raise may_have_run("unreadable_response") from None


def parse_json(text: str) -> JsonValue:
    try:
        return within_limits(from_json(text, allow_inf_nan=False))
    except ValueError:
        raise may_have_run("unreadable_response") from None


def within_limits(value: JsonValue) -> JsonValue:
    if not is_finite_and_shallow(value):
        raise may_have_run("unreadable_response")
    return value


class Picker:
    """A JMESPath expression from the config. None stands for the whole answer."""

    def __init__(self, section: ConnectorSection, key: str, source: str | None) -> None:
        self._writes = section.spec.writes
        try:
            self._path = jmespath.compile(source) if source else None
            with suppress(JMESPathTypeError):  # Only a search finds a misspelt function.
                jmespath.search(source or "@", {})
        except JMESPathError:
            raise section.error("write a JMESPath expression, such as data.parcel or items[0]", key) from None

    def find(self, answer: JsonValue) -> JsonValue:
        try:
            return self._path.search(answer) if self._path else answer
        except JMESPathError:
            return None

    def result(self, answer: JsonValue) -> JsonValue:
        """A null that the system sent means "not found". A key that is missing means that its API has changed."""
        if (found := self.find(answer)) is not None:
            return found
        if self.find(_nulls_marked(answer)) is None:
            raise may_have_run("unexpected_response")
        if self._writes:
            return None
        raise refusal("not_found")


class _Null(list[Any]):
    """Stands for null, and gives itself for any field and for the first or last item."""

    def __init__(self) -> None:
        super().__init__([self])

    def get(self, _key: str) -> Self:
        return self


def _nulls_marked(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {key: _nulls_marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_nulls_marked(item) for item in value or [None]]
    return _Null() if value is None else value
