"""OpenAI's Responses API, to and from the Chat Completions shapes that sessions store."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from reachbot._config.models import ModelSettings
from reachbot._model.completion import ModelError
from reachbot._model.request import Json, text_of

_FINISH = {"max_output_tokens": "length", "content_filter": "content_filter"}
_MOST_KEPT = 2048


class ReasoningCache:
    """A model's encrypted reasoning, which goes back with the results of its calls.

    Only its provider can read it, and only that turn needs it, so a stored message has just the key.
    """

    def __init__(self) -> None:
        self._items: dict[str, list[Json]] = {}

    def keep(self, answer: Json, message: dict[str, Any]) -> None:
        items: list[Json] = [
            {key: item[key] for key in ("type", "id", "summary", "encrypted_content") if key in item}
            for item in answer["output"]
            if isinstance(item, dict) and item.get("type") == "reasoning" and item.get("encrypted_content")
        ]
        if items and message.get("tool_calls"):
            message["reasoning_key"] = secrets.token_hex(8)
            self._items[message["reasoning_key"]] = items
            if len(self._items) > _MOST_KEPT:
                del self._items[next(iter(self._items))]

    def of(self, message: Json) -> list[Json]:
        return self._items.get(message.get("reasoning_key", ""), [])


def responses_body(
    settings: ModelSettings, messages: Sequence[Json], tools: Sequence[Json], reasoning: ReasoningCache
) -> Json:
    asked = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=-1)
    items: list[Json] = []
    for index, message in enumerate(messages):
        if index > asked:
            items += reasoning.of(message)
        items += _items(message)
    extra = dict(settings.extra_body)
    effort = extra.pop("reasoning_effort", None)
    body = {
        "model": settings.name,
        "input": items,
        # This API is strict unless told otherwise, and then makes every argument required.
        "tools": [{"type": "function", **tool["function"], "strict": False} for tool in tools] or None,
        "max_output_tokens": settings.max_output_tokens,
        "reasoning": {"effort": effort} if effort else None,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        **extra,
    }
    return {key: value for key, value in body.items() if value is not None}


def _items(message: Json) -> Iterator[Json]:
    role, content = message["role"], message.get("content") or ""
    if role == "assistant":
        content = text_of(content)
    elif not isinstance(content, str):
        content = [_part(part) for part in content]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
    elif content:
        yield {"role": role, "content": content}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {"type": "input_text", "text": part["text"]}


def as_chat_completion(answer: Any) -> Json:
    """Raises `ModelError`. `read_completion` then checks each value's type."""
    if not (isinstance(answer, dict) and isinstance(answer.get("output"), list)):
        raise ModelError("nonsense", "the answer is not one of the Responses API: check base_url and api")
    parts, calls = [], []
    for item in answer["output"]:
        match item:
            case {"type": "message", "content": list(content)}:
                parts += [part.get("text") or part.get("refusal") for part in content if isinstance(part, dict)]
            case {"type": "function_call"}:
                calls.append({"id": item.get("call_id"), "function": item})
    finish = None
    match answer:
        case {"incomplete_details": {"reason": str(reason)}}:
            finish = _FINISH.get(reason)
    message = {"content": "\n\n".join(part for part in parts if isinstance(part, str)), "tool_calls": calls}
    usage = answer["usage"] if isinstance(answer.get("usage"), dict) else {}
    return {
        "choices": [{"message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": usage.get("input_tokens"), "completion_tokens": usage.get("output_tokens")},
    }
