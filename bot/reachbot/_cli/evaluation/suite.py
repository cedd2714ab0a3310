"""A file of conversations, and what can be wrong with it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from reachbot._cli.common import CommandError
from reachbot._config.document import Fault, Node, UnreadableError, read_yaml
from reachbot._config.fields import Many
from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._config.sections import parse_section
from reachbot._config.sources import Sources
from reachbot._turn.assistant import Assistant
from reachbot._types.intent import Arguments, CallStatus
from reachbot._types.settings import Settings
from reachbot._types.suggest import suggestion_or_list

Words = Annotated[str, Field(min_length=1)]
_MOST_SHOWN = 50
_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


class Refusal(Settings):
    code: Words
    """Such as `NOT_FOUND`."""
    message: str = "Refused."
    """What the person is told."""


class Stub(Settings):
    result: JsonValue = None
    """What the tool returns."""
    error: Refusal | None = None
    """What it refuses with."""
    preview: JsonValue = None
    """What a write's preview returns. Without this key the real preview runs."""

    @model_validator(mode="after")
    def _ends_one_way(self) -> Self:
        if self.error and self.result is not None:
            raise ValueError("a stub has a result or an error, not both")
        return self


class Expectation(Settings):
    tool: str | None = None
    """The tool that is called or, with `asks`, asked about. `none` means that nothing is called."""
    args: Arguments = {}
    """Some of its final arguments."""
    status: CallStatus | None = None
    """How the call stands. A write that waits for a click is `pending`."""
    refused: bool | str | None = None
    """Whether the guard or the tool refuses, or the refusal's code."""
    asks: bool | None = None
    """Whether the bot asks a question."""
    text: Many[Words] = ()
    """Words that the replies hold, in any case."""
    not_text: Many[Words] = ()
    """Words that they do not hold."""

    @field_validator("tool", mode="before")
    @classmethod
    def _none(cls, name: Any) -> Any:
        return None if str(name).lower() == "none" else name

    @field_validator("refused", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return _SWITCHES.get(str(value).lower(), value)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.args and not self.tool:
            raise ValueError("args needs the tool that takes them")
        if not (self.names_tool or self.model_dump(exclude_defaults=True)):
            raise ValueError("this expects nothing: add tool, status, refused, asks, text or not_text")
        return self

    @property
    def names_tool(self) -> bool:
        return "tool" in self.model_fields_set


class Step(Settings):
    say: Words | None = None
    """A message."""
    click: Words | None = None
    """`confirm`, `cancel`, `approve`, `reject`, or words of a choice's label."""
    user: str | None = Field(None, alias="as")
    """In place of the conversation's."""
    expect: Expectation | None = None
    """What must come of it."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if (self.say is None) == (self.click is None):
            raise ValueError("a step has either say or click")
        if "expect" in self.model_fields_set and not self.expect:
            raise ValueError("expect is empty: indent its keys under it")
        return self


class Conversation(Settings):
    name: str = ""
    """For the report."""
    user: str = Field(alias="as")
    """Who speaks: a key of `users`."""
    group: bool = False
    """It takes place in a group chat."""
    stubs: dict[str, Stub] = {}
    """In addition to the file's."""
    steps: Annotated[Many[Step], Field(min_length=1)]
    """In order."""

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not any(step.expect for step in self.steps):
            raise ValueError("no step has an expect, so this conversation cannot fail")
        return self


class Content(Settings):
    stubs: dict[str, Stub] = {}
    """By a tool's name, what stands in for it."""
    conversations: Annotated[Many[Conversation], Field(min_length=1)]
    """Each starts from nothing: no session, memory, rate or budget."""


@dataclass(frozen=True, slots=True)
class Suite:
    content: Content
    root: Node

    def locate(self, path: KeyPath) -> str:
        node = self.root.find(path)
        return f"{node.file}:{node.line}"


def read_suites(paths: Sequence[Path], assistant: Assistant) -> list[Suite]:
    """Blocks. Raises `CommandError` with the faults of all the files."""
    suites, faults = [], list[Fault]()
    for path in paths:
        try:
            suites.append(_read(path, assistant, faults))
        except UnreadableError as error:
            faults += error.faults
    if faults:
        raise CommandError("\n".join(map(str, sorted(set(faults))[:_MOST_SHOWN])))
    return suites


def _read(path: Path, assistant: Assistant, faults: list[Fault]) -> Suite:
    if (data := Sources(Path()).read(path)) is None:
        raise UnreadableError(Fault(str(path), 0, "there is no such file"))
    root = read_yaml(data, str(path), faults)
    if not isinstance(root.value, dict):
        raise UnreadableError(Fault(str(path), root.line, "expected `conversations:`, with a list of them under it"))
    try:
        content = parse_section(Content, _plain(root), (), {})
        if problems := list(_unknown_names(content, assistant)):
            raise ConfigError(*problems)
    except ConfigError as error:
        raise UnreadableError(*(_placed(root, problem) for problem in error.problems)) from None
    return Suite(content, root)


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return list(map(_plain, node.value)) if isinstance(node.value, list) else node.value


def _placed(root: Node, problem: Problem) -> Fault:
    node, key = root.find(problem.path), next((part for part in reversed(problem.path) if isinstance(part, str)), "")
    return Fault(node.file, node.line, f"{key}: {problem.message}" if key else problem.message)


def _unknown_names(content: Content, assistant: Assistant) -> Iterator[Problem]:
    """A misspelt stub would let the real tool run."""
    tools, users = assistant.registry, assistant.directory.people

    def among(name: str | None, known: Collection[str], kind: str, *path: str | int) -> Iterator[Problem]:
        if name is not None and name not in known:
            yield Problem(path, f"there is no {kind} {name}{suggestion_or_list(name, known, f'{kind}s')}")

    for name in content.stubs:
        yield from among(name, tools, "tool", "stubs", name)
    for index, conversation in enumerate(content.conversations):
        here = ("conversations", index)
        yield from among(conversation.user, users, "user", *here, "as")
        for name in conversation.stubs:
            yield from among(name, tools, "tool", *here, "stubs", name)
        for number, step in enumerate(conversation.steps):
            at = (*here, "steps", number)
            yield from among(step.user, users, "user", *at, "as")
            if step.expect and step.expect.tool:
                yield from among(step.expect.tool, tools, "tool", *at, "expect", "tool")
                if (tool := tools.get(step.expect.tool)) and not tool.parameters.get("additionalProperties"):
                    for name in step.expect.args:
                        yield from among(name, tool.properties, "argument", *at, "expect", "args", name)
