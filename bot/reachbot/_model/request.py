"""A stored conversation as one provider wants it."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeAlias

from pydantic_core import to_json

from reachbot._config.models import ModelSettings
from reachbot._model.profiles import FOREIGN_SIGNATURE, Profile
from reachbot._model.schemas import SchemaDialect, provider_schema

Json: TypeAlias = Mapping[str, Any]


def provider_tools(tools: Sequence[Json], profile: Profile) -> list[Json]:
    functions = (tool["function"] for tool in tools)
    return [
        {
            "type": "function",
            "function": {**each, "parameters": _fitted(to_json(each.get("parameters", {})), profile.schemas)},
        }
        for each in functions
    ]


@lru_cache(maxsize=2048)
def _fitted(parameters: bytes, dialect: SchemaDialect) -> Json:
    """Each call sends much the same tools as the last, and writing a schema out is far cheaper than fitting it."""
    return provider_schema(json.loads(parameters), dialect)


def text_of(content: str | Sequence[Json]) -> str:
    """A message's content is text, or a list of `text` and `image_url` parts."""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def chat_body(settings: ModelSettings, profile: Profile, messages: Sequence[Json], tools: Sequence[Json]) -> Json:
    sent = [_assistant(message, profile) if message["role"] == "assistant" else message for message in messages]
    body = {
        "model": settings.name,
        "messages": _with_one_system_message(sent) if profile.one_system_message else sent,
        "tools": list(tools) or None,
        profile.limit_field: settings.max_output_tokens,
        "reasoning_effort": "none" if tools and profile.no_effort_with_tools else None,
        "enable_thinking": False if profile.no_thinking else None,
        **settings.extra_body,
    }
    return {key: value for key, value in body.items() if value is not None}


def _assistant(message: Json, profile: Profile) -> Json:
    sent: dict[str, Any] = {"role": "assistant", "content": message.get("content") or ""}
    if calls := message.get("tool_calls"):
        sent["tool_calls"] = [{"id": call["id"], "type": "function", "function": call["function"]} for call in calls]
        if profile.needs_signature:
            for call, sent_call in zip(calls, sent["tool_calls"], strict=True):
                if "extra_content" in call:
                    sent_call["extra_content"] = call["extra_content"]
            sent["tool_calls"][0].setdefault("extra_content", {"google": {"thought_signature": FOREIGN_SIGNATURE}})
    reasoning = message.get("reasoning_content", "")
    if profile.reasoning_field and (profile.needs_reasoning or (calls and reasoning)):
        sent[profile.reasoning_field] = reasoning
    return sent


def _with_one_system_message(messages: list[Json]) -> list[Json]:
    opening = [
        text_of(message["content"]) for message in takewhile(lambda message: message["role"] == "system", messages)
    ]
    rest = [
        {**message, "role": "user"} if message["role"] == "system" else message for message in messages[len(opening) :]
    ]
    return [{"role": "system", "content": "\n\n".join(opening)}, *rest] if opening else rest
