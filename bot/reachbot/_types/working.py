"""What a session remembers between messages, so that "it", "more" and a short reply make sense."""

from secrets import token_hex

from pydantic import BaseModel, Field

from reachbot._types.intent import Arguments

MAX_TYPES = 12
MAX_VALUES = 10
MAX_EVIDENCE = 500


class ToolCall(BaseModel):
    tool: str
    params: Arguments = Field(default_factory=dict)


class Option(ToolCall):
    """One of a question's choices, and the call that it stands for."""

    label: str


class Question(BaseModel):
    """Something that the bot asked. With no `argument`, it asked which request was meant."""

    id: str = Field(default_factory=lambda: token_hex(8))
    text: str = ""
    call: ToolCall
    argument: str | None = None
    options: list[Option] = Field(default_factory=list)
    request: str = ""
    """The words that led to it, which may hold more than the call does."""


class WorkingMemory(BaseModel):
    """Values are kept by type: the name of the argument that takes them, or `recipient`."""

    seen: dict[str, list[str]] = Field(default_factory=dict)
    """The latest first."""
    focus: dict[str, list[str]] = Field(default_factory=dict)
    """What "it" can mean, in the order shown."""
    earlier_focus: dict[str, list[str]] = Field(default_factory=dict)
    """What "the other one" can mean."""
    evidence: list[int] = Field(default_factory=list)
    """Checksums of the values that the person wrote or a tool returned, the latest first."""
    last_call: ToolCall | None = None
    tools_in_play: list[str] = Field(default_factory=list)
    turn_has_calls: bool = False
    question: Question | None = None

    def note(self, kind: str, values: list[str]) -> None:
        self.seen = _with(self.seen, kind, [*values, *self.seen.get(kind, ())])

    def focus_on(self, kind: str, values: list[str]) -> None:
        self.focus = _with(self.focus, kind, values)

    def vouch(self, checksums: list[int]) -> None:
        if checksums:
            self.evidence = list(dict.fromkeys([*checksums, *self.evidence]))[:MAX_EVIDENCE]

    def summary_lines(self) -> list[str]:
        """For the model's system prompt."""
        lines = [f"Recent {kind}, latest first: {', '.join(values[:5])}" for kind, values in self.seen.items()]
        lines += [f"The {kind} just discussed: {', '.join(values[:5])}" for kind, values in self.focus.items()]
        if self.question:
            choices = "; ".join(option.label for option in self.question.options)
            lines.append(f"You asked: {self.question.text}" + (f" Choices: {choices}" if choices else ""))
        return lines


def _with(by_type: dict[str, list[str]], kind: str, values: list[str]) -> dict[str, list[str]]:
    others = [(other, kept) for other, kept in by_type.items() if other != kind]
    return dict([(kind, list(dict.fromkeys(values))[:MAX_VALUES]), *others][:MAX_TYPES])
