"""What the tenants of one config have in common, so that it is made once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import EntryPoints, entry_points
from typing import NoReturn

from reachbot._intent import Matcher
from reachbot._model.embedding import Embedder
from reachbot._runtime.resources import Resources, made
from reachbot._tools.discovery import DomainFinder
from reachbot._tools.spec import ToolSpec
from reachbot._types.digest import digest


@dataclass(frozen=True, kw_only=True)
class SharedParts:
    """Nothing here holds a tenant's connections, people or lessons."""

    finder: DomainFinder
    embedder: Embedder | None
    resources: Resources

    @cached_property
    def channel_types(self) -> EntryPoints:
        return entry_points(group="reachbot.channels")

    async def matcher(self, tools: list[ToolSpec]) -> Matcher:
        """One for all whose tools read the same, down to each example and listed value. It is yet to be `updated`."""
        described = [_description(tool) for tool in tools]
        learn = partial(Matcher, described, (), threshold=1, embedder=self.embedder)
        return await self.resources.get((digest(repr(described)), self.embedder), lambda: made(learn))


def _description(tool: ToolSpec) -> ToolSpec:
    """The tool with no way to its tenant's systems."""
    return replace(
        tool,
        run=_not_runnable,
        definition="",
        check=None,
        preview=None,
        all_rows=None,
        settings=None,
        resources=None,
        check_domain=None,
        restrict=None,
    )


async def _not_runnable(*_: object) -> NoReturn:
    raise TypeError("the matcher's copy of a tool cannot be run; use the registry's")
