"""What a connector is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from reachbot._config.problems import ConfigError, KeyPath, Problem
from reachbot._tools.spec import Handler, ToolSpec
from reachbot._types.suggest import suggestion


class UnhealthyError(Exception):
    """Why a live check failed, for an admin."""


@dataclass(frozen=True, slots=True, repr=False)
class Proof:
    """What a request carries to show who sent it."""

    headers: Mapping[str, str]
    query: Mapping[str, str]


class Signer(Protocol):
    async def proof(self) -> Proof:
        """Raises `BackendError`."""

    def renew(self, rejected: Proof) -> bool:
        """Forget a proof that a server rejected, and say whether there can be another."""


class Fixed:
    """A credential that never changes or, with no arguments, none."""

    def __init__(self, headers: Mapping[str, str] | None = None, query: Mapping[str, str] | None = None) -> None:
        self._proof = Proof(headers or {}, query or {})

    async def proof(self) -> Proof:
        return self._proof

    def renew(self, rejected: Proof) -> bool:
        return False


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    """A section of the config."""

    path: KeyPath
    folder: Path
    signers: Mapping[str, Signer]
    stack: AsyncExitStack
    """Closes what was opened for it."""

    def error(self, message: str, *keys: str | int) -> ConfigError:
        return ConfigError(Problem((*self.path, *keys), message))

    def signer(self, name: str | None) -> Signer:
        if name is not None and name not in self.signers:
            hint = suggestion(name, self.signers) or "; add it under credentials"
            raise self.error(f"there is no such credential{hint}", "credential")
        return Fixed() if name is None else self.signers[name]

    def section(self, connector: str, spec: ToolSpec, connect_timeout: float) -> "ConnectorSection":
        return ConnectorSection(
            path=(*self.path, connector),
            folder=self.folder,
            signers=self.signers,
            stack=self.stack,
            spec=spec,
            connect_timeout=connect_timeout,
        )

    def need_extra(self, extra: str, module: str) -> None:
        if not find_spec(module):
            raise self.error(f"this needs the {extra} extra: in the checkout, run pip install '.[{extra}]'")


@dataclass(frozen=True, slots=True, kw_only=True)
class ConnectorSection(Place):
    """The connector's section of one tool."""

    spec: ToolSpec
    """Complete but for `run`."""
    connect_timeout: float

    @property
    def file_arguments(self) -> set[str]:
        return {name for name, schema in self.spec.properties.items() if schema.get("format") == "file"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Connection:
    run: Handler
    sends: Collection[str]
    """The arguments that reach the system."""
    all_rows: Handler | None = None
    """Like `run`, with every row that a file or chart may hold."""
    probe: Callable[[], Awaitable[object]] | None = None
    """Tries the system and changes nothing. Raises `UnhealthyError`."""
    stops_on_timeout: bool = False
    """A write is cancelled at its timeout, and not left to bring a late result."""
    companions: tuple[ToolSpec, ...] = ()
