"""The openai SDK. Importing this module takes most of a second, so the client does it in a thread."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

import aiohttp
import httpx2
import openai

from reachbot._config.models import ModelApi, ModelService
from reachbot._config.network import environment_proxy, trusted_context
from reachbot._model.completion import ModelError
from reachbot._model.request import Json
from reachbot._types.limited_stream import AnswerTooLargeError, limit_body
from reachbot._types.messages import File

_LARGEST_ANSWER = 4 * 2**20
_LIMITS = httpx2.Limits(max_connections=4096, keepalive_expiry=30)
_TIMEOUT = httpx2.Timeout(None, connect=5)
_JSON = "application/json"


@dataclass(frozen=True, slots=True)
class ModelResponse:
    status: int
    """0 if none came."""
    body: bytes
    retry_after: str = ""


class ModelTransport:
    """Makes one request with the SDK. The answer comes back unparsed, since providers bend the API's types."""

    def __init__(self, settings: ModelService) -> None:
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        http = openai.DefaultAioHttpClient(
            verify=trusted_context(),
            proxy=environment_proxy(settings.base_url, or_all=True),
            trust_env=False,
            follow_redirects=False,
            limits=_LIMITS,
            event_hooks={"response": [_limit]},
        )
        self._sdk = openai.AsyncOpenAI(
            base_url=settings.base_url, api_key=key, admin_api_key="", http_client=http, max_retries=0, timeout=_TIMEOUT
        )
        self._chat = self._sdk.chat.completions.with_streaming_response
        self._responses = self._sdk.responses.with_streaming_response
        # The SDK adds an organisation, a project and any headers that the environment names, for any host.
        ours = {"Accept": _JSON, "Content-Type": _JSON, "User-Agent": self._sdk.user_agent}
        self._headers = {
            **{name: openai.omit for name in self._sdk.default_headers if name.title() not in {*ours, "Authorization"}},
            **ours,
            "Authorization": f"Bearer {key}" if key else openai.omit,
        }

    async def send(self, api: ModelApi, body: Json) -> ModelResponse:
        """Raises `ModelError` for an answer that is too large."""
        # Named arguments go through a type-by-type walk that changes nothing here, and takes 40% of a call's CPU.
        options: dict[str, Any] = {"model": body.get("model", ""), "extra_body": body, "extra_headers": self._headers}
        return await self._exchange(
            self._responses.create(**options) if api == "responses" else self._chat.create(messages=(), **options)
        )

    async def transcribe(self, model: str, file: File) -> ModelResponse:
        """Raises `ModelError` for an answer that is too large."""
        headers = {name: value for name, value in self._headers.items() if name != "Content-Type"}
        transcriptions = self._sdk.audio.transcriptions.with_streaming_response
        upload = (file.name, file.content, file.media_type)
        return await self._exchange(transcriptions.create(model=model, file=upload, extra_headers=headers))

    async def _exchange(self, request: AbstractAsyncContextManager[openai.AsyncAPIResponse[Any]]) -> ModelResponse:
        try:
            async with request as answer:
                return ModelResponse(answer.status_code, await _unpacked(answer), answer.headers.get("retry-after", ""))
        except openai.APIStatusError as error:
            return ModelResponse(
                error.status_code, error.response.content, error.response.headers.get("retry-after", "")
            )
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, AnswerTooLargeError):
                raise ModelError("nonsense", f"the answer is larger than {_LARGEST_ANSWER >> 20} MiB") from None
            return ModelResponse(0, (str(cause) or type(cause).__name__).encode(errors="replace"))

    async def close(self) -> None:
        await self._sdk.close()


async def _limit(response: httpx2.Response) -> None:
    """The SDK reads an error's body itself."""
    if not response.is_success:
        limit_body(response, _LARGEST_ANSWER)


async def _unpacked(answer: openai.AsyncAPIResponse[Any]) -> bytes:
    body = bytearray()
    async for chunk in answer.iter_bytes():
        body += chunk
        if len(body) > _LARGEST_ANSWER:
            raise AnswerTooLargeError("the answer is too large")
    return bytes(body)
