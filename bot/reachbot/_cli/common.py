"""What the commands share: their options, their exit statuses, and opening the bot."""

import asyncio
import getpass
import json
import os
import re
import sys
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NoReturn

import typer
from loguru import logger
from pydantic_core import to_jsonable_python

from reachbot._config.loader import InvalidConfigError, LoadedConfig, load_config
from reachbot._config.problems import ConfigError, Problem
from reachbot._observe.logs import configure_logging
from reachbot._observe.secrets import scrub
from reachbot._runtime.runtime import Runtime, open_runtime
from reachbot._store import open_store
from reachbot._store.protocol import Store, StoreDownError, UnusableStoreError
from reachbot._tools.offline import OFFLINE
from reachbot._turn.assistant import Assistant
from reachbot._types.people import Person
from reachbot._types.suggest import suggestion

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130
DEFAULT_CONFIG = Path("reach.yaml")

ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The config file.")]
TenantName = Annotated[str | None, typer.Option("--tenant", help="Needed if the config has several.")]
UserName = Annotated[str, typer.Option("--as", help="A key of `users`, or an id from the directory.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class CommandError(Exception):
    def __init__(self, message: str, status: int = BAD_USAGE) -> None:
        super().__init__(message)
        self.status = status


def run(command: Coroutine[Any, Any, int | None]) -> NoReturn:
    """Run a command to its exit status. What an admin can mend is one message, with no traceback."""
    configure_logging("warning", "text")
    status, message = 0, ""
    try:
        status = asyncio.run(command) or 0
    except CommandError as error:
        status, message = error.status, str(error)
    except (InvalidConfigError, UnusableStoreError) as error:
        status, message = BAD_USAGE, str(error)
    except StoreDownError as error:
        status, message = FAILED, f"The store cannot be reached: {error}"
    except KeyboardInterrupt:
        status = INTERRUPTED
    if message:
        typer.echo(scrub(message), err=True)
    logger.remove()
    _leave_hung_threads(status)
    raise typer.Exit(status)


def _leave_hung_threads(status: int) -> None:
    """A `def` tool that never returns would keep the process alive for ever."""
    others = [
        thread for thread in threading.enumerate() if not thread.daemon and thread is not threading.current_thread()
    ]
    for thread in others:
        thread.join(0.2)
    if any(thread.is_alive() for thread in others):
        sys.stdout.flush()
        os._exit(status)


async def connect(loaded: LoadedConfig) -> Store:
    try:
        return await open_store(loaded.config.store.get_secret_value(), folder=loaded.folder)
    except UnusableStoreError as error:
        raise CommandError(loaded.describe(ConfigError(Problem(("store",), str(error))))) from None


def offline(config: Path) -> LoadedConfig:
    """The config, for a command that calls no tool. From here on, opening the bot reaches none of its systems."""
    OFFLINE.set(True)
    loaded = load_config(config)
    intent = loaded.config.intent
    if intent.embedding and not (loaded.folder / Path(intent.embedding).expanduser()).is_dir():
        intent = intent.model_copy(update={"embedding": None})  # It would be downloaded.
    return replace(loaded, config=loaded.config.model_copy(update={"intent": intent}))


@asynccontextmanager
async def opened(
    config: Path | LoadedConfig, store: Store | None = None, *, demo: bool = False
) -> AsyncIterator[Runtime]:
    """The bot, assembled and not started. It closes the store afterwards."""
    loaded = config if isinstance(config, LoadedConfig) else load_config(config)
    store = store or await connect(loaded)
    try:
        async with open_runtime(loaded, store, demo=demo) as runtime:
            yield runtime
    except ConfigError as error:
        raise CommandError(loaded.describe(error)) from None
    finally:
        await store.close()


@asynccontextmanager
async def opened_without_store(config: Path | LoadedConfig) -> AsyncIterator[Runtime]:
    """On a scratch store and audit key, for a command that must neither need the real ones nor touch them."""
    loaded = config if isinstance(config, LoadedConfig) else load_config(config)
    with TemporaryDirectory(prefix="reach-") as folder:
        audit = loaded.config.audit.model_copy(update={"key_file": Path(folder, "scratch.key")})
        loaded = replace(loaded, config=loaded.config.model_copy(update={"audit": audit}))
        async with opened(loaded, await open_store("sqlite:///scratch.db", folder=Path(folder))) as runtime:
            yield runtime


def tenant_in(names: Iterable[str], name: str | None) -> str:
    known = list(names)
    if name is None and len(known) > 1:
        raise CommandError(f"Choose a tenant with --tenant: {', '.join(known)}.")
    if name is not None and name not in known:
        raise CommandError(f"There is no tenant {name}. There are: {', '.join(known)}.")
    return name or known[0]


def assistant_of(runtime: Runtime, tenant: str | None) -> Assistant:
    return runtime.tenants[tenant_in(runtime.tenants, tenant)].assistant()


def person_of(assistant: Assistant, user: str) -> Person:
    people, user = assistant.directory.people, assistant.directory.id_of(user)
    if user not in people:
        hint = suggestion(user, people) or f". There are: {', '.join(list(people)[:10]) or 'none'}."
        raise CommandError(f"{assistant.name} has no user {user}{hint}")
    return people[user]


def operator() -> str:
    """Who the audit log says ran a command."""
    with suppress(OSError, KeyError):
        return f"cli:{getpass.getuser()}"
    return "cli"


def printable(text: str) -> str:
    """People's text must not drive the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def print_json(value: object) -> None:
    typer.echo(json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len, set_cell_size

    lines = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(set_cell_size, line, widths)).rstrip())


def print_rows(rows: Sequence[Mapping[str, object]], if_none: str, *, as_json: bool) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        print_table([name.upper() for name in rows[0]], [list(map(_as_cell, row.values())) for row in rows])
    else:
        typer.echo(if_none)


def _as_cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else "" if value is None else value
