"""The matcher with lessons, which keeps the one without them to tell what a lesson has changed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from reachbot._intent import Decision, Matcher
from reachbot._model.embedding import Embedder
from reachbot._teaching.lessons import Lessons
from reachbot._tools.spec import ToolSpec
from reachbot._types.people import Recipient


class TaughtMatcher(Matcher):
    """Only the matcher's copies of the tools get the lessons, so help and a model's prompt never quote one."""

    def __init__(self, untaught: Matcher, tools: Sequence[ToolSpec], lessons: Lessons, embedder: Embedder | None):
        """Blocks. It knows no recipient and no threshold until it is `updated`."""

        def taught(tool: ToolSpec) -> ToolSpec:
            own = [lesson.text for lesson in lessons if lesson.tool == tool.name]
            return replace(tool, examples=(*tool.examples, *own)) if own else tool

        super().__init__([taught(tool) for tool in tools if not tool.is_indirect], (), threshold=1, embedder=embedder)
        self.untaught, self.lessons = untaught, lessons

    def updated(self, recipients: Sequence[Recipient], *, threshold: float) -> Matcher:
        matcher = super().updated(recipients, threshold=threshold)
        assert isinstance(matcher, TaughtMatcher)
        matcher.untaught = self.untaught.updated(recipients, threshold=threshold)
        return matcher


def lessons_of(matcher: Matcher) -> Lessons:
    return matcher.lessons if isinstance(matcher, TaughtMatcher) else ()


def with_lessons(matcher: Matcher, tools: Sequence[ToolSpec], lessons: Lessons, embedder: Embedder | None) -> Matcher:
    """Blocks. The result is yet to be `updated`."""
    untaught = matcher.untaught if isinstance(matcher, TaughtMatcher) else matcher
    return TaughtMatcher(untaught, tools, lessons, embedder) if lessons else untaught


def owed_to_a_lesson(matcher: Matcher, tool: str, read: Callable[[Matcher], Decision], threshold: float) -> bool:
    """Whether the request might not have reached the tool without the lessons. One tool's can also favour another."""
    if not isinstance(matcher, TaughtMatcher):
        return False

    def reaches(reader: Matcher) -> bool:
        decision = read(reader)
        return decision.tool == tool and decision.confidence >= threshold

    return not reaches(matcher.untaught) and (any(each.tool == tool for each in matcher.lessons) or reaches(matcher))
