"""From one tenant's part of the config to an `Assistant`. It starts no work."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import EntryPoints
from typing import Any

from pydantic import BaseModel

from reachbot._audit.archive.store import ArchivingStore
from reachbot._blobs import open_blobs
from reachbot._blobs.files import FileStore
from reachbot._blobs.protocol import BlobStore
from reachbot._calls.execution.breaker import Breaker
from reachbot._calls.execution.executor import Executor
from reachbot._calls.helpdesk import helpdesk_tools
from reachbot._calls.people.deputies import deputy_tool
from reachbot._calls.results.telling import telling_tool
from reachbot._calls.results.tools import result_tools
from reachbot._calls.scheduled.scheduling import scheduling_tool
from reachbot._calls.workspace import ChannelLink
from reachbot._config.loader import LoadedConfig
from reachbot._config.mcp import McpChannelSettings
from reachbot._config.models import ModelService, ModelSettings
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._config.schema import ApiSettings
from reachbot._config.sections import parse_section
from reachbot._config.web import WebSettings
from reachbot._connectors import Declared, declared_tools
from reachbot._connectors.signers import token_sources
from reachbot._directory.stored import StoredPeople
from reachbot._documents.answers import is_left_to_the_core
from reachbot._guard.directory import Directory
from reachbot._guard.guard import Guard
from reachbot._intent import Matcher
from reachbot._model.client import ModelClient
from reachbot._model.transcription import Transcriber
from reachbot._observe.metrics import Metrics
from reachbot._runtime.automation import automation_problems
from reachbot._runtime.following_lessons import LessonFollower
from reachbot._runtime.host import Host
from reachbot._runtime.resources import Resources, made
from reachbot._runtime.shared import SharedParts
from reachbot._store.protocol import StoreDownError, TenantStore
from reachbot._teaching.taught_matcher import with_lessons
from reachbot._tools.instances import Instance, open_domain
from reachbot._tools.registry import Registry
from reachbot._turn.assistant import Assistant, Model, TenantModels
from reachbot._types.channel import Capabilities, Channel
from reachbot._types.data_sources import SettingsError
from reachbot._types.origin import TERMINAL
from reachbot._types.settings import Settings
from reachbot._types.suggest import suggestion

_INBOX_TYPES: Mapping[str, type[BaseModel]] = {"api": ApiSettings, "web": WebSettings, "mcp": McpChannelSettings}


@dataclass(frozen=True, slots=True, kw_only=True)
class TenantServices:
    """What a tenant keeps whatever its config becomes."""

    name: str
    store: TenantStore
    executor: Executor
    metrics: Metrics
    clock: Callable[[], float]
    new_host: Callable[[str], Host]
    lessons: LessonFollower
    people: StoredPeople = field(default_factory=StoredPeople)


@dataclass(frozen=True, slots=True, kw_only=True)
class TenantVersion:
    loaded: LoadedConfig
    assistant: Assistant
    hosts: Mapping[str, Host]
    declared: Declared
    resources: Resources


class TenantBuilder:
    def __init__(
        self,
        fixtures: TenantServices,
        loaded: LoadedConfig,
        shared: SharedParts,
        resources: Resources,
    ) -> None:
        self._fixtures = fixtures
        self._loaded = loaded
        self._shared = shared
        self._embedder = shared.embedder
        self._resources = resources
        self._tenant = loaded.config.tenants[fixtures.name]
        self._path: KeyPath = ("tenants", fixtures.name)
        self._problems: list[Problem] = []

    async def assemble(self) -> TenantVersion:
        """Raises `ConfigError`, with as many problems as can be seen at once."""
        fixtures, tenant = self._fixtures, self._tenant
        links, hosts, channel_settings = await self._channels()
        instances = [instance for name in tenant.domains if (instance := await self._domain(name))]
        accounts = await asyncio.to_thread(self._accounts, hosts)
        if self._problems:
            raise ConfigError(*self._problems)
        declared = await self._declared(instances)
        try:
            tools = [*(tool for each in instances for tool in each.tools.values()), *declared.tools]
            registry = Registry(
                [
                    *result_tools(tools),
                    telling_tool(),
                    *tools,
                    scheduling_tool(tools),
                    deputy_tool(),
                    *helpdesk_tools(tenant.helpdesk),
                ],
                still_to_come=tenant.mcp_servers,
            )
        except ValueError as error:
            raise ConfigError(Problem((*self._path, "tools"), str(error))) from None
        inboxes = [name for name, link in links.items() if link.inbox]
        directory = await self._directory(accounts, inboxes)
        blobs = await self._blobs()
        assistant = Assistant(
            name=fixtures.name,
            config=self._loaded.config,
            settings=tenant,
            store=ArchivingStore(fixtures.store, blobs) if blobs else fixtures.store,
            files=FileStore(fixtures.store, blobs),
            links=links,
            directory=directory,
            registry=registry,
            guard=await asyncio.to_thread(Guard, tenant, registry, self._path),
            executor=fixtures.executor,
            metrics=fixtures.metrics,
            clock=fixtures.clock,
            matcher=await self._matcher(registry, directory),
            embedder=self._embedder,
            models=await self._models(),
            channel_settings=channel_settings,
        )
        if problems := await asyncio.to_thread(list, automation_problems(assistant, self._path)):
            raise ConfigError(*problems)
        return TenantVersion(
            loaded=self._loaded, assistant=assistant, hosts=hosts, declared=declared, resources=self._resources
        )

    async def _directory(self, accounts: Mapping[str, Mapping[str, str]], inboxes: list[str]) -> Directory:
        stored = self._fixtures.people
        async with stored.lock:
            # With no directory only deputies are stored, and they can wait until the store is back.
            with nullcontext() if self._tenant.directory else suppress(StoreDownError):
                if stored.changes is None:
                    await stored.read_changes(self._fixtures.store)
            directory = await asyncio.to_thread(Directory, self._tenant, accounts, inboxes, stored)
            stored.observers.add(directory)
        return directory

    async def _blobs(self) -> BlobStore | None:
        if not (location := self._loaded.config.blobs):
            return None
        opening = partial(open_blobs, location, self._fixtures.name)
        try:
            return await self._resources.get(("blobs", location), lambda: made(opening))
        except ValueError as error:
            raise ConfigError(Problem(("blobs",), str(error))) from None

    async def _channels(self) -> tuple[dict[str, ChannelLink], dict[str, Host], dict[str, BaseModel]]:
        links, hosts, validated = {TERMINAL: ChannelLink()}, {}, {}
        for name, entry in self._tenant.channels.items():
            path = (*self._path, "channels", name)
            try:
                kind = None if entry.type in _INBOX_TYPES else await self._channel_class(entry.type, path)
                model = kind.settings_model if kind else _INBOX_TYPES[entry.type]
                settings = validated[name] = parse_section(
                    model, entry.model_extra or {}, path, {"folder": self._loaded.folder}
                )
            except ConfigError as error:
                self._problems += error.problems
                continue
            if kind:
                opening = partial(_open_channel, kind, settings, self._fixtures.new_host(name))
                host = hosts[name] = await self._resources.get((name, kind, settings), opening)
                links[name] = ChannelLink(
                    capabilities=host.channel.capabilities,
                    direct_chat=host.channel.direct_chat,
                    platform=host.channel,
                    fetch=host.channel.fetch,
                )
            elif isinstance(settings, ApiSettings):
                links[name] = ChannelLink(users=settings.users, approves=settings.approvals)
            elif isinstance(settings, McpChannelSettings):
                links[name] = ChannelLink(users=(), approves=False, relays=True)
            else:
                links[name] = ChannelLink(capabilities=Capabilities(forms="inline"))
        return links, hosts, validated

    async def _channel_class(self, kind: str, path: KeyPath) -> type[Channel[Any]]:
        return await asyncio.to_thread(lambda: _load_channel(self._shared.channel_types, kind, path))

    def _accounts(self, hosts: Mapping[str, Host]) -> dict[str, dict[str, str]]:
        accounts: dict[str, dict[str, str]] = {key: {} for key in self._tenant.users}
        owners: dict[tuple[str, str], str] = {}
        for key, user in self._tenant.users.items():
            for channel, account in user.accounts.items():
                try:
                    spelt = hosts[channel].channel.normalize_account(account) if channel in hosts else account
                    if owners.setdefault((channel, spelt), key) != key:
                        raise ValueError(f"this is also the account of {owners[channel, spelt]}")
                    accounts[key][channel] = spelt
                except ValueError as error:
                    self._problems.append(Problem((*self._path, "users", key, "accounts", channel), str(error)))
        return accounts

    async def _domain(self, name: str) -> Instance | None:
        path, raw = (*self._path, "domains", name), dict(self._tenant.domains[name])
        try:
            domain = await asyncio.to_thread(self._shared.finder.find, str(raw.pop("use", name)))
            context = {
                "folder": self._loaded.folder,
                "domains": self._tenant.domains,
                "roles": self._tenant.roles,
                "embedder": self._embedder,
                "tokens": token_sources(self._tenant.credentials),
            }
            model = domain._settings_model or Settings
            parsed = parse_section(model, raw, path, context)
            settings = parsed if domain._settings_model else None
            return await self._resources.get((name, domain, settings), lambda: open_domain(domain, name, settings))
        except ConfigError as error:
            self._problems += error.problems
        except SettingsError as error:
            self._problems += [Problem((*path, *each.path), each.message) for each in error.findings]
        except Exception as error:  # noqa: BLE001 - a domain's own code can raise anything
            reason = (
                str(error) if isinstance(error, ValueError) else f"it failed to start: {type(error).__name__}: {error}"
            )
            self._problems.append(Problem(path, reason))
        return None

    async def _declared(self, instances: list[Instance]) -> Declared:
        tenant = self._tenant
        replaceable = {name: tool for each in instances for name, tool in {**each.switched_off, **each.tools}.items()}
        key = (tenant.tools, tenant.credentials, tenant.mcp_servers, replaceable)
        return await self._resources.get(
            key,
            lambda: declared_tools(self._fixtures.name, tenant, folder=self._loaded.folder, replaceable=replaceable),
        )

    async def _matcher(self, registry: Registry, directory: Directory) -> Matcher:
        tools = [tool for tool in registry.values() if not (tool.is_indirect or is_left_to_the_core(tool))]
        threshold = self._loaded.config.intent.threshold
        learnt = await self._shared.matcher(tools)
        if lessons := await self._fixtures.lessons.known(self._fixtures.store):
            teach = partial(with_lessons, learnt, tools, lessons, self._embedder)
            learnt = await self._resources.get((tools, self._embedder, lessons), lambda: made(teach))
        return await asyncio.to_thread(learnt.updated, directory.recipients, threshold=threshold)

    async def _models(self) -> TenantModels | None:
        async def opened(settings: ModelSettings) -> Model:
            return await self._resources.get(settings, lambda: _open_model(settings, self._fixtures.clock))

        if not (models := self._tenant.models or self._loaded.config.models):
            return None
        speech = models.transcription
        return TenantModels(
            await opened(models.main),
            await opened(models.light) if models.light else None,
            await opened(models.fallback) if models.fallback else None,
            await self._resources.get(speech, lambda: _open_transcriber(speech)) if speech else None,
        )


def _load_channel(installed: EntryPoints, kind: str, path: KeyPath) -> type[Channel[Any]]:
    if kind not in installed.names:
        known = sorted({*installed.names, *_INBOX_TYPES})
        reason = f"there is no channel type {kind}{suggestion(kind, known)} (there are: {', '.join(known)})"
        raise ConfigError(Problem((*path, "type"), reason))
    channel: type[Channel[Any]] = installed[kind].load()
    return channel


@asynccontextmanager
async def _open_channel(kind: type[Channel[Any]], settings: BaseModel, host: Host) -> AsyncIterator[Host]:
    host.channel = kind(settings, host)
    try:
        yield host
    finally:
        await host.channel.close()


@asynccontextmanager
async def _open_transcriber(settings: ModelService) -> AsyncIterator[Transcriber]:
    transcriber = Transcriber(settings)
    try:
        yield transcriber
    finally:
        await transcriber.close()


@asynccontextmanager
async def _open_model(settings: ModelSettings, clock: Callable[[], float]) -> AsyncIterator[Model]:
    client = ModelClient(settings)
    try:
        yield Model(client, Breaker(clock))
    finally:
        await client.close()
