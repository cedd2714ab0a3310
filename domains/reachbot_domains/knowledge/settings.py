"""The keys of `domains.knowledge`."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from reachbot import Settings
from reachbot._documents.folder_index import DocumentSource
from reachbot._documents.library import Library, open_library
from reachbot._types.suggest import suggestion
from reachbot_domains._settings import ConfigPath, Many


def _known_role(name: str, info: ValidationInfo) -> str:
    roles = (info.context or {}).get("roles")
    if roles is not None and name not in roles:
        raise ValueError(f"there is no role {name}{suggestion(name, roles)}")
    return name


class SourceSettings(Settings):
    path: ConfigPath
    """A folder, which is read with its subfolders."""
    roles: Annotated[Many[Annotated[str, AfterValidator(_known_role)]], Field(min_length=1)] | None = None
    """Only people with one of these are shown it, and never in a group. Left out, everybody who may ask is."""


class KnowledgeSettings(Settings):
    sources: Many[SourceSettings] = ()
    """Where the documents are. A source inside another keeps its own roles."""
    cache: ConfigPath = Field(Path(".reach/documents"), validate_default=True)
    """The folder of the search index, which can be built again. It holds the documents' text."""
    _embedder: Any = PrivateAttr(None)

    @field_validator("sources")
    @classmethod
    def _each_once(cls, sources: tuple[SourceSettings, ...]) -> tuple[SourceSettings, ...]:
        folders = [source.path.resolve() for source in sources]
        if twice := next((folder for folder in folders if folders.count(folder) > 1), None):
            raise ValueError(f"{twice} is listed twice: list it once, with all its roles")
        return sources

    @model_validator(mode="after")
    def _with_the_embedding(self, info: ValidationInfo) -> Self:
        self._embedder = (info.context or {}).get("embedder")
        return self

    def library(self, *, follow: bool) -> AbstractAsyncContextManager[Library]:
        sources = [DocumentSource(source.path, frozenset(source.roles or ())) for source in self.sources]
        return open_library(sources, self.cache, self._embedder, follow=follow)
