"""A tenant's workspace, with the matcher and the models that understand its messages."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pydantic import BaseModel

from reachbot._calls.execution.breaker import Breaker
from reachbot._calls.workspace import Workspace
from reachbot._documents.answers import is_document_tool
from reachbot._intent import Matcher
from reachbot._memory.compression import WINDOW_WITHOUT_MODEL
from reachbot._model.client import ModelClient
from reachbot._model.embedding import Embedder
from reachbot._model.transcription import Transcriber
from reachbot._tools.spec import ToolSpec

T = TypeVar("T")
_QUICK_TO_READ = 2000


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
    transcriber: Transcriber | None = None


@dataclass(frozen=True, kw_only=True)
class Assistant(Workspace):
    """Everything that a turn needs of its tenant. `TenantBuilder` makes one for each version of the config."""

    matcher: Matcher
    embedder: Embedder | None
    models: TenantModels | None
    channel_settings: Mapping[str, BaseModel]
    """Each channel's own keys, validated."""

    @cached_property
    def tools_with_parsers(self) -> list[ToolSpec]:
        return [tool for tool in self.registry.values() if tool.understand]

    @cached_property
    def document_tools(self) -> list[ToolSpec]:
        return [tool for tool in self.registry.values() if is_document_tool(tool)]

    async def matching(self, work: Callable[[], T], text: str = "") -> T:
        """Runs the matcher's work on `text` off the loop, unless it will be quicker than the change of thread."""
        slow = self.embedder is not None or len(text) > _QUICK_TO_READ
        return await asyncio.to_thread(work) if slow else work()

    @property
    def window(self) -> int:
        return self.models.main.window if self.models else WINDOW_WITHOUT_MODEL
