"""`mcp_servers`: one server's tools, and the task that keeps it connected."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from loguru import logger
from pydantic import JsonValue

from reachbot._config.declared import McpServer, ToolOptions
from reachbot._config.problems import ConfigError
from reachbot._connectors.failures import not_run, quoted, refusal
from reachbot._connectors.schemas import UnreadableSchemaError, normalize_parameters
from reachbot._connectors.section import Place, UnhealthyError
from reachbot._connectors.specs import check_options, restated
from reachbot._connectors.threads import Threads
from reachbot._connectors.web import tls_context
from reachbot._tools.offline import OFFLINE
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import BackendError, ToolContext
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.suggest import suggestion

if TYPE_CHECKING:
    from reachbot._connectors.mcp_session import Listed, McpSession

_START_TIMEOUT = 25.0
_LONGEST_PAUSE = 15.0


class McpToolSource:
    """Keeps one server connected, and offers what it lists as tools."""

    def __init__(
        self, name: str, settings: McpServer, place: Place, definition: str, on_change: Callable[[], None]
    ) -> None:
        place.need_extra("mcp", "mcp")
        for tool, options in settings.tools.items():
            check_options(options, replace(place, path=(*place.path, "tools", tool)))
        self.tools: Sequence[ToolSpec] = ()
        """They stay while the server is down, so that a call says what is wrong."""
        self.tried = asyncio.Event()
        self._name, self._settings, self._place = name, settings, place
        self._definition, self._on_change = definition, on_change
        self._signer, self._tls = place.signer(settings.credential), tls_context(place, settings.tls)
        self._listed: dict[str, Listed] = {}
        self._session: McpSession | None = None
        self._up, self._suspect = asyncio.Event(), asyncio.Event()
        self._calls = 0
        self._trouble = ""
        if OFFLINE.get():
            self.tried.set()
        else:
            self._task = asyncio.create_task(self._keep_connected())
            place.stack.push_async_callback(self._close)

    async def probe(self) -> None:
        await self.tried.wait()
        if not self._session:
            raise UnhealthyError(f"the server does not answer: {self._trouble}")
        for name in (*self._settings.read_only, *self._settings.atomic, *self._settings.tools):
            if not any(fnmatchcase(listed, name) for listed in self._listed):
                raise UnhealthyError(f"the server offers no tool {name}{suggestion(name, self._listed)}")

    async def _keep_connected(self) -> None:
        # The SDK takes over a second to import, which the bot's start does not wait for.
        module = await Threads(1).run(partial(import_module, "reachbot._connectors.mcp_session"))
        connect = partial(module.open_session, self._name, self._settings, self._place.folder, self._signer, self._tls)
        pause = 0.25
        while True:
            try:
                async with asyncio.timeout(_START_TIMEOUT) as starting, connect() as session:
                    self._adopt(await session.list_tools())
                    starting.reschedule(None)
                    pause = 0.25
                    await self._watch(session)
            except Exception as error:  # noqa: BLE001 - whatever ended the session, the next one starts
                if self._task.cancelling():  # The SDK raised this in place of the cancellation.
                    return
                self._trouble = _reason(error)
                logger.warning("MCP server {} is down: {}", self._name, self._trouble)
            self.tried.set()
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _watch(self, session: "McpSession") -> None:
        self._session = session
        self._up.set()
        self.tried.set()
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._settings.probe_every):
                        await self._suspect.wait()
                self._suspect.clear()
                try:
                    async with asyncio.timeout(self._settings.timeout):
                        self._adopt(await session.list_tools())
                except TimeoutError:
                    if not self._calls:  # A server may be silent only because it is busy with one.
                        raise
                self._up.set()
        finally:
            self._session = None
            self._up.clear()

    def _adopt(self, listing: "Sequence[Listed]") -> None:
        listed = {tool.name: tool for tool in listing if _among(tool.name, self._settings.include)}
        if listed != self._listed:
            self._listed = listed
            self.tools = [spec for name, own in _own_names(listed).items() if (spec := self._spec(listed[name], own))]
            self._on_change()

    def _spec(self, tool: "Listed", own_name: str) -> ToolSpec | None:
        try:
            return self._offered(tool, own_name)
        except (ConfigError, UnreadableSchemaError) as error:
            logger.warning("MCP server {}'s tool {} is left out: {}", self._name, tool.name, error)
            return None

    def _offered(self, tool: "Listed", own_name: str) -> ToolSpec:
        parameters = {"type": "object", "properties": {}, **normalize_parameters(tool.parameters, lenient=True)}
        options = self._settings.tools.get(tool.name, ToolOptions())
        action = options.action or ("query" if _among(tool.name, self._settings.read_only) else "update")
        # The definition is a digest of this form, which must stay as it is for open cards to hold.
        parts = (tool.parameters.get("properties") or {}).items()
        properties: dict[str, JsonValue] = {
            name: {} if part is True else part for name, part in parts if part is not False
        }
        base = ToolSpec(
            name=f"{self._name}.{own_name}",
            description=tool.description or tool.name,
            title=tool.title,
            action=action,
            parameters={**tool.parameters, "properties": properties},
            run=partial(self._call, tool, action == "query"),
            definition=digest(self._definition, tool.name, tool.description),
            timeout=self._settings.timeout,
        )
        place = replace(self._place, path=(*self._place.path, "tools", tool.name))
        spec = restated(base, options, place)
        return replace(spec, parameters=parameters) if options.parameters is None else spec

    async def _call(self, tool: "Listed", reads: bool, context: ToolContext, arguments: Arguments) -> JsonValue:
        session = await self._reached(surely=not reads)
        if self._listed.get(tool.name) != tool:
            raise refusal("tool_changed")
        harmless = reads or _among(tool.name, self._settings.atomic)
        self._calls += 1
        try:
            return await session.call(tool.name, arguments, context, writes=not reads, harmless=harmless)
        except (BackendError, asyncio.CancelledError):
            self._suspect.set()
            raise
        finally:
            self._calls -= 1

    async def _reached(self, *, surely: bool) -> "McpSession":
        """A write to a server that died unnoticed would have an unknown outcome, so `surely` asks it first."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings.timeout / 2):
                while await self._up.wait():
                    with suppress(UnhealthyError):
                        if (session := self._session) and surely:
                            self._adopt(await session.list_tools())
                        if session:
                            return session
                    self._up.clear()
                    self._suspect.set()
        self._suspect.set()
        raise not_run("unreachable")

    async def _close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])


def _own_names(listed: Collection[str]) -> dict[str, str]:
    """Where several names would become one, each that had to change gets an ending that follows from it alone."""
    plain = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in listed}
    uses = Counter(plain.values())
    return {
        name: own if own == name or uses[own] == 1 else f"{own.strip('_') or 'tool'}_{digest(name)[:8]}"
        for name, own in plain.items()
    }


def _among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return quoted(str(error.__cause__ or "") or str(error) or type(error).__name__)
