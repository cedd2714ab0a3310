"""Listing and cancelling a person's schedules."""

from reachbot._calls.replies.reply import Reply
from reachbot._calls.scheduled.schedules import CONFIGURED, StoredSchedule, listed, own_key
from reachbot._turn.bulk.template import is_about
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.phrases import say
from reachbot._types.text import caseless

_SHAPES = {
    "hourly": ("hourly", "hours", "minutes"),
    "daily": ("daily", "weekdays"),
    "weekly": ("weekly",),
    "monthly": ("monthly", "month_end"),
}
_PLACES = {"n1": 0, "n2": 1, "n3": 2, "last": -1}


@command("commands.schedules")
async def list_schedules(turn: Turn, parts: Parts) -> TurnAnswer:
    return _shown(turn, await _schedules_here(turn))


@command("commands.cancel_schedule")
async def cancel_schedule(turn: Turn, parts: Parts) -> TurnAnswer:
    return _cancel_named(turn, await _schedules_here(turn), parts.get("name"))


@command("watches.watches")
async def list_watches(turn: Turn, parts: Parts) -> TurnAnswer:
    return _shown(turn, await _schedules_here(turn))


@command("watches.cancel_watch")
async def cancel_watch(turn: Turn, parts: Parts) -> TurnAnswer:
    watches, name = [each for each in await _schedules_here(turn) if each.plan.watch], parts.get("name")
    if "all" in parts and watches:
        return TurnAnswer(replies=tuple(reply for each in watches for reply in _cancel(turn, each).replies))
    about_it = [each for each in watches if name and is_about(each.plan.arguments, [name])]
    return _cancel_named(turn, about_it or watches, None if about_it else name)


def _cancel_named(turn: Turn, here: list[StoredSchedule], name: str | None) -> TurnAnswer:
    meant = [each for each in here if (each.name.upper() == name.upper() if name else each.plan.request)]
    if len(meant) == 1:
        return _cancel(turn, meant[0])
    return _shown(turn, here).after(*([turn.line("schedules.no_such", name=name)] if name else []))


@command("commands.cancel_schedule_code")
async def cancel_by_code(turn: Turn, parts: Parts) -> TurnAnswer | None:
    meant = [each for each in await _schedules_here(turn) if each.name == parts["code"].upper()]
    return _cancel(turn, meant[0]) if meant else None


@command("commands.cancel_that_schedule")
async def cancel_the_one_shown(turn: Turn, parts: Parts) -> TurnAnswer | None:
    if not turn.session.about_schedules:
        return None
    here = await _schedules_here(turn)
    place = next((_PLACES[name] for name in parts if name in _PLACES), None)
    meant = here if place is None else here[place:][:1]
    return _cancel(turn, meant[0]) if len(meant) == 1 else _shown(turn, here)


@command("commands.cancel_described_schedule")
async def cancel_described(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """ "Cancel my daily report" ends the one schedule that fits every word, and otherwise lists them."""
    shapes = [shape for name in parts for shape in _SHAPES.get(name.rstrip("2"), ())]
    here, words = await _schedules_here(turn), caseless(parts.get("subject", "")).split()
    about_it = [each for each in here if all(word in _searchable(turn, each) for word in words)]
    if len(meant := [each for each in about_it if not shapes or each.plan.timing.shape in shapes]) == 1:
        return _cancel(turn, meant[0])
    # "Cancel the expense report" may be a request for some tool.
    return _shown(turn, here) if about_it or not words or (shapes and here) else None


COMMANDS = (
    list_schedules,
    cancel_schedule,
    list_watches,
    cancel_watch,
    cancel_by_code,
    cancel_the_one_shown,
    cancel_described,
)


async def _schedules_here(turn: Turn) -> list[StoredSchedule]:
    """The next to run first. A group hears only of what was made in it."""
    own, here = await listed(turn.assistant, own_key(turn.person.id)), turn.origin
    if here.chat.group:
        places = [(each, each.plan.request.origin) for each in own if each.plan.request]
        own = [each for each, place in places if (place.channel, place.chat.id) == (here.channel, here.chat.id)]
    else:
        own += [each for each in await listed(turn.assistant, CONFIGURED) if each.plan.owner == turn.person.id]
    return sorted(own, key=lambda each: each.due)


def _searchable(turn: Turn, stored: StoredSchedule) -> str:
    plan = stored.plan
    return caseless(f"{plan.tool} {plan.what(turn.assistant, turn.language)} {plan.request and plan.request.text}")


def _shown(turn: Turn, schedules: list[StoredSchedule]) -> TurnAnswer:
    turn.session.about_schedules = True
    lines = [
        say(
            "watches.line"
            if each.plan.watch
            else "schedules.line" + ("" if each.plan.request else "_paused" if each.paused else "_configured"),
            turn.language,
            name=each.name,
            what=each.plan.what(turn.assistant, turn.language),
            when=each.plan.when(turn.language),
            next=each.plan.timing.shown(each.plan.watch.expires if each.plan.watch else each.due),
        )
        for each in schedules
    ]
    return TurnAnswer(replies=(turn.line("schedules.list" if lines else "schedules.none"), Reply.of("\n".join(lines))))


def _cancel(turn: Turn, stored: StoredSchedule) -> TurnAnswer:
    if not stored.plan.request:
        return turn.says("schedules.admins_only", name=stored.name)
    stored.end(turn.commit, "schedule_cancelled", turn.request.trace_id)
    return turn.says(
        "watches.cancelled" if stored.plan.watch else "schedules.cancelled",
        name=stored.name,
        what=stored.plan.what(turn.assistant, turn.language),
    )
