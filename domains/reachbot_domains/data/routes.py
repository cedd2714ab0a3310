"""Finds the chain of links from one entity to another, and refuses to guess between two."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

from reachbot_domains.data.errors import AmbiguousPathError, QueryError
from reachbot_domains.data.model import DataEntity, DataModel, Link, LinkPath, Reference


class RouteStep(NamedTuple):
    link: Link
    to_parent: bool


Route: TypeAlias = tuple[RouteStep, ...]


def path_name(path: LinkPath) -> str:
    return Reference(path[0].source, path).name


def upward(path: LinkPath) -> Route:
    return tuple(RouteStep(link, True) for link in path)


def downward(path: LinkPath) -> Route:
    return tuple(RouteStep(link, False) for link in reversed(path))


def distance(child: DataEntity, parent: DataEntity) -> int:
    return len(child.ancestors[parent][0])


def time_of(entity: DataEntity) -> Reference | None:
    """The field that periods apply to: its own, or else its nearest parent's."""
    timed = [(path, parent.time) for parent, paths in entity.ancestors.items() if parent.time for path in paths]
    nearest = min((len(path) for path, _ in timed), default=0)
    found = {Reference(entity, path + time.path, time.item): None for path, time in timed if len(path) == nearest}
    if len(found) > 1:
        raise AmbiguousPathError(entity.name, [each.name for each in found])
    return next(iter(found), None)


class LinkRoutes:
    """`named` holds the links that a query spells out, which settle the other paths that end in them."""

    def __init__(self, model: DataModel, named: Collection[Link] = ()) -> None:
        self._model = model
        self._named = named

    def path(self, child: DataEntity, parent: DataEntity) -> LinkPath:
        paths = child.ancestors[parent]
        if len(paths) > 1:
            paths = [path for path in paths if path[-1] in self._named] or paths
        if len(paths) > 1:
            paths = [path for path in paths if all(link in self._named for link in path)] or paths
        if len(paths) > 1:
            raise AmbiguousPathError(parent.name, [path_name(path) for path in paths])
        return paths[0]

    def up(self, base: DataEntity, reference: Reference) -> LinkPath | None:
        """None unless each row of `base` has at most one of it."""
        return self.path(base, reference.root) + reference.path if reference.root in base.ancestors else None

    def route(self, base: DataEntity, reference: Reference) -> Route:
        """Up to a parent, or else down to a child and on to that child's parents."""
        if (path := self.up(base, reference)) is not None:
            return upward(path)
        for pivot in base.ancestors:
            if child := self.common_child([pivot, reference.root]):
                there = downward(self.path(child, pivot)) + upward(self.path(child, reference.root) + reference.path)
                return upward(self.path(base, pivot)) + there
        raise QueryError("unrelated", first=base.name, second=reference.root.name)

    def common_child(self, entities: Collection[DataEntity]) -> DataEntity | None:
        """The nearest entity that is, or links to, each of these."""
        found = [each for each in self._model.entities.values() if all(e in each.ancestors for e in entities)]
        nearest = [each for each in found if not any(other in _parents(each) for other in found)] or found
        if len(nearest) > 1:
            lengths = {each: sum(distance(each, parent) for parent in entities) for each in nearest}
            named = [each for each in nearest if any(link.source is each for link in self._named)]
            nearest = named or [each for each in nearest if lengths[each] == min(lengths.values())]
        if len(nearest) > 1:
            last = list(entities)[-1]
            raise AmbiguousPathError(last.name, [Reference(each, each.ancestors[last][0]).name for each in nearest])
        return nearest[0] if nearest else None


def _parents(entity: DataEntity) -> Iterator[DataEntity]:
    return (each for each in entity.ancestors if each is not entity)
