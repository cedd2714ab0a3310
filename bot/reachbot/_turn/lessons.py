"""What lessons mean for a running assistant: a matcher that has learnt them, and no waiver for what they reach."""

from functools import partial

from reachbot._intent import Decision, Matcher
from reachbot._teaching.lessons import Lessons
from reachbot._teaching.taught_matcher import lessons_of, owed_to_a_lesson, with_lessons
from reachbot._tools.spec import ToolSpec
from reachbot._turn.assistant import Assistant
from reachbot._turn.turn import Turn
from reachbot._types.working import WorkingMemory


def matcher_with(assistant: Assistant, lessons: Lessons) -> Matcher:
    """Blocks, while it learns."""
    learnt = with_lessons(assistant.matcher, list(assistant.registry.values()), lessons, assistant.embedder)
    return learnt.updated(assistant.directory.recipients, threshold=assistant.config.intent.threshold)


async def reached_by_a_lesson(turn: Turn, tool: ToolSpec) -> bool:
    assistant, text, person = turn.assistant, turn.request.text, turn.person
    if not (tool.writes and lessons_of(assistant.matcher)):
        return False

    def read(words: str, matcher: Matcher) -> Decision:
        now = assistant.now(person)
        return matcher.decide(words, WorkingMemory(), allowed=turn.allowed, person=person, now=now, language="en")

    def owed() -> bool:
        # An answer to "did you mean" names the tool plainly, though a lesson led to the question.
        parts, threshold = {text, text.partition("\n")[0]}, assistant.config.intent.threshold
        return any(owed_to_a_lesson(assistant.matcher, tool.name, partial(read, each), threshold) for each in parts)

    return await assistant.matching(owed, text)
