"""How providers of the OpenAI-compatible API differ, as data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from reachbot._config.models import ModelApi, ModelSettings, Provider
from reachbot._model.schemas import SchemaDialect


@dataclass(frozen=True, slots=True)
class Profile:
    """What one provider's requests must look like."""

    api: ModelApi = "chat"
    schemas: SchemaDialect = "openai"
    limit_field: str = "max_tokens"
    reasoning_field: str | None = None
    """Where a call's reasoning is sent back. None leaves it out, since strict servers refuse unknown fields."""
    needs_reasoning: bool = False
    """The field must be there, even if empty."""
    needs_signature: bool = False
    """Calls must come back with Gemini's thought signature."""
    one_system_message: bool = False
    """Many open models' chat templates take only one, at the start."""
    cuts_silently: bool = False
    """An oversized prompt is cut and answered, so it must not be sent."""
    no_effort_with_tools: bool = False
    no_thinking: bool = False


@dataclass(frozen=True, slots=True)
class Quirk:
    """Known from a model's name or, behind a gateway or a deployment's name, learnt from the first refusal."""

    complaint: str
    changes: Mapping[str, Any]
    models: str | None = None
    providers: tuple[Provider, ...] | None = None
    """Where the name is enough. A gateway may hide the quirk."""


PROFILES: Mapping[Provider, Profile] = {
    "openai": Profile(limit_field="max_completion_tokens"),
    "azure": Profile(limit_field="max_completion_tokens"),
    "deepseek": Profile(reasoning_field="reasoning_content", needs_reasoning=True),
    "qwen": Profile(one_system_message=True),
    "gemini": Profile(needs_signature=True, schemas="gemini"),
    "vllm": Profile(reasoning_field="reasoning", one_system_message=True),
    "ollama": Profile(reasoning_field="reasoning", cuts_silently=True),
    "llama_cpp": Profile(reasoning_field="reasoning_content", one_system_message=True, schemas="grammar"),
    "generic": Profile(schemas="grammar"),  # It may well be llama.cpp, which no URL gives away.
}

QUIRKS = (
    Quirk(r"tools.*reasoning_effort", {"no_effort_with_tools": True}, models=r"gpt-5\.6"),
    Quirk(
        r"v1/responses|responses api|reasoning_effort' does not support 'none'",
        {"api": "responses"},
        models=r"gpt-6|gpt-5[\d.]*-(pro|codex)|\bo\d-pro",
        providers=("openai", "azure"),
    ),
    Quirk(r"function_declarations", {"schemas": "gemini"}),
    Quirk(r"enable_thinking must be set to false", {"no_thinking": True}),
    Quirk(r"use 'max_completion_tokens'", {"limit_field": "max_completion_tokens"}),
    Quirk(
        r"reasoning_content.*(passed back|missing)|missing.*reasoning_content",
        {"reasoning_field": "reasoning_content", "needs_reasoning": True},
    ),
    Quirk(r"missing a thought_signature", {"needs_signature": True}),
    Quirk(r"system message must be at the beginning", {"one_system_message": True}),
)

FOREIGN_SIGNATURE = "skip_thought_signature_validator"
"""What Gemini takes for a call that it did not make."""

OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceeds? the (available )?context|input token count"
    r"|range of input length|prompt is too long|maximum model length|too many tokens",
    re.IGNORECASE,
)
THROTTLING = re.compile(r"rate.?limit|throttl|quota|per min|please wait", re.IGNORECASE)


def profile_for(settings: ModelSettings) -> Profile:
    profile = PROFILES[settings.provider]
    for quirk in QUIRKS:
        if (
            quirk.models
            and re.search(quirk.models, settings.name)
            and settings.provider in (quirk.providers or PROFILES)
        ):
            profile = replace(profile, **quirk.changes)
    return profile


def adapted(profile: Profile, complaint: str) -> Profile:
    """One change a refusal: where it offers two ways out, the second is taken only if the first fails."""
    for quirk in QUIRKS:
        if (
            re.search(quirk.complaint, complaint, re.IGNORECASE)
            and (changed := replace(profile, **quirk.changes)) != profile
        ):
            return changed
    return profile
