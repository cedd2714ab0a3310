"""What this release stores opens, whole, in every later one. Mend the code, never the fixture."""

import gzip
import json
import tarfile
import time

import pytest

from tests.compatibility import test_format_1
from tests.compatibility.make_sample_fixture import wherever
from tests.compatibility.test_format_1 import HERE
from tests.harness import running_bot
from tests.plans.stockroom import items, propose

pytestmark = pytest.mark.slow


async def test_every_kind_of_record_of_the_first_format_is_still_of_use(tmp_path, monkeypatch):
    (tmp_path / "reach.db").write_bytes(gzip.decompress((HERE / "format-2.sqlite.gz").read_bytes()))
    monkeypatch.setattr(test_format_1, "KNOWN", json.loads((HERE / "format-2.json").read_text()))
    await test_format_1.test_every_kind_of_record_is_still_of_use(tmp_path, "sqlite:///reach.db")


async def test_a_plan_an_undo_a_watch_and_a_file_go_on(tmp_path):
    with tarfile.open(HERE / "format-2-sample.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    known = json.loads((tmp_path / "known.json").read_text())
    with wherever(tmp_path):
        async with running_bot(tmp_path, ahead=known["made_at"] - time.time()) as bot:
            assert (await bot.decide("carol", known["approval"])).calls == [("orders.refund", "ok")]
            await bot.decide("alice", known["plan"])
            await bot.heard("alice", "2 done")
            # A new card would expire at once, since timers keep the real time.
            assert (await bot.say("erin", "undo")).calls == [("orders.reopen", "pending")]
            assert "SO-2025-00001" in (await bot.say("erin", "watches")).text
            assert len(items(await propose(bot, "cancel these", "erin", conversation="file"))) == 2
