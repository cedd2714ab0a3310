"""Naming a deputy, as in "Dave approves for me until Friday", asking who it is, and ending it."""

from datetime import date, timedelta

from reachbot._calls.people.deputies import APPOINT_DEPUTY, current_delegation, end_delegation, span_words
from reachbot._calls.replies.reply import Reply
from reachbot._calls.tool_dispatcher import CallOptions
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.shown_results import show
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import read_as
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import table
from reachbot._types.number_words import find_numbers
from reachbot._types.period_words import comes_round, parse_period
from reachbot._types.periods import Period
from reachbot._types.text import escape_markdown, localize

_LONGEST = timedelta(days=3660)


@command("deputies.who")
async def who_is_deputy(turn: Turn, parts: Parts) -> TurnAnswer:
    directory, person = turn.assistant.directory, turn.person
    if named := current_delegation(turn.assistant, person):
        span = span_words(named, person, turn.language)
        return turn.says("approvals.deputy_is", name=directory.name_of(named.deputy or ""), span=span)
    if person.deputy:
        return turn.says("approvals.deputy_in_config", name=directory.name_of(person.deputy))
    return turn.says("approvals.no_deputy")


@command("deputies.end")
async def end_deputy(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """It needs no card, since it only takes something back."""
    if not (named := current_delegation(turn.assistant, turn.person)):
        return None if "back" in parts else await who_is_deputy.run(turn, parts)
    if turn.request.hops:
        return None
    await end_delegation(turn.assistant, turn.person, turn.request.trace_id)
    return turn.says("approvals.deputy_is_no_more", name=turn.assistant.directory.name_of(named.deputy or ""))


@command("deputies.appoint")
async def appoint_deputy(turn: Turn, parts: Parts) -> TurnAnswer | None:
    when = " ".join(filter(None, (parts.get("before"), parts.get("after")))).strip(" ,")
    days = _days(when.lower(), turn.assistant.now(turn.person).date())
    try:
        deputy = turn.assistant.directory.recipient(parts["name"].strip(" ,"))
    except ToolError as error:
        if days is None or read_as("deputies.no_name", parts["name"]) is not None:
            return None
        return TurnAnswer(replies=(Reply.of(escape_markdown(localize(error.message, turn.language))),))
    if days is None:
        return turn.says("approvals.deputy_when", when=when, name=deputy.name)
    arguments: Arguments = {"deputy": deputy.id, **{name: day.isoformat() for name, day in days.items()}}
    outcome = await turn.dispatcher.call(APPOINT_DEPUTY, arguments, CallOptions(waivable=False, depth=1))
    intent = turn.intent(APPOINT_DEPUTY, arguments, 1.0, "resolved" if outcome.call else "failed")
    return TurnAnswer(replies=tuple(await show(turn, outcome)), intent=intent, by="direct", outcomes=(outcome,))


COMMANDS = (who_is_deputy, end_deputy, appoint_deputy)


def _days(text: str, today: date) -> dict[str, date] | None:
    """The `first` day unless it is today, and the `last` if there is one. None unless every word was read."""
    if not text or read_as("deputies.open_ended", text) is not None:
        return {}
    if (parts := read_as("deputies.span", text) or read_as("deputies.during", text)) is None:
        return None
    days: dict[str, date] = {}
    if words := parts.get("first") or parts.get("during"):
        if not (period := _coming(words, today)):
            return None
        days = {"first": period.first} | ({"last": period.last} if "during" in parts else {})
    first = max(days.pop("first", today), today)
    if "last" in parts or "unit" in parts:
        period = _coming(parts["last"], first) if "last" in parts else _lasting(parts, first)
        # "Next Friday" counts from today, and a bare weekday from the first day.
        if period and "last" in parts and not comes_round(parts["last"], today):
            period = _coming(parts["last"], today)
        if not period:
            return None
        days["last"] = period.last
    return days | ({"first": first} if first > today else {})


def _coming(text: str, today: date) -> Period | None:
    """A weekday or a date with no year is the next one, where a question about the past would mean the last."""
    text = table("deputies.same_as").get(text, text)
    if ending := read_as("deputies.end_of", text):
        text = table("deputies.same_as").get(ending["period"], ending["period"])
    period = parse_period(text, today)
    if period and period.last < today and (wait := comes_round(text, today)):
        return parse_period(text, today + wait)
    return period


def _lasting(parts: Parts, first: date) -> Period | None:
    numbers = find_numbers(parts["count"]) if "count" in parts else None
    if numbers is not None and [(each.start, each.end) for each in numbers] != [(0, len(parts["count"]))]:
        return None
    days = ((numbers[0].value or 0) if numbers else 1) * (7 if "weeks" in parts else 1)
    return Period(first, first + timedelta(int(days) - 1)) if days == int(days) and 0 < days <= _LONGEST.days else None
