"""`Domain`: a business area whose tools are plain, typed functions."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, get_args, overload

from pydantic import BaseModel

from reachbot._tools.offline import OFFLINE
from reachbot._tools.spec import Inverse, Parser
from reachbot._types.defaults import BACKGROUND_TIMEOUT, TIMEOUT, UNDO_WINDOW
from reachbot._types.intent import Action
from reachbot._types.text import Localized

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

Tailor: TypeAlias = Callable[[Any, Any], Mapping[str, Mapping[str, Any] | None]]


@dataclass
class DomainTool(Generic[P, R]):
    """What `Domain.tool` returns. Calling it calls the function, with no guard."""

    function: Callable[P, R]
    name: str
    available: Callable[[Any], bool] | None
    options: Mapping[str, Any]
    preview_function: Callable[..., Any] | None = None
    all_rows_function: Callable[..., Any] | None = None
    inverse: Inverse | None = None
    undo_function: Callable[..., Any] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def preview(self, function: F) -> F:
        """Add a read that runs before the card is drawn. It takes the context and any of the tool's arguments.

        It may raise `ToolError` to refuse early. What it returns is `preview` in `confirm_text` and in guard rules.
        """
        self.preview_function = function
        return function

    @overload
    def undo(self, inverse: F, /, *, args: Mapping[str, str] | None = None, within: float = UNDO_WINDOW) -> F: ...

    @overload
    def undo(self, /, *, args: Mapping[str, str] | None = None, within: float = UNDO_WINDOW) -> Callable[[F], F]: ...

    def undo(
        self, inverse: Any = None, /, *, args: Mapping[str, str] | None = None, within: float = UNDO_WINDOW
    ) -> Any:
        """Declare the write that undoes this one, for `within` seconds after it.

        That is another tool of this domain, whose `args` are expressions over `args`, `preview` and `result`. Or it is
        a function, which takes the context, any of this tool's arguments, and `preview` and `result` if it needs them.
        """
        if inverse is None:
            return partial(self.undo, args=args, within=within)
        is_a_tool = isinstance(inverse, DomainTool)
        self.undo_function = None if is_a_tool else inverse
        self.inverse = Inverse(tool=inverse.name if is_a_tool else f"{self.name}_undo", args=args, within=within)
        return inverse

    def all_rows(self, function: F) -> F:
        """Add a way to read every row at once, for files, charts and sorting, where the tool itself gives a page.

        It takes the context and any of the tool's arguments. It yields rows, or returns a `Table` whose rows may be
        a generator. The core stops after 100,001.
        """
        self.all_rows_function = function
        return function


class Domain:
    """A package of tools.

    Args:
        name: The prefix of its tools' names, unless the config gives the instance another.
        settings: The model of its keys in the config. Validators get `{"folder": <the config's folder>,
            "domains": <the tenant's domain settings as written>, "tokens": <its `bearer` and `oauth2` credentials by
            name, each with `await token()`>}` as their context.
        lifespan: Takes the settings and returns an async context manager. What that yields is `ctx.resources`.
        tailor: Takes the settings and the resources, and fits the tools' arguments to one tenant. For an argument's
            name it gives JSON Schema keywords to add, or None to take the argument away.
        check: Takes the settings and the resources, and tries the domain's systems for `reach check --live`. It
            returns what is wrong, or None.
        understand: The domain's own parser, for requests that examples cannot teach. It takes a context, the message
            and the domain's previous call in this conversation, and returns None if the message is not for it.
        restrict: Declares that the tools apply `ctx.row_rules` and `ctx.hidden_fields` themselves. It takes the
            settings, the resources and a rule's keys under `rows` and `open`, and returns what is wrong, or None.
    """

    def __init__(
        self,
        name: str,
        *,
        settings: type[BaseModel] | None = None,
        lifespan: Callable[[Any], AbstractAsyncContextManager[Any]] | None = None,
        tailor: Tailor | None = None,
        check: Callable[[Any, Any], Awaitable[str | None]] | None = None,
        understand: Parser | None = None,
        restrict: Callable[[Any, Any, Collection[str], Collection[str]], str | None] | None = None,
    ) -> None:
        self.name = name
        self._settings_model = settings
        self._lifespan = lifespan
        self._tailor = tailor
        self._check = check
        self._understand = understand
        self._restrict = restrict
        self._tools: dict[str, DomainTool[..., Any]] = {}

    @property
    def offline(self) -> bool:
        """True in a command that calls no tool, such as `reach check`. A lifespan should then connect to nothing."""
        return OFFLINE.get()

    def tool(
        self,
        *,
        action: Action,
        name: str | None = None,
        title: Localized | None = None,
        examples: Sequence[str] = (),
        counter_examples: Sequence[str] = (),
        confirm_text: Localized | None = None,
        reply: Localized | None = None,
        timeout: float | None = None,
        retries: int = 1,
        idempotent: bool = False,
        concurrency: int = 10,
        cache: float = 0.0,
        sensitive: Sequence[str] = (),
        background: bool = False,
        available: Callable[[Any], bool] | None = None,
        needs: str = "",
    ) -> Callable[[Callable[P, R]], DomainTool[P, R]]:
        """Declare a tool. Its signature after the context is the schema, and its docstring the description.

        `available` takes the tenant's settings and says whether the tool exists there, and `needs` tells an admin
        what it takes.
        """
        if action not in get_args(Action):
            raise ValueError(f"action must be one of {', '.join(get_args(Action))}, not {action!r}")
        options = {
            "action": action,
            "title": title,
            "examples": _texts(examples),
            "counter_examples": _texts(counter_examples),
            "confirm_text": confirm_text,
            "reply": reply,
            "timeout": timeout or (BACKGROUND_TIMEOUT if background else TIMEOUT),
            "retries": retries,
            "idempotent": idempotent,
            "concurrency": concurrency,
            "cache": cache,
            "sensitive": _texts(sensitive),
            "background": background,
            "needs": needs,
        }

        def declare(function: Callable[P, R]) -> DomainTool[P, R]:
            description = inspect.getdoc(function) or ""
            tool = DomainTool(function, name or function.__name__, available, {**options, "description": description})
            if tool.name in self._tools:
                raise ValueError(f"{self.name}.{tool.name} is declared twice")
            self._tools[tool.name] = tool
            return tool

        return declare


def _texts(texts: Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
