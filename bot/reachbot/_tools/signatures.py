"""A typed Python function as a JSON Schema and a handler."""

import inspect
import math
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import aclosing, closing, nullcontext, suppress
from dataclasses import fields
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from reachbot._tools.arguments import invalid_argument
from reachbot._types.cancellation import cancellable, in_thread
from reachbot._types.context import ToolContext
from reachbot._types.defaults import MOST_ROWS
from reachbot._types.intent import Arguments
from reachbot._types.json_values import MAX_DEPTH
from reachbot._types.messages import File
from reachbot._types.tables import Table

_ANY: TypeAdapter[Any] = TypeAdapter(Any)
_PLAIN_TYPES = (str, int, float, bool)


class _FileReference(str):
    """The value of an argument typed `File`, until the file is loaded."""


_FileArgument = Annotated[str, Field(json_schema_extra={"format": "file"}), AfterValidator(_FileReference)]


class Signature:
    """The parameters of a tool's function, after the context."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = _parameters(function)
        self.names = {parameter.name for parameter in parameters}
        # The types of the context and the result may be imported only for a type checker.
        written = {each.name: each.annotation for each in parameters if each.annotation is not each.empty}
        scope = getattr(inspect.unwrap(function), "__globals__", {})
        hints = get_type_hints(SimpleNamespace(__annotations__=written), scope, include_extras=True)
        # Fields get neutral names, so that an argument may be called `json`, `schema` or `model_name`.
        declared: dict[str, Any] = {f"argument{index}": _field(each, hints) for index, each in enumerate(parameters)}
        self._model: type[BaseModel] = create_model(
            "Arguments", __config__=ConfigDict(regex_engine="python-re"), **declared
        )

    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema()
        definitions = schema.get("$defs", {})
        properties = {name: _simplified(part, definitions) for name, part in schema["properties"].items()}
        nested = {"$defs": definitions} if "$ref" in str(properties) else {}
        return {"type": "object", "properties": properties, "required": schema.get("required", []), **nested}

    def convert(self, arguments: Arguments) -> dict[str, Any]:
        try:
            values = self._model.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            raise invalid_argument(str(first["loc"][0]), first["msg"]) from None
        return {str(field.alias): getattr(values, name) for name, field in self._model.model_fields.items()}

    def check(self, arguments: Arguments) -> None:
        self.convert(arguments)


class FunctionHandler:
    """Calls a tool's function with the arguments that it names, in a thread unless it is a coroutine."""

    def __init__(
        self, function: Callable[..., Any], signature: Signature, threads: Executor, *, streams: bool = False
    ) -> None:
        self._function = function
        self._signature = signature
        self._threads = threads
        self._streams = streams
        self.takes = [parameter.name for parameter in _parameters(function)]
        if unknown := sorted(set(self.takes) - signature.names):
            kind = "all_rows" if streams else "preview"
            raise ValueError(f"the {kind} {function.__name__} takes {unknown[0]}, which its tool does not")

    async def __call__(self, context: ToolContext, arguments: Arguments) -> JsonValue:
        values = self._signature.convert(arguments)
        taken = {name: await _loaded(values[name], context) for name in self.takes}
        call = partial(self._function, context, **taken)
        if inspect.iscoroutinefunction(self._function):
            with cancellable():  # For what it hands to `asyncio.to_thread`.
                result = await call()
        else:
            result = await in_thread(call, self._threads)
            if inspect.isawaitable(result):  # A plain decorator hides that a function is a coroutine.
                result = await result
        if not self._streams:
            return _result_as_json(result)
        if inspect.isasyncgen(result):
            result = await _first_rows_async(result)
        return await in_thread(partial(_rows_as_json, result), self._threads)


async def _loaded(value: Any, context: ToolContext) -> Any:
    return await context.file(str(value)) if isinstance(value, _FileReference) else value


def _result_as_json(result: Any) -> JsonValue:
    if isinstance(result, Table):
        names = [column.name for column in result.columns]
        rows = [dict(zip(names, row, strict=True)) for row in _first_rows(result.rows)]
        shape = {field.name: getattr(result, field.name) for field in fields(result)}
        result = {**shape, "rows": rows, "total": max(result.total or 0, len(rows))}
    return _as_json(_ANY.dump_python(result), MAX_DEPTH)


def _rows_as_json(result: Any) -> JsonValue:
    return _result_as_json(result if isinstance(result, Table) else _first_rows(result))


def _first_rows(rows: Iterable[Any]) -> list[Any]:
    with closing(rows) if isinstance(rows, Generator) else nullcontext():
        return list(islice(rows, MOST_ROWS + 1))


async def _first_rows_async(rows: AsyncGenerator[Any, Any]) -> list[Any]:
    kept = []
    async with aclosing(rows):
        async for row in rows:
            kept.append(row)
            if len(kept) > MOST_ROWS:
                break
    return kept


@lru_cache(maxsize=4096)
def _parameters(function: Callable[..., Any]) -> tuple[inspect.Parameter, ...]:
    parameters = tuple(inspect.signature(function).parameters.values())
    named = all(each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters[1:])
    if not (parameters and _may_be_the_context(parameters[0]) and named):
        raise ValueError(f"{function.__name__} must take the context first, and then only named arguments")
    return parameters[1:]


def _may_be_the_context(parameter: inspect.Parameter) -> bool:
    hint = parameter.annotation
    is_argument = get_origin(hint) is Annotated or any(hint in (kind, kind.__name__) for kind in _PLAIN_TYPES)
    return not is_argument and parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)


def _field(parameter: inspect.Parameter, hints: Mapping[str, Any]) -> tuple[Any, Any]:
    name, default = parameter.name, parameter.default
    hint = hints.get(name, type(default) if type(default) in (*_PLAIN_TYPES, list, dict) else str)
    hint = _with_file_references(hint)
    if isinstance(default, FieldInfo):
        return Annotated[hint, default], Field(alias=name)
    return hint, Field(alias=name) if default is parameter.empty else Field(default, alias=name)


def _with_file_references(hint: Any) -> Any:
    if hint is File:
        return _FileArgument
    parts = get_args(hint)
    if get_origin(hint) is Annotated and (inner := _with_file_references(parts[0])) is not parts[0]:
        return Annotated[inner, *parts[1:]]
    if get_origin(hint) in (Union, UnionType) and len(parts) == 2 and NoneType in parts:
        given = parts[parts[0] is NoneType]
        return hint if (inner := _with_file_references(given)) is given else inner | None
    return hint


def _simplified(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """Lift `X | None`, an enum's definition and a decimal's number to the top, where the matcher and models look."""
    own = {key: value for key, value in schema.items() if key != "title" and (key, value) != ("default", None)}
    if "$ref" in own:
        return {**_simplified(definitions[own.pop("$ref").rpartition("/")[2]], {}), **own} if definitions else own
    options = [option for option in own.get("anyOf", ()) if option.get("type") != "null"]
    is_decimal = [option.get("type") for option in options] == ["number", "string"]
    if len(options) == 1 or is_decimal:
        del own["anyOf"]
        if is_decimal and isinstance(own.get("default"), str):  # Pydantic writes a decimal as text.
            with suppress(ValueError):
                own["default"] = float(own["default"])
        return {**_simplified(options[0], definitions), **own}
    return own


def _as_json(value: Any, depth: int) -> JsonValue:
    """Unlike pydantic's own JSON mode, this keeps decimals as numbers, which guard rules compare."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            raise ValueError("the result holds NaN or infinity")
        return float(value)
    if depth == 0:
        raise ValueError(f"the result is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, depth - 1) for item in value]
    converted: JsonValue = to_jsonable_python(value)
    return converted
