"""A workspace with its brains."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from reachbot._calls.execution.breaker import Breaker
from reachbot._calls.workspace import Workspace
from reachbot._intent import Matcher
from reachbot._memory.compression import WINDOW_WITHOUT_MODEL
from reachbot._model.client import ModelClient
from reachbot._model.embedding import Embedder


@dataclass(frozen=True, slots=True)
class Model:
    client: ModelClient
    breaker: Breaker

    @property
    def window(self) -> int:
        return self.client.settings.context_window


@dataclass(frozen=True, slots=True)
class TenantModels:
    main: Model
    light: Model | None
    fallback: Model | None


@dataclass(frozen=True, kw_only=True)
class Assistant(Workspace):
    matcher: Matcher
    embedder: Embedder | None
    models: TenantModels | None
    channel_settings: Mapping[str, BaseModel]
    """Each channel's own keys, validated."""

    @property
    def window(self) -> int:
        return self.models.main.window if self.models else WINDOW_WITHOUT_MODEL
