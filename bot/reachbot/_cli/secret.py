"""`reach secret`: the encrypted vault."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from reachbot._cli.common import DEFAULT_CONFIG, AsJson, print_json
from reachbot._config import vault

app = typer.Typer(
    help=f"Keep secrets encrypted beside the config, under the key in {vault.KEY_VARIABLE}.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The config file.", exists=True, dir_okay=False)]
SecretName = Annotated[str, typer.Argument(help="As in ${NAME}.")]


@app.command("set")
def set_secret(name: SecretName, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Store a secret. Its value is asked for, or read from standard input."""
    with _refusals():
        if not vault.NAME.fullmatch(name):
            raise vault.VaultError("give only a name, such as SLACK_BOT_TOKEN: the value is asked for")
        value = (
            typer.prompt(name, hide_input=True) if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig")
        )
        vault.set_secret(config.parent, name, value.rstrip("\r\n"))
    typer.echo(f"Stored. The config reads it as ${{{name}}}.")


@app.command("list")
def list_secrets(config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Print the secrets' names."""
    with _refusals():
        names = vault.list_secrets(config.parent)
    if as_json:
        print_json(names)
    elif names:
        typer.echo("\n".join(names))


@app.command()
def delete(name: SecretName, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Remove a secret."""
    with _refusals():
        vault.delete_secret(config.parent, name)
    typer.echo(f"Deleted {name}.")


@app.command()
def rotate(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Encrypt every secret again. Set REACH_VAULT_KEY to NEW,OLD first."""
    with _refusals():
        count = vault.rotate(config.parent)
    typer.echo(f"Encrypted {count} again. Only the first key in {vault.KEY_VARIABLE} is needed now.")


@app.command()
def new_key() -> None:
    """Print a new key, for REACH_VAULT_KEY."""
    typer.echo(vault.new_key())


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (vault.VaultError, OSError, UnicodeError) as error:
        typer.echo(f"Error: {'the value is not UTF-8 text' if isinstance(error, UnicodeError) else error}", err=True)
        raise typer.Exit(2) from None
