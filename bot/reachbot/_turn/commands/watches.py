""" "Tell me when it ships": a read, and a condition on its result, become a schedule that is silent until true."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Any

from pydantic import JsonValue

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.presenter import Presenter
from reachbot._calls.relative_dates import dated
from reachbot._calls.scheduled.watches import CHECKS, WATCH_LIFE, WatchCondition, values_in
from reachbot._intent import Decision
from reachbot._tools.rows import as_text, rows_in
from reachbot._tools.spec import ToolSpec
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.commands.new_schedule import propose_schedule, read_by_model
from reachbot._turn.shown_results import show
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.understanding import understand
from reachbot._turn.wordings import read_as
from reachbot._types.intent import TaskIntent
from reachbot._types.language_packs import any_of, listed, table
from reachbot._types.number_words import find_numbers, is_in_currency
from reachbot._types.period_words import parse_period
from reachbot._types.phrases import plain
from reachbot._types.text import caseless

_STATE_FIELD = re.compile(r"(?:^|[._])(?:status|state|stage)$", re.IGNORECASE)
_NO_FIGURES = ("page", "pages")


@command("watches.watch")
async def watch(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """One watch, with a card of its own, for each thing that is named."""
    clause = parts.get("clause", "").strip()
    wish = read_as("watches.threshold", clause) or read_as("watches.change", clause) or read_as("watches.state", clause)
    if "subject" in parts:
        own = await turn.match(turn.text)  # "Watch T-1" may be what one of the tenant's tools is for.
        wish = None if own.plain_write or own.direct else dict(parts)
    if (
        not wish
        or any_of("watches.a_question").search(clause)
        or not (reads := await _reads_for(turn, wish["subject"]))
    ):
        return None
    turn = turn.as_request(continues=False)
    answers = [await _watch_one(turn, wish, read) for read in reads]
    replies = tuple(reply for answer in answers for reply in answer.replies)
    return replace(answers[0], replies=replies, outcomes=tuple(each for answer in answers for each in answer.outcomes))


async def _watch_one(turn: Turn, wish: Parts, read: TaskIntent) -> TurnAnswer:
    outcome = await turn.dispatcher.read(read.tool or "", read.params)
    tried = TurnAnswer(
        intent=turn.intent(outcome.tool, outcome.arguments, read.confidence, "failed"), by="direct", outcomes=(outcome,)
    )
    if outcome.ending.status != "ok":
        return tried.after(*await show(turn, outcome))
    tool, labels = turn.assistant.registry[outcome.tool], await _labels(turn, outcome)
    terms = _threshold(wish, outcome, labels) if "number" in wish else _state(turn, tool, wish, outcome, labels)
    if not terms:
        names = ", ".join(dict.fromkeys(labels.get(field, field) for field in _watchable(outcome, wish)))
        return tried.after(turn.line("watches.unclear" if names else "watches.nothing_to_watch", names=names))
    condition = WatchCondition(
        **terms, label=labels.get(terms["field"], terms["field"]), expires=_expiry(turn, tool, outcome)
    )
    if condition.holds(outcome.ending.result):
        already = replace(tried, intent=replace(tried.intent, status="resolved"))
        return already.after(turn.line("watches.already"), *await show(turn, outcome))
    # With its period in dates: "today's sales" stay those of the day on which it was asked.
    params = {name: value for name, value in outcome.arguments.items() if name in read.params}
    return await propose_schedule(
        turn, replace(read, params=params), CHECKS, "direct", watch=condition.model_dump(mode="json")
    )


COMMANDS = (watch,)


async def _reads_for(turn: Turn, subject: str) -> Sequence[TaskIntent]:
    turn.session.working.question = None
    for wording in ("{}", *listed("watches.a_lookup")):
        decision = await understand(turn, wording.format(subject))
        if _only_reads(turn, decision):
            return decision.intents
    by_model = await read_by_model(turn, subject)
    return by_model.intents if by_model and _only_reads(turn, by_model) else ()


def _only_reads(turn: Turn, decision: Decision) -> bool:
    tool = turn.assistant.registry.get(decision.tool or "")
    if not tool or tool.writes or tool.is_indirect or decision.text:
        return False
    return {each.tool for each in decision.intents} == {tool.name}


async def _labels(turn: Turn, outcome: CallOutcome) -> dict[str, str]:
    """What the result's values are called: as its table's headings, or as its domain's arguments."""
    columns = (await Presenter(turn.assistant, turn.request).present(outcome)).columns
    headings, labels = {column.name: column.heading for column in columns}, {}
    for field in values_in(outcome.ending.result):
        name = field.rpartition(".")[2]
        kin = next((tool for tool in _kin(turn, outcome.tool) if name in tool.properties), None)
        own = kin.argument_label(name, turn.language) if kin else name.replace("_", " ")
        counts_rows = field == "total" and rows_in(outcome.ending.result) is not None
        labels[field] = (
            plain("watches.count", turn.language) if counts_rows else headings.get(field) or headings.get(name) or own
        )
    return labels


def _watchable(outcome: CallOutcome, wish: Parts) -> dict[str, JsonValue]:
    """Hidden fields are not in the result, so nothing can be watched by them."""
    values = values_in(outcome.ending.result)
    if "number" not in wish:
        return {
            field: value for field, value in values.items() if isinstance(value, str) and _STATE_FIELD.search(field)
        }
    return {
        field: v
        for field, v in values.items()
        if isinstance(v, int | float) and not isinstance(v, bool) and field not in _NO_FIGURES
    }


def _threshold(wish: Parts, outcome: CallOutcome, labels: dict[str, str]) -> dict[str, Any] | None:
    written, subject, result = caseless(wish["number"]), caseless(wish["subject"]), outcome.ending.result
    written = any_of("watches.counted_in").sub("", written)
    numbers, currency = find_numbers(written), values_in(result).get("currency")
    if (
        len(numbers) != 1
        or numbers[0].value is None
        or re.search(r"\w", written[: numbers[0].start] + written[numbers[0].end :])
    ):
        return None
    if (
        numbers[0].currency
        and isinstance(currency, str)
        and currency
        and not is_in_currency(numbers[0].currency, currency)
    ):
        return None
    figures = list(_watchable(outcome, wish))
    named = [
        field for field in figures if caseless(labels[field]) in subject or field.rpartition(".")[2] in subject.split()
    ]
    # A result with no rows has no headings to go by. Its main figure is the one that the tool is named after.
    main = [field for field in figures if field.rpartition(".")[2] == outcome.tool.rpartition(".")[2]]
    fields = named or main or [field for field in figures if field != "total"] or figures
    if len(fields) != 1:
        return None
    op = next(name for name in ("gt", "gteq", "lt") if name in wish)
    return {"field": fields[0], "op": op, "value": numbers[0].value, "shown": f"{numbers[0].value:,}"}


def _change(
    turn: Turn, tool: ToolSpec, wish: Parts, outcome: CallOutcome, labels: dict[str, str]
) -> dict[str, Any] | None:
    """Of the field that is named, as in "when its total changes", or else of its state."""
    subject, values = caseless(wish["subject"]), values_in(outcome.ending.result)

    def is_named(*names: str) -> bool:
        return any(re.search(rf"(?<![a-z]){re.escape(caseless(name))}(?![a-z])", subject) for name in names)

    if is_named(*(name.rpartition(".")[2] for name in turn.assistant.guard.hidden_from(tool, turn.person))):
        return None
    given = {caseless(as_text(value)) for value in outcome.arguments.values()}
    changeable = [field for field, value in values.items() if caseless(as_text(value)) not in given]
    named = [field for field in changeable if is_named(field.rpartition(".")[2], labels[field])]
    if not (field := next(iter(named or _watchable(outcome, wish)), None)):
        return None
    present = as_text(values[field])
    return {"field": field, "op": "notin", "value": (caseless(present),), "shown": present}


def _state(
    turn: Turn, tool: ToolSpec, wish: Parts, outcome: CallOutcome, labels: dict[str, str]
) -> dict[str, Any] | None:
    if "state" not in wish:
        return _change(turn, tool, wish, outcome, labels)
    for field in _watchable(outcome, wish):
        name = field.rpartition(".")[2]
        schemas = [each.properties[name] for each in _kin(turn, tool.name) if name in each.properties]
        words = {value: [value] for schema in schemas for value in schema.get("enum", ()) if isinstance(value, str)}
        words |= {value: [value, *others] for schema in schemas for value, others in schema.get("x-values", {}).items()}
        asked = [wish[key] for key in ("state", "other") if key in wish]
        if len(meant := [value for each in asked if (value := _value_for(each, words))]) < len(asked):
            continue
        shown = " / ".join(value if word.isascii() else word for word, value in zip(asked, meant, strict=True))
        if "leaves" in wish:
            return {"field": field, "op": "notin", "value": tuple(map(caseless, meant)), "shown": shown}
        # It may pass through that state between two checks.
        orders = [each["x-steps"] for each in schemas if "x-steps" in each]
        later = [step for steps in orders for value in meant if value in steps for step in steps[steps.index(value) :]]
        values = dict.fromkeys(map(caseless, [*meant, *later]))
        return {"field": field, "op": "in", "value": tuple(values), "shown": shown}
    return None


def _value_for(word: str, words: dict[str, list[str]]) -> str | None:
    """`words` has each value that the field may take, with the words for it. With none, "ships" cannot be guessed."""
    stems = {
        _stem(word),
        *(_stem(state) for said, state in table("watches.states").items() if _stem(said) == _stem(word)),
    }
    meant = [value for value, each in words.items() if not stems.isdisjoint(map(_stem, each))]
    return meant[0] if len(meant) == 1 else None if words or word.endswith("s") else word


def _kin(turn: Turn, name: str) -> list[ToolSpec]:
    registry = turn.assistant.registry
    return [tool for tool in registry.values() if tool.target == registry[name].target]


def _stem(word: str) -> str:
    return any_of("watches.endings").sub("", caseless(word))


def _expiry(turn: Turn, tool: ToolSpec, outcome: CallOutcome) -> float:
    """At the end of the period that it reads, if that is still to come."""
    now, zone = turn.assistant.clock(), turn.person.timezone
    periods = (
        parse_period(str(outcome.arguments.get(name)), turn.assistant.now(turn.person).date())
        for name in dated(tool, "period")
    )
    ends = [datetime.combine(period.last + timedelta(days=1), time(), zone).timestamp() for period in periods if period]
    return next((end for end in ends if end > now), now + WATCH_LIFE)
