"""What every client of a model shares: a connection that opens at first use, and the reading of an error."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from reachbot._config.models import ModelService
from reachbot._model.completion import ErrorKind, ModelError
from reachbot._model.profiles import OVERFLOW, THROTTLING
from reachbot._observe.secrets import hide

if TYPE_CHECKING:
    from reachbot._model.transport import ModelResponse, ModelTransport

_PASSING = {0, 408, 409, 429}
_ADVICE = {401: "check api_key", 403: "check api_key", 404: "check name, and base_url, which often ends in /v1"}


class ModelConnection:
    def __init__(self, service: ModelService) -> None:
        self._service = service
        self._transport: ModelTransport | None = None
        self._opening = asyncio.Lock()
        if service.api_key:
            hide(service.api_key.get_secret_value(), lasting=True)

    async def warm_up(self) -> None:
        with suppress(ModelError):  # The first call reports it.
            await self._opened()

    async def close(self) -> None:
        async with self._opening:
            transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    async def _opened(self) -> ModelTransport:
        async with self._opening:
            self._transport = self._transport or await asyncio.to_thread(_open, self._service)
            return self._transport


def _open(settings: ModelService) -> ModelTransport:
    from reachbot._model.transport import ModelTransport

    try:
        return ModelTransport(settings)
    except ValueError:  # Its text may hold the proxy's password.
        raise ModelError("unavailable", "the environment's proxy cannot be used: write http://host:port") from None


def parsed_body(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def is_error(answer: Any) -> bool:
    """Gateways that have already sent their 200 put the error in the body."""
    return isinstance(answer, dict) and bool(answer.get("error")) and not answer.get("choices")


def response_error(response: ModelResponse, answer: Any) -> ModelError:
    status, whole = response.status, response.body[:8192].decode(errors="replace")
    match answer:
        case {"error": {"message": str(said)}} | [{"error": {"message": str(said)}}, *_] | {"message": str(said)}:
            pass
        case _:
            said = whole
    kind: ErrorKind = "refused"
    throttled = status == 429 or THROTTLING.search(whole)
    if not throttled and (status == 413 or OVERFLOW.search(whole)):
        kind = "overflow"
    elif throttled or status in _PASSING or status == 200 or status >= 500:
        kind = "unavailable"
    advice = f" ({_ADVICE[status]})" if status in _ADVICE else ""
    return ModelError(kind, f"HTTP {status}{advice}: {said}" if status else f"the connection failed: {said}")
