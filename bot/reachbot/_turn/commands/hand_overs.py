"""Offers a human to someone who asks for one, or was not helped twice in a row. Takes a hand-over by its code."""

from dataclasses import replace

from reachbot._calls.helpdesk import HAND_OVER, is_at_the_desk, open_hand_overs, take
from reachbot._calls.replies.reply import Reply
from reachbot._calls.tool_dispatcher import CallOptions
from reachbot._observe.secrets import scrub
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.model.citations import found_nothing
from reachbot._turn.personal.sensitive import without_secrets
from reachbot._turn.shown_results import show
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import read_as, tidied
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import plain
from reachbot._types.text import escape_markdown

_MISSES = 2
_SHARED_MESSAGES = 4
_LONGEST_SHARED = 300


@command("commands.human")
async def ask_for_a_human(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """With no help desk, one of the tenant's own tools may be what reaches people."""
    if not turn.assistant.settings.helpdesk:
        return None
    turn.session.working.question = None
    return await _offer(turn.as_request(continues=False))


@command("commands.take")
async def typed_take(turn: Turn, parts: Parts) -> TurnAnswer | None:
    if not is_at_the_desk(turn.assistant, turn.origin) or turn.request.hops:
        return None
    waiting = [each for each in await open_hand_overs(turn.assistant) if each.code == parts["code"].upper()]
    if not waiting:
        return turn.says("helpdesk.none_waiting", code=parts["code"].upper())
    taken = await take(turn.assistant, turn.commit, waiting[0].id, turn.origin)
    return TurnAnswer(replies=(Reply.of(escape_markdown(taken.notice)),))


COMMANDS = (ask_for_a_human, typed_take)


async def with_a_way_out(turn: Turn, answered: TurnAnswer) -> TurnAnswer:
    """Counts the messages in a row that found no answer, or only a guess at what they meant."""
    session, assistant = turn.session, turn.assistant
    if found_nothing(turn, answered.outcomes, answered.replies):
        answered = replace(answered, understood=False)
    session.misses = 0 if answered.understood else session.misses + 1
    if answered.understood:
        return answered
    if not assistant.settings.helpdesk:
        if read_as("commands.human", tidied(turn.text)) is None or session.working.question:
            return answered
        return replace(answered, replies=(turn.line("helpdesk.none"),))
    if session.misses < _MISSES or await open_hand_overs(assistant, turn.person.id):
        return answered
    offer = await _offer(turn, answered)
    if not offer.outcomes[0].went_ahead:
        return answered
    return replace(answered, replies=(*answered.replies, *offer.replies), outcomes=answered.outcomes + offer.outcomes)


async def _offer(turn: Turn, after: TurnAnswer | None = None) -> TurnAnswer:
    """No waiver holds, since the card is how the person learns what is shared."""
    turn.session.misses = 0
    arguments = {"summary": _summary(turn, after)}
    outcome = await turn.dispatcher.call(HAND_OVER, arguments, CallOptions(waivable=False, depth=1))
    intent = turn.intent(HAND_OVER, {}, 1.0, "resolved" if outcome.went_ahead else "failed")
    return TurnAnswer(replies=tuple(await show(turn, outcome)), intent=intent, by="direct", outcomes=(outcome,))


def _summary(turn: Turn, after: TurnAnswer | None) -> str:
    """Only the person's own words. What the bot answered may hold what the desk may not see."""
    earlier = [str(each.messages[0]["content"]) for each in turn.session.exchanges if not each.action]
    earlier = [text for text in earlier if read_as("commands.human", tidied(text)) is None]
    latest = turn.text if after is None else without_secrets(turn, after.outcomes, [turn.text])[0]
    lines = []
    for text in [*earlier, latest][-_SHARED_MESSAGES:]:
        words = " ".join(scrub(text).split())
        words = plain("helpdesk.left_out", turn.language) if any_of("commands.credential").search(words) else words
        lines.append(f"“{words[:_LONGEST_SHARED]}{'…' * (len(words) > _LONGEST_SHARED)}”")
    return "\n".join(lines)
