"""Why a turn answered as it did, kept briefly for the console. It is the person's record, and is erased with them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, JsonValue

from reachbot._audit.entries import masked
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._observe.secrets import scrub_record
from reachbot._store.protocol import Put, TenantStore
from reachbot._turn.personal.credentials import without_credentials
from reachbot._turn.personal.sensitive import without_secrets
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._types.origin import personal_key
from reachbot._types.text import localize

_CANDIDATES = 4
_MOST_RESULTS = 20
_MOST_MESSAGES = 16
_LONGEST_MESSAGE = 3000


class Explanation(BaseModel, frozen=True):
    """All of its text is masked."""

    roles: tuple[str, ...]
    """The person's at the time, which say what its results and its prompt may hold."""
    candidates: tuple[tuple[str, float], ...] = ()
    """The tools that the matcher ranked highest, each with its confidence."""
    results: dict[str, str] = {}
    """By call id, an excerpt of the result as JSON, or the error."""
    prompt: tuple[tuple[str, str], ...] = ()
    """The last request to a model: each message's role and text."""
    offered: tuple[str, ...] = ()
    """The tools in that request."""


async def keep_explanation(turn: Turn, answer: TurnAnswer) -> None:
    assistant, prompt = turn.assistant, turn.model_caller.last_prompt if turn.model_caller else None
    if answer.by in ("command", "none") and not answer.outcomes:
        return
    calls = [each for outcome in answer.outcomes for each in outcome.with_consequences()]
    results = {each.invocation_id: text for each in calls[:_MOST_RESULTS] if (text := _result_text(turn, each))}
    roles, sent = zip(*_messages(prompt.messages), strict=True) if prompt else ((), ())
    texts = without_secrets(turn, calls, [turn.text, *results.values(), *sent])
    texts = [scrub_record(text) for text in without_credentials(texts[0], texts[1:])[1:]]
    # An earlier message of the conversation may hold a password too.
    said = "\n".join(text for role, text in zip(roles, sent, strict=True) if role == "user")
    sent = tuple(text[:_LONGEST_MESSAGE] for text in without_credentials(said, texts[len(results) :])[1:])
    ranked = await assistant.matching(lambda: assistant.matcher.candidates(turn.text, turn.allowed), turn.text)
    explanation = Explanation(
        roles=tuple(turn.person.roles),
        candidates=tuple(ranked[:_CANDIDATES]),
        results=dict(zip(results, texts, strict=False)),
        prompt=tuple(zip(roles, sent, strict=True)),
        offered=tuple(
            assistant.registry.from_wire(each["function"]["name"]) for each in (prompt.tools if prompt else ())
        ),
    )
    key, life = _key(turn.person.id, turn.request.trace_id), assistant.settings.retention.explanations
    turn.commit.puts.append(Put(key, explanation.model_dump_json(exclude_defaults=True), life))


async def load_explanation(store: TenantStore, person_id: str, trace_id: str) -> Explanation | None:
    record = await store.get(_key(person_id, trace_id))
    return Explanation.model_validate_json(record.value) if record else None


def excerpt_text(result: JsonValue, sensitive: Sequence[str]) -> str:
    return _storable(json.dumps(masked(Excerpt.of(result).value, sensitive, by_look=True), ensure_ascii=False))


def _result_text(turn: Turn, outcome: CallOutcome) -> str:
    ending, tool = outcome.ending, turn.assistant.registry.get(outcome.tool)
    if ending.status != "ok":
        return _storable(localize(ending.message, turn.language))
    return excerpt_text(ending.result, tool.sensitive if tool else ())


def _messages(messages: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """The instructions and the latest messages, without pictures."""
    for message in (*messages[:1], *messages[1:][-_MOST_MESSAGES:]):
        content = message.get("content") or ""
        parts = [content] if isinstance(content, str) else [part.get("text") or f"[{part['type']}]" for part in content]
        calls = [
            f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls", ())
        ]
        yield message["role"], _storable("\n".join([*parts, *calls]).strip())


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _key(person_id: str, trace_id: str) -> str:
    return personal_key(person_id, "explanation", trace_id)
