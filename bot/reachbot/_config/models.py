"""The config's keys for language models and what they may spend."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, SecretStr, ValidationError, ValidationInfo, field_validator, model_validator

from reachbot._config.fields import Duration
from reachbot._types.settings import Settings

Provider: TypeAlias = Literal["openai", "azure", "deepseek", "qwen", "gemini", "vllm", "ollama", "llama_cpp", "generic"]
ModelApi: TypeAlias = Literal["chat", "responses"]
Count: TypeAlias = Annotated[int, Field(ge=1)]
Money: TypeAlias = Annotated[float, Field(ge=0)]

_PROVIDER_OF_DOMAIN: Mapping[str, Provider] = {
    "openai.com": "openai",
    "azure.com": "azure",
    "azure.cn": "azure",
    "azure.us": "azure",
    "deepseek.com": "deepseek",
    "aliyuncs.com": "qwen",
    "googleapis.com": "gemini",
}
_OLLAMA_PORT = 11434
_OF_THE_SERVICE = {"api_key", "provider", "api", "extra_body"}


class Price(Settings):
    input: Money
    """For a million tokens of prompt."""
    output: Money
    """For a million tokens of answer."""


class ModelService(Settings):
    base_url: str
    """The OpenAI-compatible API, such as `https://api.deepseek.com/v1`."""
    api_key: SecretStr | None = None
    """Left out for a server that asks for none."""
    name: Annotated[str, Field(min_length=1)]
    """The model's name or, on Azure, the deployment's."""
    timeout: Duration = 30.0
    """For one answer, the retry included."""

    @field_validator("base_url")
    @classmethod
    def _api_root(cls, url: str) -> str:
        if not (_origin(url) and re.fullmatch(r"[!-~]+", url.strip())):
            raise ValueError("write a URL such as https://api.deepseek.com/v1")
        if "@" in urlsplit(url).netloc:
            raise ValueError("put the credential in api_key, not in the URL")
        if urlsplit(url).query:
            raise ValueError("leave out the part from ? on; Azure's URL ends in /openai/v1")
        return url.strip().rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("the key has a character that no key has: copy it again")
        return SecretStr(text) if text else None


class ModelSettings(ModelService):
    context_window: Annotated[int, Field(ge=512)] = 32000
    """In tokens. A conversation is compressed at 70% of it."""
    vision: bool = False
    """The model takes images, so it is shown the pictures that people send."""
    provider: Provider = "generic"
    """Whose quirks to allow for. The default is inferred from `base_url`."""
    api: ModelApi | None = None
    """Chat Completions or Responses. The default is `chat`, unless the model is known or found to need the other."""
    max_output_tokens: Count | None = None
    """The longest answer, reasoning included. The default is the provider's."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Added to every request, such as `temperature: 0`. A null removes what the bot would send."""
    price: Price | None = None
    """In the currency of `budgets`. Without it, calls cost nothing."""

    @model_validator(mode="before")
    @classmethod
    def _infer_provider(cls, raw: Any) -> Any:
        if not isinstance(raw, Mapping) or not (origin := _origin(raw.get("base_url"))):
            return raw
        _, host, port = origin
        default = "ollama" if port == _OLLAMA_PORT else "generic"
        api = {"api": "responses"} if str(raw["base_url"]).strip().rstrip("/").endswith("/responses") else {}
        return {"provider": _PROVIDER_OF_DOMAIN.get(".".join(host.split(".")[-2:]), default), **api, **raw}


class Models(Settings):
    main: ModelSettings
    """Understands requests and calls tools."""
    light: ModelSettings | None = None
    """Takes simple requests, summarises, and takes over at 70% of a budget. It inherits from `main`, but never a key
    for another host."""
    fallback: ModelSettings | None = None
    """Answers when `main` cannot. It inherits as `light` does."""
    transcription: ModelService | None = None
    """Turns voice messages into text, where the platform does not. It inherits as `light` does."""

    @field_validator("light", "fallback", "transcription", mode="wrap")
    @classmethod
    def _inherit(cls, raw: Any, validate: Any, info: ValidationInfo) -> Any:
        if isinstance(raw, str):
            raw = {"name": raw}
        if not isinstance(raw, Mapping):
            return validate(raw)
        if (main := info.data.get("main")) is None:
            try:
                return validate(raw)
            except ValidationError:  # What it lacks may be main's, whose own problem is reported.
                return None
        same_service = _origin(raw.get("base_url", main.base_url)) == _origin(main.base_url)
        inherited = {key: value for key, value in main if same_service or key not in _OF_THE_SERVICE}
        if raw.get("name", main.name) != main.name:
            del inherited["vision"]  # A model that cannot see refuses the whole request.
        if info.field_name == "transcription":
            inherited = {key: inherited[key] for key in inherited.keys() & ModelService.model_fields.keys() - {"name"}}
        return validate({**inherited, **raw})


class Budget(Settings):
    steps: Count | None = None
    """Calls to a model."""
    time: Duration | None = None
    """Time spent on answers."""
    tokens: Count | None = None
    """Prompts and answers together."""
    money: Annotated[float, Field(gt=0)] | None = None
    """By each model's `price`."""


class TurnBudget(Budget):
    steps: Count | None = 12
    """Calls to a model."""
    time: Duration | None = 300.0
    """Time spent on the answer."""


class Budgets(Settings):
    turn: TurnBudget = Field(default_factory=TurnBudget)
    """For one message. In all three, null means no limit."""
    person: Budget = Field(default_factory=Budget)
    """For each person, in a day."""
    tenant: Budget = Field(default_factory=Budget)
    """For the whole tenant, in a day."""


def _origin(url: object) -> tuple[str, str, int | None] | None:
    try:
        parts = urlsplit(str(url).strip())
        return (
            (parts.scheme, parts.hostname, parts.port) if parts.scheme in {"http", "https"} and parts.hostname else None
        )
    except ValueError:
        return None
