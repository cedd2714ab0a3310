"""Makes a tool of a function that was declared with `@tool.undo`."""

import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from reachbot._tools.signatures import FunctionHandler, Signature
from reachbot._tools.spec import UNDOES, ToolSpec
from reachbot._types.context import ToolContext
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.phrases import each_language, plain

_KEPT = ("preview", "result")


def undo_tool(of: ToolSpec, function: Callable[..., Any], signature: Signature, threads: Executor) -> ToolSpec:
    """Whoever may use the tool `of` may use this one, and only by undoing a call of it. Raises `ValueError`."""
    assert of.undo
    declared = inspect.signature(function)
    own = [each for each in declared.parameters.values() if each.name not in _KEPT or each.name in signature.names]
    kept_names = declared.parameters.keys() - {each.name for each in own}

    def handler(kept: dict[str, Any]) -> FunctionHandler:
        with_kept: Any = partial(function, **kept)
        with_kept.__signature__, with_kept.__name__ = declared.replace(parameters=own), function.__name__
        return FunctionHandler(with_kept, signature, threads)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        kept = await context.recall(str(arguments[UNDOES]))
        given = {name: kept.get(name) if isinstance(kept, dict) else None for name in kept_names}
        return await handler(given)(context, arguments)

    handler({})  # It refuses a function that takes what the tool does not.
    return ToolSpec(
        name=of.undo.tool,
        description=inspect.getdoc(function) or of.description,
        title=each_language(lambda language: plain("undo.title", language, title=of.label(language))),
        action="update",
        parameters={**of.parameters, "properties": {**of.properties, UNDOES: {"type": "string"}}},
        run=run,
        definition=digest(of.definition, function.__name__),
        sensitive=of.sensitive,
        timeout=of.timeout,
        concurrency=of.concurrency,
        companion_of=of.name,
        settings=of.settings,
        resources=of.resources,
    )


def in_domain(spec: ToolSpec) -> ToolSpec:
    """A Python tool names its inverse without the prefix, which is the instance's."""
    return replace(spec, undo=spec.undo and replace(spec.undo, tool=f"{spec.target}.{spec.undo.tool}"))
