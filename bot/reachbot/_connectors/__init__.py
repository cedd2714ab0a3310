"""Tools that the config declares, and those of its MCP servers.

A connector is a module named for its key, with `connect(settings, section) -> Connection`. `connect` opens nothing that
could make it wait. Its `run` makes one try; timeouts, retries and the breaker are the executor's. A connector that
comes with its own arguments and reply also has `with_defaults(blank, settings) -> ToolSpec`.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NoReturn, TypeVar

from reachbot._config.declared import CONNECTORS, DeclaredTool
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._config.schema import Tenant
from reachbot._connectors.mcp import McpToolSource
from reachbot._connectors.section import Connection, Place, Signer, UnhealthyError
from reachbot._connectors.signers import OAuth2, open_signer
from reachbot._connectors.specs import fingerprint, for_another_system, restated
from reachbot._tools.spec import ToolSpec
from reachbot._types.digest import digest
from reachbot._types.suggest import suggestion

K = TypeVar("K", str, int)

_PROBE_TIMEOUT = 30.0


class Declared:
    """One tenant's declared tools and MCP servers, with the credentials that they use."""

    def __init__(self, tenant: Tenant, place: Place, replaceable: Mapping[str, ToolSpec]) -> None:
        self.changed = asyncio.Event()
        """Set when `tools` has changed. Whoever acts on that clears it."""
        self._tenant = tenant
        self.replaceable = replaceable
        self._signers: dict[str, Signer] = {}
        self._place = replace(place, signers=self._signers)
        self._tools: dict[str, ToolSpec] = {}
        self._servers: list[McpToolSource] = []
        self._probes: dict[KeyPath, Callable[[], Awaitable[object]]] = {}
        self._add_all("credentials", list(tenant.credentials), self._add_credential)
        self._add_all("tools", range(len(tenant.tools)), self._add_tool)
        self._add_all("mcp_servers", list(tenant.mcp_servers), self._add_server)

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """An MCP server's join once it has answered, and never take the place of another tool."""
        taken = self._tools.keys() | self.replaceable.keys()
        served = (tool for server in self._servers for tool in server.tools if tool.name not in taken)
        return (*self._tools.values(), *served)

    async def settled(self) -> None:
        """Wait until each MCP server has answered or failed once, for a command that needs `tools` whole."""
        for server in self._servers:
            await server.tried.wait()

    async def check_live(self) -> list[Problem]:
        few_at_a_time = asyncio.Semaphore(16)

        async def tried(path: KeyPath) -> Problem | None:
            try:
                async with few_at_a_time, asyncio.timeout(_PROBE_TIMEOUT):
                    await self._probes[path]()
            except (UnhealthyError, TimeoutError) as error:
                return Problem(path, str(error) or f"no answer in {_PROBE_TIMEOUT:.0f} seconds")
            return None

        return [problem for problem in await asyncio.gather(*map(tried, self._probes)) if problem]

    def _add_all(self, section: str, keys: Sequence[K], add: Callable[[K, Place], None]) -> None:
        problems: list[Problem] = []
        for key in keys:
            try:
                add(key, replace(self._place, path=(*self._place.path, section, key)))
            except ConfigError as error:
                problems += error.problems
        if problems:
            raise ConfigError(*problems)

    def _add_credential(self, name: str, place: Place) -> None:
        signer = self._signers[name] = open_signer(self._tenant.credentials[name], place)
        if isinstance(signer, OAuth2):
            self._probes[place.path] = signer.probe

    def _add_server(self, name: str, place: Place) -> None:
        settings = self._tenant.mcp_servers[name]
        definition = fingerprint(settings, self._tenant.credentials, place.folder)
        self._servers.append(server := McpToolSource(name, settings, place, definition, self.changed.set))
        self._probes[place.path] = server.probe

    def _add_tool(self, index: int, place: Place) -> None:
        entry = self._tenant.tools[index]
        if entry.name in self._tools:
            raise place.error(f"{entry.name} is declared twice", "name")
        if kind := entry.connector:
            self._tools.update((tool.name, tool) for tool in self._connected(entry, kind, place))
        elif base := self.replaceable.get(entry.name):
            if "action" in entry.model_fields_set and entry.action != base.action:
                raise place.error(f"the domain's code still runs, so the action stays {base.action}", "action")
            self._tools[entry.name] = restated(base, entry, place)
        else:
            hint = suggestion(entry.name, self.replaceable)
            raise place.error(f"add one of {', '.join(CONNECTORS)}, or name a domain's tool{hint}")

    def _connected(self, entry: DeclaredTool, kind: str, place: Place) -> list[ToolSpec]:
        if kind == "grpc":
            replace(place, path=(*place.path, kind)).need_extra("grpc", "grpc_reflection")
        module, settings = import_module(f"{__name__}.{kind}"), getattr(entry, kind)
        if base := self.replaceable.get(entry.name):
            base = for_another_system(base, entry.returns)
        else:
            base = _blank(entry, place)
            base = module.with_defaults(base, settings) if hasattr(module, "with_defaults") else base
        spec = restated(base, entry, place)
        reach = fingerprint(settings, self._tenant.credentials, place.folder)
        spec = replace(spec, definition=digest(spec.definition, reach))
        section = place.section(kind, spec, entry.connect_timeout)
        if section.file_arguments and kind != "http":
            raise section.error(
                f"{min(section.file_arguments)} has format: file, and only the http connector sends a file"
            )
        connection: Connection = module.connect(settings, section)
        if connection.probe:
            self._probes[section.path] = connection.probe
        spec = replace(spec, run=connection.run, sends=connection.sends, stops_on_timeout=connection.stops_on_timeout)
        return [replace(spec, all_rows=connection.all_rows), *connection.companions]


@asynccontextmanager
async def declared_tools(
    tenant_name: str, tenant: Tenant, *, folder: Path, replaceable: Mapping[str, ToolSpec]
) -> AsyncIterator[Declared]:
    """Raises `ConfigError`. It waits for no backend."""
    async with AsyncExitStack() as stack:
        yield Declared(
            tenant, Place(path=("tenants", tenant_name), folder=folder, signers={}, stack=stack), replaceable
        )


def _blank(entry: DeclaredTool, place: Place) -> ToolSpec:
    async def unconnected(*_: object) -> NoReturn:
        raise AssertionError("the connector's run takes this one's place")

    if not entry.description:
        raise place.error("add a description: what the tool does and what it needs")
    if not entry.action:
        raise place.error("add an action: query, create, update, delete or send")
    return ToolSpec(
        name=entry.name,
        description=entry.description,
        action=entry.action,
        parameters={"type": "object", "properties": {}},
        run=unconnected,
        definition="",
    )
