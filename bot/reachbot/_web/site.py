"""What the HTTP server sees of the running bot."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from aiohttp import web
from pydantic import BaseModel

from reachbot._config.loader import LoadedConfig
from reachbot._observe.metrics import Metrics
from reachbot._turn.assistant import Assistant
from reachbot._types.channel import Channel


class TenantState(BaseModel, frozen=True):
    channels: Mapping[str, str | None]
    """What is wrong with each, or None."""
    open_breakers: Sequence[str]
    refused_config: Sequence[str] = ()
    """The faults of an edit that is not in force, as far as they are this tenant's to see."""


class Replica(BaseModel, frozen=True):
    id: str
    config: str
    """The digest of the config that is in force there."""
    tenants: Mapping[str, TenantState]


class Site(Protocol):
    metrics: Metrics
    demo: bool
    loaded: LoadedConfig

    @property
    def replicas(self) -> Sequence[Replica]:
        """This one and the others, as of a few seconds ago."""

    def assistant(self, tenant: str) -> Assistant | None: ...

    def assistants(self) -> Sequence[Assistant]: ...

    def channel(self, tenant: str, name: str) -> Channel[Any] | None: ...

    async def not_ready(self) -> str | None:
        """Why this replica should get no traffic."""


SITE = web.AppKey("site", Site)
