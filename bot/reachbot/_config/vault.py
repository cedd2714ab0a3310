"""Encrypted secrets in a file beside the config. Names can be read without a key; values cannot."""

from __future__ import annotations

import base64
import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reachbot._observe.secrets import hide

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

FILE_NAME = "reach.vault"
KEY_VARIABLE = "REACH_VAULT_KEY"
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class VaultError(Exception):
    """Its text is ready to print, and holds no secret."""


def new_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(32)).decode()


def list_secrets(folder: Path) -> list[str]:
    return sorted(_read(folder / FILE_NAME))


def set_secret(folder: Path, name: str, value: str) -> None:
    if not NAME.fullmatch(name):
        raise VaultError("a secret's name has only letters, digits and _, as in SLACK_BOT_TOKEN")
    if not value:
        raise VaultError("the value is empty")
    with _editing(folder) as sealed:
        for other in sealed.keys() - {name}:  # A wrong key would leave a vault that no one key opens.
            unseal(other, sealed[other])
        sealed[name] = _seal(name, value)


def delete_secret(folder: Path, name: str) -> None:
    with _editing(folder) as sealed:
        if sealed.pop(name, None) is None:
            raise VaultError(f"the vault has no {name}")


def rotate(folder: Path) -> int:
    """Encrypt every secret again with the first key, and say how many there are."""
    with _editing(folder) as sealed:
        sealed.update({name: _seal(name, unseal(name, token)) for name, token in sealed.items()})
        return len(sealed)


def parse(data: bytes | None) -> dict[str, str]:
    if data is None:
        return {}
    with suppress(ValueError):
        match json.loads(data):
            case {"version": 1, "secrets": dict(sealed)} if all(isinstance(token, str) for token in sealed.values()):
                return sealed
    raise VaultError(f"{FILE_NAME} is damaged, or from a later version: restore it from a backup")


def unseal(name: str, token: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        sealed_as, _, value = _cipher().decrypt(token.encode()).decode().partition("=")
    except InvalidToken:
        raise VaultError(
            f"no key in {KEY_VARIABLE} opens {name} in {FILE_NAME}: add the key that it was set with"
        ) from None
    if sealed_as != name:
        raise VaultError(f"{name} in {FILE_NAME} was stored under another name: set it again")
    return value


def _seal(name: str, value: str) -> str:
    # With its name inside, a secret cannot be moved to a variable that is sent somewhere else.
    return _cipher().encrypt(f"{name}={value}".encode()).decode()


def _cipher() -> MultiFernet:
    from cryptography.fernet import Fernet, MultiFernet

    keys = os.environ.get(KEY_VARIABLE, "").replace(",", " ").split()
    if not keys:
        raise VaultError(f"set {KEY_VARIABLE} in the environment to the vault's key; `reach secret new-key` makes one")
    for key in keys:
        hide(key, lasting=True)
    try:
        return MultiFernet([Fernet(key) for key in keys])
    except ValueError:
        raise VaultError(f"{KEY_VARIABLE} must hold keys from `reach secret new-key`, separated by commas") from None


def _read(path: Path) -> dict[str, str]:
    return parse(path.read_bytes() if path.exists() else None)


@contextmanager
def _editing(folder: Path) -> Iterator[dict[str, str]]:
    """One editor at a time; the file is replaced whole or not at all, and keeps its owner and mode."""
    path = (folder / FILE_NAME).resolve()
    lock = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sealed = _read(path)
        yield sealed
        with tempfile.TemporaryDirectory(prefix=".vault-", dir=path.parent) as scratch:
            draft = Path(scratch, FILE_NAME)
            draft.touch(0o600)
            with draft.open("w") as file:
                print(json.dumps({"version": 1, "secrets": sealed}, indent=2, sort_keys=True), file=file, flush=True)
                os.fsync(file.fileno())
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(path, draft)
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            draft.replace(path)
        os.fsync(lock)
    finally:
        os.close(lock)
