import asyncio
import sqlite3
import sys
import time
from contextlib import asynccontextmanager, closing

from reachbot._audit import sealing
from reachbot._audit.entries import Entry, audit
from reachbot._audit.keys import Key, sealing_key
from reachbot._audit.verifying import verify
from reachbot._store.protocol import Commit


def keys(*secrets, tenant="acme"):
    return {key.id: key for key in (Key(secret, tenant) for secret in secrets)}


KEYS = keys("the key")


async def write(store, *entries):
    commit = Commit()
    for entry in entries:
        audit(commit, entry)
    await store.commit(commit)


def call(tool="orders.get", status="ok", *, fault=False, **more):
    return Entry(kind="call", status=status, tool=tool, detail={"fault": True} if fault else {}, **more)


@asynccontextmanager
async def leased(store):
    lease = await store.acquire("test", lease=60)
    try:
        yield lease
    finally:
        await store.release(lease)


async def seal(store, with_keys=KEYS):
    async with leased(store) as lease:
        await sealing.seal(store, lease, sealing_key(with_keys), time.time())


async def write_sealed(store, count, with_keys=KEYS):
    await write(store, *(call(user=f"王{number}") for number in range(count)))
    await seal(store, with_keys)


async def expire(store, cutoff, with_keys=KEYS):
    async with leased(store) as lease:
        await sealing.expire(store, lease, with_keys, cutoff)


async def faults(store, with_keys=KEYS, **options):
    return [(each.fault, each.first, each.last) for each in (await verify(store, with_keys, **options)).findings]


async def reach(folder, *arguments):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "reachbot", *arguments),
        cwd=folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    printed, _ = await process.communicate()
    return process.returncode, printed.decode("utf-8-sig")


def sql(folder, script):
    """What someone with the store's file can do. It keeps text as blobs, which `text` compares."""
    with closing(sqlite3.connect(folder / "reach.db", timeout=30)) as db:
        db.executescript(
            script.replace("AUDIT", "CAST(log AS TEXT) = 'audit'")
            .replace("SEALS", "CAST(log AS TEXT) = 'audit-seals'")
            .replace("HEAD", "CAST(key AS TEXT) = 'audit/head'")
        )
