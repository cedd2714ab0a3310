"""The end of a turn: its replies, its audit entry, and its result for a client that waits."""

from collections.abc import Iterator

from reachbot._audit.entries import Entry, Said, audit, keep_words
from reachbot._calls.queues import UserMessage
from reachbot._calls.replies.notifier import Notifier, Reply
from reachbot._calls.tool_dispatcher import CallOutcome
from reachbot._observe.logs import request_log
from reachbot._store.protocol import Put
from reachbot._turn.personal.sensitive import without_secrets
from reachbot._turn.result import CallReport, TurnResult, result_key
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments

_KEPT_WORDS = 4000


def finish(turn: Turn, incoming: UserMessage, refused: str | None) -> None:
    assistant, commit, origin = turn.assistant, turn.commit, turn.origin
    calls = [each for outcome in turn.outcomes for each in _with_consequences(outcome)]
    running = (*turn.released, *(each.call.id for each in calls if each.call and _runs_at_once(each)))
    replies = merged(turn.replies)
    if not (replies or running):
        turn.say("turn.nothing_to_report")
        replies = merged(turn.replies)
    letters = Notifier(assistant, commit, incoming.trace_id).send(origin, turn.language, replies)

    seconds = max(0.0, assistant.clock() - incoming.received)
    audit(commit, turn_entry(turn, seconds, refused))
    words = without_secrets(turn, [incoming.text, *(reply.words for reply in replies)])
    said = Said(message=words[0][:_KEPT_WORDS], replies=tuple(text[:_KEPT_WORDS] for text in words[1:]))
    keep_words(commit, turn.person.id, incoming.trace_id, said, ttl=assistant.settings.retention.audit)
    assistant.metrics.turn(assistant.name, origin.channel, turn.brain, turn.intent.status, seconds)
    request_log.info(
        "{} on {}: {} {} by {} in {:.0f} ms",
        *(turn.person.id, origin.channel, turn.intent.tool or "-", turn.intent.status, turn.brain, seconds * 1000),
    )

    if (link := assistant.links.get(origin.channel)) and link.inbox:
        result = TurnResult(
            trace_id=incoming.trace_id,
            session_id=turn.session.id,
            intent=turn.intent,
            calls=tuple(map(CallReport.of, calls)),
            letters=tuple(letters),
            refusal=refused,
            running=running,
            tokens=turn.model_caller.meter.spent["tokens"] if turn.model_caller else 0,
        )
        key, retention = result_key(turn.person.id, origin.channel, incoming.key), assistant.settings.retention
        commit.puts.append(Put(key, result.model_dump_json(), retention.dedupe))
        commit.signals.append(key)


def turn_entry(turn: Turn, seconds: float | None, refused: str | None) -> Entry:
    intent, used = turn.intent, turn.model_caller
    detail: Arguments = {"brain": turn.brain, "confidence": intent.confidence, "session": turn.session.id}
    if used and used.steps:
        detail |= used.spend
    return Entry(
        kind="turn",
        status=intent.status,
        trace_id=turn.request.trace_id,
        user=turn.person.id,
        channel=turn.origin.channel,
        tool=intent.tool,
        code=refused or (None if turn.understood else "not_understood"),
        latency_ms=None if seconds is None else round(seconds * 1000, 2),
        detail=detail,
    )


def _runs_at_once(outcome: CallOutcome) -> bool:
    return outcome.call is not None and outcome.call.state == "queued" and not outcome.call.background


def _with_consequences(outcome: CallOutcome) -> Iterator[CallOutcome]:
    yield outcome
    for later in filter(None, (outcome.stand_in, *outcome.follow_ups)):
        yield from _with_consequences(later)


def merged(replies: list[Reply]) -> list[Reply]:
    """Texts that follow each other go as one message."""
    joined: list[Reply] = []
    for reply in replies:
        if reply.card or reply.files or (reply.text and (not joined or joined[-1].card or joined[-1].files)):
            joined.append(reply)
        elif reply.text:
            joined[-1] = Reply(text=f"{joined[-1].text}\n\n{reply.text}")
    return joined
