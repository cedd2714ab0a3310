"""Cards that a release left open in the sample company are finished by every later one.

A card is void once its tool's function, signature or settings differ. If these tests fail with CHANGED, move the edit
out of the tool's function, or leave the new setting out of the dump while it has its default.
"""

import json
import tarfile
import time
from pathlib import Path

import pytest

from tests.compatibility.make_sample_fixture import wherever
from tests.harness import running_bot


@pytest.fixture
async def upgraded(tmp_path):
    with tarfile.open(Path(__file__).parent / "format-1-sample.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    known = json.loads((tmp_path / "known.json").read_text())
    with wherever(tmp_path):
        async with running_bot(tmp_path, ahead=known["made_at"] - time.time()) as bot:
            yield bot, known


async def test_open_cards_and_approvals_are_finished(upgraded):
    bot, cards = upgraded
    assert (await bot.decide("alice", cards["cancel"])).calls == [("orders.cancel", "ok")]
    assert (await bot.decide("wang", cards["refund"])).calls == [("orders.refund", "ok")]
    assert (await bot.decide("carol", cards["approval"])).calls == [("orders.refund", "ok")]
    assert (await bot.decide("frank", cards["report"])).calls[0][1] in ("ok", "pending")
    assert "Page 2" in (await bot.say("bob", "more")).text


async def test_a_card_that_the_release_drew_is_not_run_once_it_is_stale(upgraded):
    bot, cards = upgraded
    await bot.decide("carol", cards["approval"])
    stale = await bot.decide("erin", cards["stale"])
    assert stale["calls"][0]["code"] == "FACTS_CHANGED" and "Refunded so far: 550.00 USD" in stale.text
