"""The keys of `domains.ops`."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, PrivateAttr, SecretStr, ValidationInfo, field_validator, model_validator

from reachbot import Settings
from reachbot_domains._settings import ConfigPath, Many, beside_config


class ServiceSettings(Settings):
    url: SecretStr | None = None
    """Fetched with GET. It is down with no answer or a 5xx, and degraded with a 4xx."""
    tcp: str | None = None
    """A `host:port` that must accept a connection."""
    file: ConfigPath | None = None
    """A file that exists only while the service runs, such as its socket."""
    slow_ms: Annotated[int, Field(ge=1)] = 2000
    """An answer that takes longer is degraded."""
    restart: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The program that restarts it and its arguments, as a list. It runs in the config's folder, with no shell."""
    aliases: Many[str] = ()
    """What else people call it."""

    @field_validator("restart", mode="before")
    @classmethod
    def _no_command_line(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError("there is no shell: write the command as a list, such as [systemctl, restart, shop]")
        return command

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("write a URL such as https://shop.example.com/healthz")
        return url

    @field_validator("tcp")
    @classmethod
    def _host_and_port(cls, address: str | None) -> str | None:
        if address is not None and not ((parts := urlsplit(f"//{address}")).hostname and parts.port):
            raise ValueError("write a host and port such as db.example.com:5432")
        return address

    @model_validator(mode="after")
    def _one_check(self) -> Self:
        if [self.url, self.tcp, self.file].count(None) != 2:
            raise ValueError("give exactly one of url, tcp and file")
        return self


class OpsSettings(Settings):
    services: Annotated[dict[str, ServiceSettings], Field(max_length=100)] = Field({})
    """What `status` and `patrol` check, by name."""
    logs: Annotated[dict[str, ConfigPath], Field(max_length=20)] = Field({})
    """The files that `logs` searches, by name."""
    cpu_percent: Annotated[float, Field(gt=0, le=100)] = 90
    """Above this use, the CPU of the bot's host is degraded."""
    memory_percent: Annotated[float, Field(gt=0, le=100)] = 90
    """Above this use, its memory is degraded."""

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        return self._folder

    @model_validator(mode="after")
    def _place(self, info: ValidationInfo) -> Self:
        if taken := self.services.keys() & {"cpu", "memory"}:
            raise ValueError(f"{min(taken)} is the name of a built-in check: call the service something else")
        self._folder = beside_config(Path(), info)
        return self
