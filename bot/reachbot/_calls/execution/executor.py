"""Runs any kind of tool under its timeout, retries, breaker and concurrency cap."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace

from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._calls.execution.breaker import Breaker
from reachbot._calls.execution.result_checks import ResultChecker
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._guard.guard import DeniedError
from reachbot._observe.logs import tool_log
from reachbot._store.protocol import StoreDownError
from reachbot._tools.spec import Handler, ToolSpec
from reachbot._types.backoff import backoff
from reachbot._types.context import BackendError, ToolContext, ToolError
from reachbot._types.intent import Arguments

_CACHED_RESULTS, _LARGEST_CACHED = 1000, 100_000
_ALL_ROWS_TIMEOUT, _LARGEST_ALL_ROWS = 120.0, 100
_LONGEST_BACKOFF = 4.0
_NOT_TRIED = ("BREAKER_OPEN", "BUSY")


@dataclass(slots=True)
class _ToolLimits:
    tool: ToolSpec
    breaker: Breaker
    slots: asyncio.Semaphore
    checker: ResultChecker


@dataclass(slots=True)
class Write:
    """What the runner of a stored call needs to know of its write."""

    before_sending: Callable[[], Awaitable[None]]
    """Runs before each try, when nothing else can delay it. If it raises, nothing is sent."""
    unfinished: "asyncio.Task[ToolResult] | None" = field(default=None, init=False)
    """The last try, if it outlived its timeout and may still bring a result."""


class Executor:
    """Runs a tool under its limits. There is one for each tenant, kept across reloads."""

    def __init__(self, clock: Callable[[], float], on_breaker: Callable[[str, bool], None]) -> None:
        self._clock = clock
        self._on_breaker = on_breaker
        self._gates: dict[str, _ToolLimits] = {}
        self._cache: OrderedDict[str, tuple[float, JsonValue]] = OrderedDict()

    def open_breakers(self, among: Collection[str]) -> list[str]:
        return sorted(name for name, gate in self._gates.items() if gate.breaker.is_open and name in among)

    def cached(self, key: str) -> ToolResult | None:
        expires, result = self._cache.get(key, (0.0, None))
        return ToolResult(status="ok", result=result) if expires > self._clock() else None

    def keep(self, key: str, result: JsonValue, seconds: float) -> None:
        if len(to_json(result)) <= _LARGEST_CACHED:
            self._cache[key] = (self._clock() + seconds, result)
        if len(self._cache) > _CACHED_RESULTS:
            self._cache.popitem(last=False)

    async def preview(self, tool: ToolSpec, handler: Handler, context: ToolContext, arguments: Arguments) -> ToolResult:
        reading = replace(tool, name=f"{tool.name} (preview)", action="query", run=handler, returns=None, fields=())
        return await self.run(reading, context, arguments)

    async def all_rows(
        self, tool: ToolSpec, handler: Handler, context: ToolContext, arguments: Arguments
    ) -> ToolResult:
        timeout = max(tool.timeout, _ALL_ROWS_TIMEOUT)
        whole = replace(tool, name=f"{tool.name} (all rows)", run=handler, returns=None, timeout=timeout, retries=0)
        return await self.run(replace(whole, concurrency=2, largest_result=_LARGEST_ALL_ROWS), context, arguments)

    async def run(
        self, tool: ToolSpec, context: ToolContext, arguments: Arguments, write: Write | None = None
    ) -> ToolResult:
        if tool.writes and write is None:
            raise RuntimeError("a write runs only as a stored call")
        gate = self._gate(tool)
        ending = await self._try(gate, tool, context, arguments, write)
        for retry in range(tool.retries if tool.idempotent or not tool.writes else 0):
            if not ending.fault or ending.code in (*_NOT_TRIED, "BAD_RESULT") or gate.breaker.is_open:
                break
            await asyncio.sleep(backoff(retry, first=1, longest=_LONGEST_BACKOFF))
            again = await self._try(gate, tool, context, arguments, write)
            # A later refusal does not prove that an earlier, doubtful try did nothing.
            if again.status == "ok" or (ending.status != "unknown" and again.code not in _NOT_TRIED):
                ending = again
        return ending

    def _gate(self, tool: ToolSpec) -> _ToolLimits:
        gate = self._gates.get(tool.name)
        if gate is None or (gate.tool is not tool and _limits(gate.tool) != _limits(tool)):
            gate = _ToolLimits(tool, Breaker(self._clock), asyncio.Semaphore(tool.concurrency), ResultChecker(tool))
            self._gates[tool.name] = gate
        return gate

    async def _try(
        self, gate: _ToolLimits, tool: ToolSpec, context: ToolContext, arguments: Arguments, write: Write | None
    ) -> ToolResult:
        if not gate.breaker.admits():
            return ToolResult.failure("error", "BREAKER_OPEN", tool=tool.name)
        try:
            async with asyncio.timeout(tool.timeout):
                await gate.slots.acquire()
        except TimeoutError:
            return ToolResult.failure("timeout", "BUSY", tool=tool.name)
        if write and tool.writes:
            ending = await self._write(gate, tool, context, arguments, write)
        else:
            ending = await self._read(gate, tool, context, arguments, write)
        was_open = gate.breaker.is_open
        gate.breaker.record(failed=ending.fault)
        if gate.breaker.is_open != was_open:
            tool_log.warning("the breaker of {} {}", tool.name, "closed" if was_open else "opened")
            self._on_breaker(tool.name, not was_open)
        return ending

    async def _read(
        self, gate: _ToolLimits, tool: ToolSpec, context: ToolContext, arguments: Arguments, write: Write | None
    ) -> ToolResult:
        try:
            if write:
                await write.before_sending()
            async with asyncio.timeout(tool.timeout):
                return await _invoke(gate, tool, context, arguments)
        except TimeoutError:
            return ToolResult.failure("timeout", "TIMEOUT", tool=tool.name, seconds=tool.timeout)
        finally:
            gate.slots.release()

    async def _write(
        self, gate: _ToolLimits, tool: ToolSpec, context: ToolContext, arguments: Arguments, write: Write
    ) -> ToolResult:
        if write.unfinished:
            write.unfinished.cancel()
        try:
            await write.before_sending()
            task = write.unfinished = asyncio.create_task(_invoke(gate, tool, context, arguments))
            await asyncio.wait([task], timeout=tool.timeout)
        finally:
            # Also if it hangs on, or it would outlast the backend's recovery. The breaker bounds how many do.
            gate.slots.release()
        if task.done():
            write.unfinished = None
            return task.result()
        if tool.stops_on_timeout:
            task.cancel()
            write.unfinished = None
        return ToolResult.failure("unknown", "TIMEOUT", tool=tool.name, seconds=tool.timeout)


def _limits(tool: ToolSpec) -> tuple[object, ...]:
    return tool.definition, tool.concurrency, tool.returns, tool.fields, tool.sensitive


async def _invoke(gate: _ToolLimits, tool: ToolSpec, context: ToolContext, arguments: Arguments) -> ToolResult:
    try:
        result = await gate.checker.checked(await tool.run(context, arguments))
    except BackendError as error:
        return ToolResult.refusal(
            "unknown" if tool.writes and error.may_have_run else "error", error, fault=True, own=True
        )
    except DeniedError as error:
        return ToolResult.refusal("denied", error)
    except ToolError as error:
        return ToolResult.refusal("error", error, own=True)
    except (Exception, SystemExit) as error:
        if isinstance(error, StoreDownError) and not tool.writes:
            raise
        tool_log.opt(exception=error).error("{} raised", tool.name)
        return ToolResult.failure("unknown" if tool.writes else "error", "TOOL_FAILED", tool=tool.name)
    return ToolResult(status="ok", result=result)
