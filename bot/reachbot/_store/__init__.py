"""Where everything durable lives: one protocol, on SQLite and on Redis."""

from pathlib import Path

from reachbot._store.backend import copy_store
from reachbot._store.protocol import Store, UnusableStoreError
from reachbot._store.sqlite.store import SqliteStore

__all__ = ["check_url", "copy_store", "open_store"]


def check_url(url: str) -> None:
    """Raises `UnusableStoreError`."""
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() not in (
        "sqlite",
        "redis",
        "rediss",
        "redis+sentinel",
        "rediss+sentinel",
        "redis+cluster",
        "rediss+cluster",
    ):
        raise UnusableStoreError(
            "A store's URL starts with sqlite:///, redis://, rediss://, redis+sentinel:// or redis+cluster://"
        )
    if scheme.lower() == "sqlite" and (not rest.startswith("/") or rest in ("/", "/:memory:")):
        raise UnusableStoreError("A SQLite URL names a file: sqlite:///relative.db or sqlite:////absolute/path.db")


async def open_store(url: str, *, folder: Path, create: bool = True) -> Store:
    """Raises `UnusableStoreError` or `StoreDownError`. A relative SQLite path starts at `folder`."""
    check_url(url)
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() == "sqlite":
        return await SqliteStore.open(folder / rest[1:], create=create)
    from reachbot._store.redis.store import RedisStore

    return await RedisStore.open(url.strip(), folder=folder, create=create)
