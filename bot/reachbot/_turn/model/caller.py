"""Asking a model within budget: the light one for a simple request, the main one, then the fallback."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue

from reachbot._model.client import Completion, ModelError
from reachbot._observe.logs import request_log
from reachbot._observe.spans import span
from reachbot._turn.assistant import Assistant, Model, TenantModels
from reachbot._turn.model.budget import Meter, amounts, expected
from reachbot._turn.model.pictures import with_pictures
from reachbot._types.messages import File

_LIGHT_FROM = 0.7


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: Sequence[Mapping[str, Any]]
    tools: Sequence[Mapping[str, Any]]
    tokens: int
    overhead: int = 0
    """How many of them are not the conversation's."""


class NoModelError(Exception):
    def __init__(
        self, reason: Literal["model_down", "model_stuck", "model_claimed", "over_budget", "too_long_for_model"]
    ) -> None:
        self.reason = reason


class ModelCaller:
    """One turn's use of models."""

    def __init__(self, assistant: Assistant, models: TenantModels, person_id: str) -> None:
        self._assistant = assistant
        self._models = models
        self._failed: list[Model] = []
        self.meter = Meter(assistant, person_id)
        self.steps: list[JsonValue] = []
        """Each request, for the audit log."""
        self.last_prompt: Prompt | None = None
        self._light_first = False
        self.used_fallback = False
        self.prompt_overhead = 0
        self.pictures: list[File] = []
        """They go with the person's message, to a model that sees."""
        self._true_windows: dict[Model, int] = {}

    @property
    def overflowed(self) -> bool:
        """A provider refused a prompt that `context_window` allows."""
        return bool(self._true_windows)

    @property
    def spend(self) -> dict[str, JsonValue]:
        """For an audit entry's detail."""
        return {"steps": self.steps, "tokens": self.meter.spent["tokens"], "cost": self.meter.spent["money"] / 1e6}

    def start_light(self) -> None:
        """For a simple request: the light model goes first, until it fails or `hand_up` is called."""
        self._light_first = self._models.light is not None

    def hand_up(self) -> bool:
        """Leave the rest of the turn to the main model. False if it has the turn already."""
        was_light, self._light_first = self._light_first and self._models.light not in self._failed, False
        return was_light

    async def ask(self, prompt_for: Callable[[int], Prompt], *, light: bool = False) -> Completion:
        """`prompt_for` takes a window's size. Raises `NoModelError`."""
        models = self._models
        thrifty = not self.pictures and (light or await self.meter.share_used() >= _LIGHT_FROM)
        kind = "unavailable"
        first = models.light if thrifty or self._light_first else None
        for model in (first, None if thrifty and first else models.main, models.fallback):
            if model is None or model in self._failed or not model.breaker.admits():
                continue
            try:
                completion = await self._ask_shrinking(model, prompt_for)
            except ModelError as error:
                kind = error.kind
                self._failed.append(model)
                model.breaker.record(failed=kind in ("unavailable", "timeout"))
                request_log.warning("model {} failed: {}", model.client.settings.name, error)
            else:
                model.breaker.record(failed=False)
                self.used_fallback |= model is models.fallback
                return completion
        raise NoModelError("too_long_for_model" if kind == "overflow" else "model_down")

    async def _ask_shrinking(self, model: Model, prompt_for: Callable[[int], Prompt]) -> Completion:
        prompt = prompt_for(self._true_windows.get(model, model.window))
        self.prompt_overhead = prompt.overhead
        if prompt.tokens > model.window:
            raise ModelError("overflow", "the message alone is longer than context_window")
        try:
            return await self._ask_once(model, prompt)
        except ModelError as error:
            if error.kind != "overflow":
                raise
        # The true window is smaller than the config says, and smaller than this prompt.
        self._true_windows[model] = prompt.tokens // 2
        if (shorter := prompt_for(prompt.tokens // 2)).tokens >= prompt.tokens:
            raise ModelError("overflow", "the model's window is smaller than context_window")
        return await self._ask_once(model, shorter)

    async def _ask_once(self, model: Model, prompt: Prompt) -> Completion:
        name, reserved = model.client.settings.name, expected(model, prompt.tokens)
        if not await self.meter.reserve(reserved):
            raise NoModelError("over_budget")
        self.last_prompt = prompt
        started, outcome, tokens, cost = time.perf_counter(), "timeout", (0, 0), 0.0
        try:
            with span("model", model=name):
                async with asyncio.timeout(self.meter.seconds_left):
                    completion = await model.client.complete(
                        with_pictures(prompt.messages, self.pictures, model), prompt.tools
                    )
            outcome, tokens, cost = "ok", (completion.prompt_tokens, completion.completion_tokens), completion.cost
        except TimeoutError:
            raise NoModelError("over_budget") from None
        except ModelError as error:
            outcome = error.kind
            raise
        finally:
            if outcome in ("timeout", "nonsense"):  # The provider has read the prompt, and bills it.
                tokens, cost = (prompt.tokens, 0), reserved["money"] / 1e6
            seconds = time.perf_counter() - started
            self._assistant.metrics.model(self._assistant.name, name, outcome, *tokens, cost, seconds)
            self.steps.append({"model": name, "outcome": outcome, "tokens": sum(tokens), "ms": round(seconds * 1000)})
            await self.meter.settle(reserved, amounts(steps=1, seconds=seconds, tokens=sum(tokens), money=cost))
        return completion
