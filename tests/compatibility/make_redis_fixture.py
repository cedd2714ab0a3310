"""As `make_fixture`, on Redis. Copy it into a checkout of the release, and run it there in the same way."""

import asyncio
import gzip
import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from reachbot._store.protocol import FORMAT_VERSION
from reachbot._store.redis.store import RedisTenant
from tests.compatibility import make_fixture
from tests.compatibility.company import config
from tests.compatibility.make_fixture import CENTURY
from tests.servers.redis import RedisServer

commit_as_usual = RedisTenant.commit


async def commit_for_a_century(store, commit):
    puts = [replace(put, ttl=put.ttl and CENTURY) for put in commit.puts]
    enqueues = [replace(item, dedupe_ttl=CENTURY, due=item.due and item.due + CENTURY) for item in commit.enqueues]
    await commit_as_usual(store, replace(commit, puts=puts, enqueues=enqueues))


if __name__ == "__main__":
    with (
        TemporaryDirectory() as scratch,
        RedisServer() as redis,
        patch.object(RedisTenant, "commit", commit_for_a_century),
        patch.object(make_fixture, "config", lambda slack: f"store: {redis.url}\n{config(slack)}"),
    ):
        known, here = asyncio.run(make_fixture.fill(Path(scratch))), Path(__file__).parent
        redis.command("SAVE")
        (here / f"format-{FORMAT_VERSION}.rdb.gz").write_bytes(gzip.compress((redis.folder / "dump.rdb").read_bytes()))
        (here / f"format-{FORMAT_VERSION}-redis.json").write_text(json.dumps(known, indent=2) + "\n")
