"""What a lesson would change, found by reading the examples and the conversation tests with it and without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from reachbot._intent import Decision, Matcher
from reachbot._teaching.lessons import Lesson, Lessons, with_lesson
from reachbot._teaching.taught_matcher import TaughtMatcher, lessons_of
from reachbot._turn.assistant import Assistant
from reachbot._turn.lessons import matcher_with
from reachbot._types.intent import Arguments
from reachbot._types.people import Person
from reachbot._types.working import WorkingMemory

_MOST_EXAMPLES = 3000


@dataclass(frozen=True, slots=True)
class MessageReading:
    """What the matcher would do, without how sure it is."""

    kind: str
    """`act`, `ask` for an argument, `unsure`, or `none`."""
    tool: str | None = None
    arguments: tuple[Arguments, ...] = ()


@dataclass(frozen=True, slots=True)
class ChangedReading:
    source: str
    """The tool whose example it is, or the test's file."""
    text: str
    before: MessageReading
    after: MessageReading

    @property
    def matters(self) -> bool:
        """A change of guess at a message that is not understood either way does not."""
        return self.before != self.after and not {self.before.kind, self.after.kind} <= {"unsure", "none"}


@dataclass(frozen=True, slots=True, kw_only=True)
class LessonPreview:
    own: ChangedReading
    """Of the lesson's own words."""
    changed: list[ChangedReading]
    examples: int
    test_messages: int
    unreadable_files: list[str]


def conversation_files(folder: Path, tenant: str, *, only_tenant: bool) -> list[Path]:
    """Among several tenants, a file must say whose it is."""
    patterns = [f"evals.{tenant}.y*ml", f"evals/{tenant}/*.y*ml", *(["evals*.y*ml", "evals/*.y*ml"] * only_tenant)]
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def preview_lesson(assistant: Assistant, lessons: Lessons, lesson: Lesson, files: Sequence[Path]) -> LessonPreview:
    """Blocks. `lessons` are those in the store, which this replica may not have learnt yet."""
    before = assistant.matcher if lessons_of(assistant.matcher) == lessons else matcher_with(assistant, lessons)
    after = matcher_with(assistant, with_lesson(lessons, lesson))
    assert isinstance(after, TaughtMatcher)
    anyone = Person(id="", name="")

    def compared(source: str, steps: Sequence[tuple[Person, str]]) -> Iterator[ChangedReading]:
        if not any(after.is_like_a_lesson(text) for _, text in steps):
            return iter(())
        readings = zip(steps, _replay(assistant, before, steps), _replay(assistant, after, steps), strict=True)
        return (ChangedReading(source, text, old, new) for (_, text), old, new in readings)

    examples = [(each.tool, each.text) for each in lessons if each.id != lesson.id]
    examples += [
        (name, text)
        for name, tool in assistant.registry.items()
        for text in (*tool.examples, *tool.counter_examples)
        if not tool.is_indirect
    ]
    examples = sorted(examples, key=lambda each: each[0] != lesson.tool)[:_MOST_EXAMPLES]
    of_examples = [each for source, text in examples for each in compared(source, [(anyone, text)])]
    of_tests, unreadable, test_messages = list[ChangedReading](), list[str](), 0
    for path in files:
        try:
            conversations = [_steps(assistant, each) for each in YAML(typ="safe").load(path)["conversations"]]
        except (OSError, YAMLError, LookupError, TypeError, AttributeError):
            unreadable.append(path.name)
        else:
            test_messages += sum(map(len, conversations))
            of_tests += [each for steps in conversations for each in compared(path.name, steps)]
    return LessonPreview(
        own=next(compared(lesson.tool, [(anyone, lesson.text)])),
        changed=[each for each in (*of_examples, *of_tests) if each.matters],
        examples=len(examples),
        test_messages=test_messages,
        unreadable_files=unreadable,
    )


def _steps(assistant: Assistant, conversation: dict[str, Any]) -> list[tuple[Person, str]]:
    people, steps = assistant.directory.people, conversation["steps"]
    return [
        (people[str(step.get("as", conversation["as"]))], str(step["say"]))
        for step in (steps if isinstance(steps, list) else [steps])
        if "say" in step
    ]


def _replay(assistant: Assistant, matcher: Matcher, steps: Sequence[tuple[Person, str]]) -> Iterator[MessageReading]:
    """No tool runs, so a follow-up knows of earlier calls and not of their results."""
    working = WorkingMemory()
    for person, text in steps:
        allowed = assistant.guard.offered(person, group=False) if person.id else frozenset(assistant.registry)
        now = assistant.now(person)
        decision = matcher.decide(text, working, allowed=allowed, person=person, now=now, language="en")
        matcher.hear(working, text, person)
        working.question = decision.question
        for tool, arguments in decision.calls:
            matcher.observe(working, tool, arguments, None)
        yield _reading(decision, assistant.config.intent.threshold)


def _reading(decision: Decision, threshold: float) -> MessageReading:
    if decision.kind == "act":
        return MessageReading("act", decision.tool, tuple(arguments for _, arguments in decision.calls))
    if decision.kind == "ask":
        return MessageReading("ask" if decision.confidence >= threshold else "unsure", decision.tool)
    return MessageReading("none")
