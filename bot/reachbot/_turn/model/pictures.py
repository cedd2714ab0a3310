"""Adds a message's pictures to a prompt. They are never kept in the session."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from reachbot._turn.assistant import Model
from reachbot._types.messages import File
from reachbot._types.phrases import prompt


def with_pictures(
    messages: Sequence[Mapping[str, Any]], pictures: Sequence[File], model: Model
) -> Sequence[Mapping[str, Any]]:
    if not pictures:
        return messages
    at = max(place for place, message in enumerate(messages) if message["role"] == "user")
    content: str | list[dict[str, Any]] = f"{messages[at]['content']}\n\n{prompt('picture_unseen')}"
    if model.client.settings.vision:
        urls = (f"data:{each.media_type};base64,{base64.b64encode(each.content).decode()}" for each in pictures)
        words = {"type": "text", "text": f"{messages[at]['content']}\n\n{prompt('picture')}".strip()}
        content = [words, *({"type": "image_url", "image_url": {"url": url}} for url in urls)]
    return [*messages[:at], {"role": "user", "content": content}, *messages[at + 1 :]]
