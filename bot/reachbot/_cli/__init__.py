"""`reach`: one module a command, each with a typer `app`."""

import gc
import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

_COMMANDS = {
    **{name: name for name in ("demo", "init", "check", "serve", "chat", "call", "explain")},
    "eval": "evaluate",
    **{name: name for name in ("audit", "trace", "login", "token", "calls", "outbox", "erase")},
    "import": "importing",
    **{name: name for name in ("directory", "secret", "store")},
}
_COLLECT_EVERY = 50_000
"""New objects. At the default of 700, the collector runs all through start-up and each turn, and frees little."""


def main() -> None:
    # The matcher's matrices are small, and a pool of BLAS threads would only spin beside the loop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_COLLECT_EVERY)
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    # Only the command that was asked for is imported, so that each starts quickly.
    for name in [name for name in sys.argv[1:2] if name in _COMMANDS] or _COMMANDS:
        own: typer.Typer = import_module(f"{__name__}.{_COMMANDS[name]}").app
        if isinstance(own.info.help, str):
            app.add_typer(own, name=name)
        else:
            app.add_typer(own)
    app(prog_name="reach")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"Agent-Reach {version('reachbot')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Agent-Reach, a self-hosted work assistant. Start with `reach demo`."""
