"""One tenant's instance of a domain: its resources, and its tools fitted to its settings."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from pydantic import BaseModel

from reachbot._tools.domain import Domain, DomainTool
from reachbot._tools.signatures import FunctionHandler, Signature
from reachbot._tools.spec import Schema, ToolSpec
from reachbot._tools.undo_functions import in_domain, undo_tool
from reachbot._types.digest import digest


@dataclass(frozen=True, slots=True)
class Instance:
    tools: Mapping[str, ToolSpec]
    switched_off: Mapping[str, ToolSpec]
    """Not offered, but a declared tool may still replace one and keep its schema and preview."""


@asynccontextmanager
async def open_domain(domain: Domain, name: str, settings: BaseModel | None) -> AsyncIterator[Instance]:
    """Raises `ValueError` for settings or signatures that cannot work."""
    async with AsyncExitStack() as stack:
        resources = await stack.enter_async_context(domain._lifespan(settings)) if domain._lifespan else None
        tailoring = domain._tailor(settings, resources) if domain._tailor else {}
        check = partial(domain._check, settings, resources) if domain._check else None
        restrict = partial(domain._restrict, settings, resources) if domain._restrict else None
        of_domain: dict[str, Any] = {
            "settings": settings,
            "resources": resources,
            "check_domain": check,
            "understand": domain._understand,
            "restrict": restrict,
        }
        revealed = _revealed(settings.model_dump() if settings else None)
        tools: dict[str, ToolSpec] = {}
        switched_off: dict[str, ToolSpec] = {}
        for tool in domain._tools.values():
            # A pool a tool, so that one that hangs takes no other's threads.
            threads = ThreadPoolExecutor(tool.options["concurrency"], f"{name}.{tool.name}")
            stack.callback(threads.shutdown, wait=False, cancel_futures=True)
            spec = await asyncio.to_thread(_spec, tool, name, revealed, tailoring, threads)
            spec = in_domain(replace(spec, undo=tool.inverse, **of_domain))
            available = tool.available is None or tool.available(settings)
            (tools if available else switched_off)[spec.name] = spec
            if available and tool.undo_function:
                inverse = undo_tool(spec, tool.undo_function, _inspected(tool.function)[0], threads)
                tools[inverse.name] = inverse
        yield Instance(tools, switched_off)


def _spec(
    tool: DomainTool[..., Any],
    prefix: str,
    revealed_settings: Any,
    tailoring: Mapping[str, Mapping[str, Any] | None],
    threads: ThreadPoolExecutor,
) -> ToolSpec:
    signature, schema, source = _inspected(tool.function)
    properties = {
        name: {**part, **extra}
        for name, part in schema["properties"].items()
        if (extra := tailoring.get(name, {})) is not None
    }
    return ToolSpec(
        name=f"{prefix}.{tool.name}",
        parameters={**schema, "properties": properties},
        run=FunctionHandler(tool.function, signature, threads),
        preview=tool.preview_function and FunctionHandler(tool.preview_function, signature, threads),
        all_rows=tool.all_rows_function and FunctionHandler(tool.all_rows_function, signature, threads, streams=True),
        check=signature.check,
        definition=digest(source, schema, revealed_settings),
        **tool.options,
    )


@lru_cache(maxsize=4096)
def _inspected(function: Callable[..., Any]) -> tuple[Signature, Schema, str]:
    """Its signature, schema and source, which are the same for every tenant."""
    signature, source = Signature(function), ""
    with suppress(OSError):
        source = inspect.getsource(function)
    return signature, signature.schema(), source


def _revealed(value: Any) -> Any:
    """A database URL is a secret, and a card must not survive its change."""
    if isinstance(value, dict):
        return {str(key): _revealed(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return value.get_secret_value() if hasattr(value, "get_secret_value") else value
