"""Why a query cannot be answered."""

from collections.abc import Sequence

from reachbot import ToolError
from reachbot._types.phrases import in_each_language


class QueryError(ToolError):
    """`reason` is an entry of the `data` phrases."""

    def __init__(self, reason: str, *, code: str = "INVALID_QUERY", **values: object) -> None:
        super().__init__(code, in_each_language(f"data.{reason}", **values))


class AmbiguousPathError(QueryError):
    """Several chains of links lead to an entity. `paths` names each in full."""

    def __init__(self, entity: str, paths: Sequence[str]) -> None:
        super().__init__("ambiguous_path", code="AMBIGUOUS_PATH", entity=entity, paths=", ".join(paths))
        self.entity = entity
        self.paths = paths
