"""What `knowledge.ask` returns, and how the core knows the tools of a `knowledge` domain."""

from pydantic import BaseModel, JsonValue

from reachbot._documents.library import Library
from reachbot._tools.spec import ToolSpec


class Citation(BaseModel, frozen=True):
    """A passage as a person is shown it. Every field has a default, since a guard rule may hide any."""

    title: str = ""
    path: str = ""
    location: str = ""
    text: str = ""
    restricted: bool = False
    """Its source has roles."""


class DocumentAnswer(BaseModel, frozen=True):
    """The passages found for one question."""

    passages: dict[str, Citation] = {}
    """By rank, from "1". They are no list, which the core would page and export as rows."""
    answered: bool = False
    """The first answers the question, as far as that can be told with no model."""
    also_answering: tuple[str, ...] = ()
    """The ranks of the others that do."""
    not_mentioned: tuple[str, ...] = ()
    """The question's words that no document has."""
    unreadable_files: int = 0
    still_reading: bool = False
    more_in_private: bool = False
    """Sources that this person may see were left out, because others can read the chat."""

    @classmethod
    def of(cls, result: JsonValue) -> "DocumentAnswer":
        return cls.model_validate(result)


def is_document_tool(tool: ToolSpec | None, name: str = "") -> bool:
    """Whether a `knowledge` domain has it, and under this name if one is given."""
    return tool is not None and isinstance(tool.resources, Library) and tool.name.endswith(name and f".{name}")


def is_left_to_the_core(tool: ToolSpec) -> bool:
    """The matcher does not learn it, so it takes no request from another tool. Examples in the config change that."""
    return is_document_tool(tool) and not tool.examples
