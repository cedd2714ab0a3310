"""A provider's answer, with none of its types taken on trust."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from reachbot._config.models import Price
from reachbot._model.content import calls_written_as_json, has_a_written_call, unambiguous, without_thinking
from reachbot._model.request import Json
from reachbot._model.tokens import estimate_tokens
from reachbot._observe.secrets import scrub_record
from reachbot._types.json_values import is_finite_and_shallow, strict_json

ErrorKind: TypeAlias = Literal["overflow", "unavailable", "timeout", "refused", "nonsense"]

_MOST_CALLS = 128
_MOST_TOKENS = 10**8
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


class ModelError(Exception):
    """Its text is for the log and for `reach check`, and holds no secret."""

    def __init__(self, kind: ErrorKind, detail: str) -> None:
        super().__init__(" ".join(scrub_record(detail).split())[:500])
        self.kind: ErrorKind = kind


@dataclass(frozen=True, slots=True)
class ModelCall:
    id: str
    name: str
    """As the model wrote it, which may be no tool's."""
    arguments: dict[str, Any] | None
    """None unless they were one well-formed JSON object. They are never repaired."""


@dataclass(frozen=True, slots=True)
class Completion:
    message: dict[str, Any]
    """To store, and to pass later to the client of any provider."""
    text: str
    calls: tuple[ModelCall, ...]
    prompt_tokens: int
    completion_tokens: int
    cost: float


def read_completion(answer: Any, messages: Sequence[Json], tools: Sequence[Json], price: Price | None) -> Completion:
    match answer:
        case {"choices": [{"message": dict(said)} as choice, *_]}:
            finish = choice.get("finish_reason")
        case {"choices": [{"finish_reason": "content_filter" as finish}, *_]}:
            said = {}
        case _:
            raise ModelError("nonsense", "the answer is not a chat completion: check base_url")

    text, thoughts = without_thinking(_text(said.get("content")) or _text(said.get("refusal")))
    text, raw_calls = _text_and_calls(text, said.get("tool_calls") or [], tools)
    if not isinstance(raw_calls, list) or len(raw_calls) > _MOST_CALLS:
        raise ModelError("nonsense", f"the answer's tool calls are not a list of at most {_MOST_CALLS}")
    if not (text or raw_calls):
        if finish == "content_filter":
            raise ModelError("refused", "the provider's content filter withheld the answer")
        raise ModelError("nonsense", "the answer is empty" + ": raise max_output_tokens" * (finish == "length"))

    message: dict[str, Any] = {"role": "assistant", "content": text}
    calls: tuple[ModelCall, ...] = ()
    reasoning = _text(said.get("reasoning_content")) or _text(said.get("reasoning")) or thoughts
    if raw_calls:
        taken = {call["id"] for earlier in messages for call in earlier.get("tool_calls") or ()}
        calls = tuple(_call(raw, taken, cut_short=finish == "length") for raw in raw_calls)
        message["tool_calls"] = [_stored(call, raw) for call, raw in zip(calls, raw_calls, strict=True)]
    if reasoning:
        message["reasoning_content"] = reasoning

    usage = answer["usage"] if isinstance(answer.get("usage"), dict) else {}
    prompt = _count(usage.get("prompt_tokens"))
    # Gemini counts reasoning only in the total, and bills it as output.
    output = max(_count(usage.get("completion_tokens")), prompt and _count(usage.get("total_tokens")) - prompt)
    prompt = prompt or estimate_tokens(messages) + estimate_tokens(tools)
    output = output or estimate_tokens(message)
    cost = (prompt * price.input + output * price.output) / 1e6 if price else 0.0
    return Completion(message, text, calls, prompt, output, cost)


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _MOST_TOKENS else 0


def _text(content: object) -> str:
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict) and part.get("type") == "text")
        content = "".join(part for part in parts if isinstance(part, str))
    # JSON can carry half of a surrogate pair, which no store or platform takes.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _text_and_calls(text: str, raw_calls: object, tools: Sequence[Json]) -> tuple[str, object]:
    """A server with no parser for its model's notation leaves a call in the text, which nobody should be shown."""
    offered = {tool["function"]["name"] for tool in tools}
    if not has_a_written_call(text, offered):
        return text, raw_calls
    if not (raw_calls := raw_calls or calls_written_as_json(text, offered)):
        raise ModelError("nonsense", "the model wrote a tool call as text: check the server's tool call parser")
    return "", raw_calls


def _call(raw: object, taken: set[str], cut_short: bool) -> ModelCall:
    match raw:
        case {"function": {"name": str(name)} as function} if name.strip():
            call_id = raw.get("id")  # type: ignore[attr-defined]
        case _:
            raise ModelError("nonsense", "a tool call in the answer names no tool")
    if not (isinstance(call_id, str) and _PORTABLE_ID.fullmatch(call_id)) or call_id in taken:
        call_id = f"call_{secrets.token_hex(12)}"
    taken.add(call_id)
    given = function.get("arguments")
    if given is None or (isinstance(given, str) and not given.strip()):
        return ModelCall(call_id, _text(name).strip(), None if cut_short else {})
    return ModelCall(call_id, _text(name).strip(), _arguments(given))


def _arguments(given: object) -> dict[str, Any] | None:
    try:
        arguments = json.loads(given, object_pairs_hook=unambiguous) if isinstance(given, str) else given
        strict_json(arguments)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) and is_finite_and_shallow(arguments) else None


def _stored(call: ModelCall, raw: Json) -> dict[str, Any]:
    """Providers check the history too: one bad name or argument string in it would fail every later request."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64]
    arguments = json.dumps(call.arguments or {}, ensure_ascii=False)
    stored = {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}
    match raw:
        case {"extra_content": {"google": {"thought_signature": str(signature)}}}:
            return {**stored, "extra_content": {"google": {"thought_signature": _text(signature)}}}
    return stored
