"""The end of a turn: its replies, its audit entry, and its result for a client that waits."""

from dataclasses import replace

from reachbot._audit.entries import Entry, Said, audit, keep_words
from reachbot._audit.stats import team_of
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.queues import UserMessage
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import merged
from reachbot._observe.logs import request_log
from reachbot._store.protocol import Put
from reachbot._turn.personal.credentials import without_credentials
from reachbot._turn.personal.sensitive import without_secrets
from reachbot._turn.result import CallReport, TurnResult, result_key
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.intent import Arguments

_KEPT_WORDS = 4000


def finish(turn: Turn, incoming: UserMessage, answer: TurnAnswer, refused: str | None = None) -> None:
    assistant, commit, origin, intent = turn.assistant, turn.commit, turn.origin, answer.intent
    calls = [each for outcome in answer.outcomes for each in outcome.with_consequences()]
    running = (*answer.released, *(each.call.id for each in calls if each.call and _runs_at_once(each)))
    replies = merged(answer.replies) or ([] if running else [turn.line("turn.nothing_to_report")])
    sent = Notifier(assistant, commit, incoming.trace_id).send(origin, turn.language, replies)
    seconds = max(0.0, assistant.clock() - incoming.received)
    audit(commit, turn_entry(turn, answer, seconds, refused))
    words = without_secrets(turn, answer.outcomes, [incoming.text or turn.text, *(reply.words for reply in replies)])
    words = without_credentials(words[0], words[1:])
    said = Said(message=words[0][:_KEPT_WORDS], replies=tuple(text[:_KEPT_WORDS] for text in words[1:]))
    keep_words(commit, turn.person.id, incoming.trace_id, said, ttl=assistant.settings.retention.audit)
    assistant.metrics.turn(assistant.name, origin.channel, answer.by, intent.status, seconds)
    request_log.info(
        "{} on {}: {} {} by {} in {:.0f} ms",
        *(turn.person.id, origin.channel, intent.tool or "-", intent.status, answer.by, seconds * 1000),
    )
    if (link := assistant.links.get(origin.channel)) and link.inbox:
        result = TurnResult(
            trace_id=incoming.trace_id,
            session_id=turn.session.id,
            intent=replace(intent, raw_message=turn.text),
            calls=tuple(map(CallReport.of, calls)),
            letters=tuple(sent),
            refusal=refused,
            running=running,
            tokens=turn.model_caller.meter.spent["tokens"] if turn.model_caller else 0,
        )
        key, retention = result_key(turn.person.id, origin.channel, incoming.key), assistant.settings.retention
        commit.puts.append(Put(key, result.model_dump_json(), retention.dedupe))
        commit.signals.append(key)


def turn_entry(turn: Turn, answer: TurnAnswer, seconds: float | None = None, refused: str | None = None) -> Entry:
    intent, used = answer.intent, turn.model_caller
    detail: Arguments = {"brain": answer.by, "confidence": intent.confidence, "session": turn.session.id}
    detail["team"] = team_of(turn.person, turn.assistant.settings.roles)
    if any(each.call for outcome in answer.outcomes for each in outcome.with_consequences()):
        detail["waits"] = True
    if used and used.steps:
        detail |= used.spend
    return Entry(
        kind="turn",
        status=intent.status,
        trace_id=turn.request.trace_id,
        user=turn.person.id,
        channel=turn.origin.channel,
        tool=intent.tool,
        code=refused or (None if answer.understood else "not_understood"),
        latency_ms=None if seconds is None else round(seconds * 1000, 2),
        detail=detail,
    )


def _runs_at_once(outcome: CallOutcome) -> bool:
    return outcome.call is not None and outcome.call.state == "queued" and not outcome.call.background
