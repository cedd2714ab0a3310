"""Text that tries to give the bot orders ends the session's waivers, and puts the next action as a question."""

from pydantic_core import to_json

from reachbot._audit.entries import Entry, audit
from reachbot._intent import steering
from reachbot._observe.logs import security_log
from reachbot._turn.turn import Turn

_SCANNED_RESULT = 100_000


def scan(turn: Turn, value: object, source: str) -> None:
    text = value if isinstance(value, str) else to_json(value)[:_SCANNED_RESULT].decode(errors="ignore")
    if rule := steering(text.replace("\\n", "\n")):
        distrust(turn, source, rule)


def distrust(turn: Turn, source: str, rule: str) -> None:
    turn.session.steered = turn.session.wary = True
    security_log.warning("{} tries to steer the bot ({})", source, rule)
    audit_security(turn, "steering", source=source, rule=rule)


def audit_security(turn: Turn, status: str, **detail: str) -> None:
    entry = Entry(
        kind="security",
        status=status,
        trace_id=turn.request.trace_id,
        user=turn.person.id,
        channel=turn.origin.channel,
        detail={**detail},
    )
    audit(turn.commit, entry)
