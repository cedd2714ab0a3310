"""The keys of the seal. They come from the config or from a file beside it, and never reach the store."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeAlias

from reachbot._config.schema import SHORTEST_KEY, Audit
from reachbot._observe.secrets import hide

MARK_LENGTH = 16


class NoKeyError(Exception):
    """Its text is ready to print."""


class Key:
    """One tenant's, so that a seal means nothing in another's log."""

    def __init__(self, secret: str, tenant: str) -> None:
        self._secret = hmac.digest(secret.encode(), f"audit of {tenant}".encode(), "sha256")
        self.id = self.sign("id", "")[:8]

    def sign(self, purpose: str, text: str) -> str:
        return hashlib.blake2b(_bytes(text), key=self._secret, person=purpose.encode(), digest_size=32).hexdigest()

    def mark(self, text: str) -> str:
        """A short signature, for what there is much of."""
        return hashlib.blake2b(_bytes(text), key=self._secret, digest_size=MARK_LENGTH // 2).hexdigest()


Keys: TypeAlias = Mapping[str, Key]
"""By id. The first one seals."""


def sealing_key(keys: Keys) -> Key:
    return next(iter(keys.values()))


def load_keys(settings: Audit, tenant: str, *, create: bool) -> Keys:
    """Blocks. Raises `NoKeyError`."""
    found = [key.get_secret_value() for key in settings.key] or _from_file(settings.key_file, create=create)
    return {key.id: key for key in (Key(secret, tenant) for secret in found)}


def _from_file(path: Path, *, create: bool) -> list[str]:
    try:
        if create and not path.exists():
            _create(path)
        found = path.read_text("utf-8-sig", "replace").split()
    except OSError as error:
        raise NoKeyError(f"the audit log has no key: {path}: {error.strerror}. Set audit.key in the config.") from None
    if not found or min(map(len, found)) < SHORTEST_KEY:
        raise NoKeyError(f"the audit log has no key: {path} is damaged. Restore it from a backup.")
    for secret in found:
        hide(secret, lasting=True)
    return found


def _create(path: Path) -> None:
    """The file appears whole, and of several processes that start together one wins."""
    with NamedTemporaryFile("w", dir=path.parent, prefix=".key-") as draft:
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
