"""One model behind an OpenAI-compatible API."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from reachbot._config.models import ModelApi, ModelSettings
from reachbot._model.completion import Completion, ModelCall, ModelError, read_completion
from reachbot._model.connection import ModelConnection, is_error, parsed_body, response_error
from reachbot._model.profiles import adapted, profile_for
from reachbot._model.request import Json, chat_body, provider_tools
from reachbot._model.responses import ReasoningCache, as_chat_completion, responses_body
from reachbot._model.tokens import estimate_tokens
from reachbot._types.backoff import backoff

if TYPE_CHECKING:
    from reachbot._model.transport import ModelResponse, ModelTransport

__all__ = ["Completion", "ModelCall", "ModelClient", "ModelError"]

RETRY_SECONDS = 0.5
_LONGEST_PAUSE = 10
_TOOLS_IN_A_CHECK = 64
_SAY_OK = [{"role": "user", "content": "Say OK."}]
_PROBE = {"name": "ping", "description": "Never needed.", "parameters": {"type": "object", "properties": {}}}


class ModelClient(ModelConnection):
    """Asks one model, in Chat Completions' shapes whichever API its provider wants."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self._profile = profile_for(settings)
        self._reasoning = ReasoningCache()
        self._checking = asyncio.Semaphore(4)

    async def complete(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Completion:
        """Raises `ModelError`. `tools` are in the API's own form: `{"type": "function", "function": …}`."""
        settings = self.settings
        if self._profile.cuts_silently and estimate_tokens(messages) + estimate_tokens(tools) > settings.context_window:
            raise ModelError("overflow", "the prompt is longer than context_window")
        transport = self._transport or await self._opened()
        deadline = asyncio.get_running_loop().time() + settings.timeout
        try:
            async with asyncio.timeout_at(deadline):
                return await self._answer(transport, messages, tools, deadline)
        except TimeoutError:
            raise ModelError("timeout", f"no answer within {settings.timeout:g} s") from None

    async def check(self, tools: Sequence[Json] = ()) -> list[str]:
        """What is wrong, if anything. Every tool is offered once, and one that the provider refuses is named."""
        probe: list[Json] = [{"type": "function", "function": _PROBE}]
        first, *rest = _batches(tools, self.settings.context_window // 2) or [probe]
        try:
            await self.complete(_SAY_OK, first)
        except ModelError as error:
            # A wrong key, or a server that takes no tools at all, refuses the plainest tool too.
            if error.kind not in ("refused", "overflow") or first is probe or await self._refusals(probe):
                return [str(error)]
            rest.append(first)
        return [refusal for found in await asyncio.gather(*map(self._refusals, rest)) for refusal in found]

    async def _refusals(self, tools: Sequence[Json]) -> list[str]:
        try:
            async with self._checking:
                await self.complete(_SAY_OK, tools)
        except ModelError as error:
            if len(tools) == 1 or error.kind not in ("refused", "overflow"):
                return [f"when offered {', '.join(tool['function']['name'] for tool in tools[:3])}: {error}"]
            half = len(tools) // 2
            return await self._refusals(tools[:half]) + await self._refusals(tools[half:])
        return []

    async def _answer(
        self, transport: ModelTransport, messages: Sequence[Json], tools: Sequence[Json], deadline: float
    ) -> Completion:
        retried = False
        while True:
            profile = self._profile
            api, fitted = self.settings.api or profile.api, provider_tools(tools, profile)
            if api == "responses":
                body = responses_body(self.settings, messages, fitted, self._reasoning)
            else:
                body = chat_body(self.settings, profile, messages, fitted)
            response = await transport.send(api, body)
            answer = parsed_body(response.body)
            if response.status == 200 and not is_error(answer):
                return self._read(api, answer, messages, tools)
            error = response_error(response, answer)
            if error.kind == "refused" and (learnt := adapted(profile, str(error))) != profile:
                self._profile = learnt
                continue
            pause = _pause(response)
            in_time = pause <= _LONGEST_PAUSE and asyncio.get_running_loop().time() + pause < deadline
            if retried or error.kind != "unavailable" or not in_time:
                raise error
            retried = True
            await asyncio.sleep(pause)

    def _read(self, api: ModelApi, answer: Any, messages: Sequence[Json], tools: Sequence[Json]) -> Completion:
        if api == "chat":
            return read_completion(answer, messages, tools, self.settings.price)
        completion = read_completion(as_chat_completion(answer), messages, tools, self.settings.price)
        self._reasoning.keep(answer, completion.message)
        return completion


def _batches(tools: Sequence[Json], most_tokens: int) -> list[list[Json]]:
    batches: list[list[Json]] = []
    room = 0
    for tool in tools:
        if (tokens := estimate_tokens(tool)) > room or not batches or len(batches[-1]) == _TOOLS_IN_A_CHECK:
            batches.append([])
            room = most_tokens
        batches[-1].append(tool)
        room -= tokens
    return batches


def _pause(response: ModelResponse) -> float:
    try:
        return max(0.0, float(response.retry_after))
    except ValueError:
        return backoff(0, first=RETRY_SECONDS, longest=_LONGEST_PAUSE)
