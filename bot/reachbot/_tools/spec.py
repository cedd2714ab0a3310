"""The one shape of a tool, whether it came from Python, YAML or an MCP server.

`parameters` is JSON Schema. The matcher fills an argument by what its schema says:

- `pattern`: an identifier, found in a message whatever its case or width.
- `enum`, or `x-values` (`{value: [other words for it]}`, which restricts nothing by itself): one of known words.
- `format`: `period` (any words for one, settled to `2026-01-01..2026-01-31`), `recipient` (settled to the id of a
  colleague or destination), `file` (an attachment, as `<id>/<name>`), `date` or `email`.
- `type` `number` or `integer`: an amount. An integer named `page` is what "more" advances.
- any other string: free text, which is quoted or asked for. `x-whole-message: true` takes the message itself.

`x-label` (`{en: ..., zh: ...}`) is what a person calls the argument, and `x-sensitive: true` masks it in the audit log.
`x-steps` lists values of an `enum` that follow each other, so that a watch for one also fires on a later one.
`x-whole` (`{tool, value}`) lets a number be `all`: it names a read of the same target, and what to take from it.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import JsonValue

from reachbot._types.context import ToolContext
from reachbot._types.defaults import TIMEOUT
from reachbot._types.intent import Action, Arguments, Interpretation, TaskIntent
from reachbot._types.text import Language, Localized, has_chinese, localize

_ID_NAME = re.compile(r"(?:^|_)(?:id|no|number|key|code|sku)$|[a-z]Id$")

Schema: TypeAlias = Mapping[str, Any]
Handler: TypeAlias = Callable[[ToolContext, Arguments], Awaitable[JsonValue]]
Parser: TypeAlias = Callable[[ToolContext, str, TaskIntent | None], Awaitable[Interpretation | None]]

SOURCE = "source"
"""The argument of a tool that `reads_through`: the call whose result it works on. Code gives it, never a model."""
UNDOES = "undoes"
"""The argument of a tool made from an undo function: the id of the call whose preview and result it may ask for."""


def wordings(text: Localized | None) -> list[str]:
    return [text] if isinstance(text, str) else list((text or {}).values())


@dataclass(frozen=True, slots=True, kw_only=True)
class Inverse:
    """The write that undoes a call."""

    tool: str
    args: Mapping[str, str] | None
    """Expressions over `args`, `preview` and `result`. None passes on the arguments that both tools take."""
    within: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class ToolSpec:
    """A tool as the registry holds it: its schema, its wording, its limits and its handlers."""

    name: str
    description: str
    action: Action
    parameters: Schema
    run: Handler
    definition: str
    """Text that changes whenever what a call would do changes, which voids the cards drawn before."""

    title: Localized | None = None
    examples: tuple[str, ...] = ()
    counter_examples: tuple[str, ...] = ()
    check: Callable[[Arguments], None] | None = None
    """Validation that the schema cannot express. Raises `ToolError`."""
    preview: Handler | str | None = None
    """Reads the present state before a write: a handler, or the name of a `query` tool."""
    all_rows: Handler | None = None
    """Reads every row at once, up to `MOST_ROWS` and one more, where `run` gives a page."""
    undo: Inverse | None = None
    sends: Collection[str] | None = None
    """The arguments that reach the system, if not all do."""
    confirm_text: Localized | None = None
    reply: Localized | None = None
    returns: Schema | None = None
    fields: tuple[str, ...] = ()
    """If given, the only fields of the result, or of its rows, that are kept."""
    sensitive: tuple[str, ...] = ()
    """Names of arguments and result fields that are masked."""

    largest_result: int = 10
    """In MiB."""
    timeout: float = TIMEOUT
    stops_on_timeout: bool = False
    """A write that times out is cancelled, where others are left to finish so that a late result can be reported."""
    retries: int = 1
    """For reads and idempotent writes only."""
    idempotent: bool = False
    concurrency: int = 10
    cache: float = 0.0
    """Seconds to keep a read's result. A write with the same `target` clears it."""
    fallback_tool: str | None = None
    fallback_message: Localized | None = None
    background: bool = False

    companion_of: str | None = None
    """Only `ToolContext.propose` reaches this tool, and whoever may use the named one may use it."""
    reads_through: bool = False
    """It only works on what another tool returns through the guard, so that tool's bindings and row rules hold."""
    needs: str = ""
    """The settings without which its domain does not offer it."""
    settings: Any = None
    resources: Any = None
    check_domain: Callable[[], Awaitable[str | None]] | None = None
    """Tries the systems of its domain, and says what is wrong."""
    understand: Parser | None = None
    """Its domain's own parser."""
    restrict: Callable[[Collection[str], Collection[str]], str | None] | None = None
    """Set if it applies row rules and hides fields itself. Says what is wrong with a rule's `rows` and `open`."""

    @property
    def target(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def writes(self) -> bool:
        return self.action != "query"

    @property
    def is_indirect(self) -> bool:
        """Code gives it its arguments, so no rule binds them."""
        return self.companion_of is not None or self.reads_through

    @property
    def properties(self) -> Mapping[str, Schema]:
        properties: Mapping[str, Schema] = self.parameters.get("properties", {})
        return properties

    @property
    def first_page(self) -> int | None:
        """None if it has no pages of its own."""
        schema = self.properties.get("page", {})
        if schema.get("type") != "integer":
            return None
        return 0 if schema.get("default", schema.get("minimum")) == 0 else 1

    @property
    def identifiers(self) -> list[str]:
        return [name for name, schema in self.properties.items() if "pattern" in schema]

    def subject(self, arguments: Arguments) -> str | None:
        """The thing that a call is about, such as an order's number."""
        by_name = (name for name in self.parameters.get("required", ()) if _ID_NAME.search(name))
        return next((str(arguments[name]) for name in (*self.identifiers, *by_name) if name in arguments), None)

    @property
    def templates(self) -> list[str]:
        """Its reply and its card's text, in each language."""
        return [*wordings(self.reply), *wordings(self.confirm_text)]

    def intent(self, params: Arguments, confidence: float) -> TaskIntent:
        return TaskIntent(action=self.action, target=self.target, tool=self.name, params=params, confidence=confidence)

    def label(self, language: Language) -> str:
        """A few words for a button or a line of help."""
        if self.title:
            return localize(self.title, language)
        return self.description.strip().split("\n")[0].split(". ")[0].rstrip(".") or self.name

    def example(self, language: Language) -> str | None:
        in_language = (text for text in self.examples if has_chinese(text) == (language == "zh"))
        return next(in_language, next(iter(self.examples), None))

    def argument_label(self, name: str, language: Language) -> str:
        return localize(self.properties.get(name, {}).get("x-label", name.replace("_", " ")), language)
