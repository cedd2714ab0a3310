"""The openai SDK. Importing this module takes most of a second, so the client does it in a thread."""

from dataclasses import dataclass

import aiohttp
import httpx2
import openai

from reachbot._config.models import ModelSettings

_CONNECTIONS = 4096
_CONNECT_SECONDS = 5
_IDLE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    """0 if none came."""
    body: bytes
    retry_after: str = ""


class _OnlyAsConfigured(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK would add an organisation, a project and any headers that the environment names, for any host."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}


class Transport:
    def __init__(self, settings: ModelSettings) -> None:
        key = settings.api_key.get_secret_value() if settings.api_key else None
        self._options: openai.RequestOptions = {"headers": {"Authorization": f"Bearer {key}" if key else openai.omit}}
        self._url = f"{settings.base_url}/chat/completions"  # The SDK would join and parse a relative one twice.
        limits = httpx2.Limits(max_connections=_CONNECTIONS, keepalive_expiry=_IDLE_SECONDS)
        self._sdk = _OnlyAsConfigured(
            base_url=settings.base_url,
            api_key="",
            admin_api_key="",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(limits=limits, follow_redirects=False),
        )

    async def post(self, body: bytes) -> Response:
        # `chat.completions.create` would walk the whole history to transform it, on every call.
        try:
            return Response(200, await self._sdk.post(self._url, cast_to=bytes, content=body, options=self._options))
        except openai.APIStatusError as error:
            return Response(error.status_code, error.response.content, error.response.headers.get("retry-after", ""))
        except (openai.APIConnectionError, aiohttp.ClientError) as error:  # The SDK lets some of aiohttp's through.
            cause = error.__cause__ or error
            return Response(0, (str(cause) or type(cause).__name__).encode(errors="replace"))

    async def close(self) -> None:
        await self._sdk.close()
