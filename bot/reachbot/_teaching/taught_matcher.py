"""The matcher with lessons. A message that is like no lesson is read exactly as it was without them.

One odd example among a tool's own would lower the ranker's confidence in all of them.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime

from reachbot._intent import Decision, Matcher
from reachbot._intent.words import COMMON, FIRST_MARK, stem
from reachbot._model.embedding import Embedder
from reachbot._teaching.lessons import Lessons
from reachbot._tools.spec import ToolSpec
from reachbot._types.people import Person, Recipient
from reachbot._types.text import Language
from reachbot._types.working import WorkingMemory

_ALIKE = 0.6
"""The share of their telling words that a message and a lesson must have in common."""
_MARKS = range(FIRST_MARK, 0xF900)


class TaughtMatcher(Matcher):
    """Only the matcher's copies of the tools get the lessons, so help and a model's prompt never quote one."""

    def __init__(self, untaught: Matcher, tools: Sequence[ToolSpec], lessons: Lessons, embedder: Embedder | None):
        """Blocks. It knows no recipient and no threshold until it is `updated`."""

        def taught(tool: ToolSpec) -> ToolSpec:
            own = [lesson.text for lesson in lessons if lesson.tool == tool.name]
            return replace(tool, examples=(*tool.examples, *own)) if own else tool

        super().__init__([taught(tool) for tool in tools if not tool.is_indirect], (), threshold=1, embedder=embedder)
        self.untaught, self.lessons = untaught, lessons
        self._taught = self._catalog
        self._wordings: list[tuple[str, frozenset[str], frozenset[str]]] = []

    def updated(self, recipients: Sequence[Recipient], *, threshold: float) -> Matcher:
        matcher = copy(self)
        matcher.untaught = self.untaught.updated(recipients, threshold=threshold)
        vars(matcher).update(vars(matcher.untaught))
        matcher._taught = self._taught.knowing(recipients)
        known = (each for each in reversed(self.lessons) if each.tool in self._catalog.profiles)
        matcher._wordings = [(each.tool, *matcher._words(each.text)) for each in known]
        return matcher

    def decide(
        self,
        text: str,
        working: WorkingMemory,
        *,
        allowed: Collection[str],
        person: Person,
        now: datetime,
        language: Language,
        bound: Callable[[str], Collection[str]] = lambda tool: (),
    ) -> Decision:
        """A lesson's own wording, with any values, always goes to its tool. A like one does if nothing else is sure."""

        def read_by(matcher: Matcher) -> Decision:
            return Matcher.decide(
                matcher, text, working, allowed=allowed, person=person, now=now, language=language, bound=bound
            )

        before, (tool, same) = read_by(self.untaught), self._nearest(text)
        sure = before.kind != "unknown" and before.confidence >= self._threshold
        if tool is None or (not same and (sure or before.continues)):
            return before
        favouring = copy(self)
        favouring._catalog = self._taught.favouring(tool)
        return read_by(favouring)

    def shortlist(self, text: str, working: WorkingMemory, *, allowed: Collection[str]) -> list[str]:
        return self._taught_first(text, allowed, super().shortlist(text, working, allowed=allowed))

    def plausible(self, text: str, working: WorkingMemory, *, allowed: Collection[str]) -> list[str]:
        return self._taught_first(text, allowed, super().plausible(text, working, allowed=allowed))

    def is_like_a_lesson(self, text: str) -> bool:
        return self._nearest(text)[0] is not None

    def _taught_first(self, text: str, allowed: Collection[str], usual: list[str]) -> list[str]:
        tool = self._nearest(text)[0]
        return list(dict.fromkeys([tool, *usual])) if tool and tool in allowed else usual

    def _nearest(self, text: str) -> tuple[str | None, bool]:
        """The tool of the likest lesson, the latest first, and whether it has the same words."""
        words, telling = self._words(text)
        best, most = None, _ALIKE
        for tool, its_words, its_telling in self._wordings:
            if words == its_words:
                return tool, True
            if (shared := 2 * len(telling & its_telling) / (len(telling) + len(its_telling) or 1)) > most:
                best, most = tool, shared
        return best, False

    def _words(self, text: str) -> tuple[frozenset[str], frozenset[str]]:
        """All its words, with a mark for each value; and those that tell what it asks for."""
        words = self._taught.masked(self._taught.read(text))[0]
        telling = (word for word in words if word not in COMMON and ord(word[0]) not in _MARKS)
        return frozenset(words), frozenset(map(stem, telling))


def lessons_of(matcher: Matcher) -> Lessons:
    return matcher.lessons if isinstance(matcher, TaughtMatcher) else ()


def with_lessons(matcher: Matcher, tools: Sequence[ToolSpec], lessons: Lessons, embedder: Embedder | None) -> Matcher:
    """Blocks. The result is yet to be `updated`."""
    untaught = matcher.untaught if isinstance(matcher, TaughtMatcher) else matcher
    return TaughtMatcher(untaught, tools, lessons, embedder) if lessons else untaught


def owed_to_a_lesson(matcher: Matcher, tool: str, read: Callable[[Matcher], Decision], threshold: float) -> bool:
    """Whether the request might not have reached the tool without the lessons."""
    if not isinstance(matcher, TaughtMatcher):
        return False

    def reaches(reader: Matcher) -> bool:
        decision = read(reader)
        return decision.tool == tool and decision.confidence >= threshold

    return not reaches(matcher.untaught) and (any(each.tool == tool for each in matcher.lessons) or reaches(matcher))
