"""A card is true when it is clicked, or nothing runs and it is drawn again."""

import asyncio

import pytest

from reachbot._calls.requests import stale_cards
from tests.calls.claims import Claims, config
from tests.harness import running_bot


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(stale_cards, "PAUSE", 0)


def is_asked_again(answer):
    return (answer.status, [(call["status"], call["code"]) for call in answer["calls"]]) == (
        200,
        [("pending", "FACTS_CHANGED")],
    )


@pytest.mark.parametrize("clock", ["none", "reads"])
async def test_the_second_card_for_one_claim_shows_the_first_payment_before_it_pays(tmp_path, no_pause, clock):
    claims = Claims(tmp_path, clock)
    async with running_bot(tmp_path, config()) as bot:
        first, second = [(await bot.say(user, "pay 300 on claim C-1")).confirmation for user in ("alice", "bob")]
        assert (await bot.decide("alice", first)).text == "Paid."
        stale = await bot.decide("bob", second)
        assert is_asked_again(stale) and claims.paid["C-1"] == 300
        assert "Paid so far: 300" in stale.text and stale.confirmation != second
        assert (await bot.decide("bob", second)).status == 409
        assert "already been decided" in (await bot.say("bob", f"confirm {second[:6]}")).text
        assert (await bot.decide("bob", stale.confirmation)).text == "Paid."
    assert claims.paid["C-1"] == 600


async def test_a_card_that_goes_stale_twice_is_drawn_again_twice(tmp_path, no_pause):
    claims = Claims(tmp_path)
    async with running_bot(tmp_path, config()) as bot:
        answer = await bot.say("alice", "pay 30 on claim C-1")
        for claims.paid["C-1"] in (5, 7):
            answer = await bot.say("alice", f"confirm {answer.confirmation[:6]}")
            assert is_asked_again(answer) and f"Paid so far: {claims.paid['C-1']}" in answer.text
    assert claims.payments == []


async def test_an_approver_decides_again_on_the_facts_of_the_moment(tmp_path, no_pause):
    claims = Claims(tmp_path)
    async with running_bot(tmp_path, config()) as bot:
        await bot.do("alice", "pay 550 on claim C-1")
        card = (await bot.heard("carol", "Approval needed"))["confirmation"]["id"]
        claims.paid["C-1"] = 550
        stale = await bot.decide("carol", card)
        assert is_asked_again(stale) and "Paid so far: 550" in stale.text and claims.payments == []
        assert (await bot.decide("dave", card)).status == 409
        await bot.heard("alice", "Paid so far: 550")
        assert (await bot.decide("dave", stale.confirmation)).calls == [("claims.pay", "ok")]
        (paid,) = await bot.audit("kind:call", "status:ok")
    assert (paid.confirmed_by, paid.approved_by) == ("alice", ("dave",))


async def test_an_approver_is_not_asked_until_the_requester_has_seen_the_change(tmp_path, no_pause):
    claims = Claims(tmp_path)
    async with running_bot(tmp_path, config()) as bot:
        card = (await bot.say("alice", "pay 550 on claim C-1")).confirmation
        claims.paid["C-1"] = 40
        stale = await bot.decide("alice", card)
        assert is_asked_again(stale) and (await bot.replies("carol"))["replies"] == []
        await bot.decide("alice", stale.confirmation)
        assert "Paid so far: 40" in (await bot.heard("carol", "Approval needed"))["text"]


async def test_a_card_that_shows_the_time_of_day_is_confirmed_with_one_click(tmp_path):
    Claims(tmp_path, "seconds")
    async with running_bot(tmp_path, config()) as bot:
        card = (await bot.say("alice", "pay 30 on claim C-1")).confirmation
        await asyncio.sleep(1)
        assert (await bot.decide("alice", card)).text == "Paid."


@pytest.mark.parametrize(("role", "sees"), [("staff", "carol"), ("finance", "alice")])
async def test_a_card_is_drawn_for_its_viewer(tmp_path, role, sees):
    Claims(tmp_path)
    async with running_bot(tmp_path, config(f'{{tools: ["*"], for_roles: [{role}], hide: [phone]}}')) as bot:
        await bot.do("alice", "pay 550 on claim C-1")
        card = (await bot.heard("carol", "Approval needed"))["confirmation"]["id"]
        assert (await bot.decide("carol", card)).calls == [("claims.pay", "ok")]
        assert [user for user in ("alice", "carol") if "555-0100" in (await bot.replies(user)).text] == [sees]
