"""Invariant 5: what is confirmed is what runs."""

import asyncio

import pytest

from reachbot import Click, ToolError
from reachbot._calls.requests.cards import YES
from reachbot._observe.secrets import hide
from reachbot._turn import intake
from tests.desk import TicketId, config
from tests.harness import running_bot


@pytest.fixture
async def bot(tmp_path, desk):
    async with running_bot(tmp_path, config()) as running:
        yield running


async def test_a_write_waits_for_its_click_and_is_audited(bot, desk):
    asked = await bot.say("alice", "close ticket t-17")
    assert asked["intent"] | {"confidence": 1} == {
        "action": "delete",
        "target": "tickets",
        "tool": "tickets.close",
        "params": {"ticket_id": "T-17"},
        "confidence": 1,
        "status": "resolved",
        "raw_message": "close ticket t-17",
    }
    assert "Close ticket T-17." in asked.text and desk.writes == []
    done = await bot.decide("alice", asked.confirmation)
    assert (done.calls, done.text) == ([("tickets.close", "ok")], "Ticket T-17 is closed.")
    assert done["session_id"] == asked["session_id"]
    assert desk.writes == [("close", "T-17", None)]
    entries = await bot.audit(f"trace:{asked['trace_id']}", "tool:tickets.close")
    assert [(each.kind, each.status) for each in entries] == [
        ("call", "pending"),
        ("turn", "resolved"),
        ("decision", "confirmed"),
        ("call", "ok"),
    ]
    assert entries[-1].confirmed_by == "alice"


async def test_many_clicks_at_once_run_it_once(bot, desk):
    card = (await bot.say("alice", "close ticket T-1")).confirmation
    answers = await asyncio.gather(*(bot.decide("alice", card) for _ in range(8)))
    assert sorted(answer.status for answer in answers) == [200] + [409] * 7
    assert len(desk.writes) == 1


async def test_only_the_requester_can_click_and_the_card_stays_live(bot, desk):
    card = (await bot.say("alice", "close ticket T-1")).confirmation
    assert [(await bot.decide(user, card)).status for user in ("carol", "erin", "stranger")] == [403] * 3
    assert "among yours" in (await bot.say("carol", f"confirm {card[:6]}")).text
    assert desk.writes == []
    assert (await bot.decide("alice", card)).calls == [("tickets.close", "ok")]
    assert len(await bot.audit("kind:decision", "status:refused")) == 3


async def test_cancel_is_final(bot, desk):
    card = (await bot.say("alice", "close ticket T-1")).confirmation
    assert (await bot.decide("alice", card, "cancel")).calls == [("tickets.close", "aborted")]
    assert (await bot.decide("alice", card)).status == 409
    assert desk.writes == []


@pytest.mark.parametrize(
    "card", ["nope", "2AAAAAAAAAAAAAAAAAAAAA", "2AAAAAAAAAAAAAAAAAAAAA-1", "%00", "工单", "x" * 500]
)
async def test_an_unknown_card_is_404(bot, card):
    assert (await bot.decide("alice", card)).status == 404


async def test_a_card_expires(bot, desk):
    card = (await bot.say("alice", "close ticket T-1")).confirmation
    bot.clock.ahead = 601
    assert (await bot.decide("alice", card)).status == 410
    assert (await bot.say("alice", "close ticket T-1")).confirmation != card
    assert desk.writes == []


async def test_an_identical_request_reuses_its_card(bot):
    cards = [(await bot.say("alice", f"close ticket {ticket}")).confirmation for ticket in ("T-1", "T-1", "T-2")]
    assert cards[0] == cards[1] != cards[2]
    assert (await bot.say("carol", "close ticket T-1")).confirmation not in cards


@pytest.mark.parametrize("word", ["yes", "ok", "confirm", "确认", "是的"])
async def test_a_bare_yes_never_confirms_but_the_code_does(bot, desk, word):
    card = (await bot.say("alice", "close ticket T-1")).confirmation
    assert card[:6] in (await bot.say("alice", word)).text
    assert desk.writes == []
    assert (await bot.say("alice", f"Confirm {card[:6].lower()}.")).calls == [("tickets.close", "ok")]


async def test_a_card_survives_a_restart(tmp_path, desk):
    async with running_bot(tmp_path, config()) as bot:
        card = (await bot.say("alice", "close ticket T-1")).confirmation
    async with running_bot(tmp_path) as bot:
        assert (await bot.decide("alice", card)).calls == [("tickets.close", "ok")]


async def test_the_card_lists_every_argument_and_the_preview(bot):
    text = (await bot.say("alice", "give a credit of 25 for T-9")).text
    assert all(fact in text for fact in ("Ticket id: T-9", "Amount: 25", "Credited: 0"))


async def test_a_preview_refuses_before_any_card(bot):
    answer = await bot.say("alice", "credit 20 on ticket T-404")
    assert (answer.confirmation, answer.text) == (None, "There is no such ticket.")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Alice Chen, roles: [support]", "Alice Chen, roles: [staff]"),
        ("Alice Chen,", "Alice Chen, disabled: true,"),
        ("region: East", "region: West"),
        ("bind: {region: user.region}", "rate: 100/min"),
        ("bind: {region: user.region}", "bind: {region: user.region}, deny: true"),
    ],
    ids=["role lost", "disabled", "binding changed", "binding gone", "denied"],
)
async def test_the_guard_judges_again_at_the_click(tmp_path, desk, old, new):
    async with running_bot(tmp_path, config("{tools: [tickets.close], bind: {region: user.region}}")) as bot:
        card = (await bot.say("alice", "close ticket T-1")).confirmation
        await bot.edit(old, new)
        assert (await bot.decide("alice", card)).calls == [("tickets.close", "denied")]
    assert desk.writes == []


async def test_a_changed_definition_voids_the_card(tmp_path, desk):
    tool = """
        tools:
          - {name: tickets.close, script: {command: [touch, first]}}
    """
    async with running_bot(tmp_path, config(more=tool)) as bot:
        card = (await bot.say("alice", "close ticket T-1")).confirmation
        await bot.edit("first", "second")
        answer = await bot.decide("alice", card)
    assert (answer["calls"][0]["status"], answer["calls"][0]["code"]) == ("denied", "CHANGED")
    assert not (tmp_path / "first").exists() and not (tmp_path / "second").exists()


async def test_two_cards_clicked_together_cannot_slip_under_a_rule(tmp_path, desk):
    rule = '{tools: [tickets.credit], when: "args.amount + preview.credited > 500", deny: true}'
    async with running_bot(tmp_path, config(rule)) as bot:
        cards = {user: (await bot.say(user, "credit 300 on ticket T-1")).confirmation for user in ("alice", "carol")}
        answers = await asyncio.gather(*(bot.decide(user, card) for user, card in cards.items()))
    assert sorted(answer.calls[0][1] for answer in answers) == ["denied", "ok"]
    assert desk.credited == 300


@pytest.mark.parametrize("worded", [str, lambda text: {"en": text, "zh": text}], ids=["once", "in each language"])
async def test_a_secret_in_the_refusal_of_a_write_reaches_neither_its_card_nor_the_store(tmp_path, desk, worded):
    secret = "pw-90c41be7d2aa"
    hide(secret)

    @desk.domain.tool(action="update", examples=["escalate ticket T-1", "please escalate T-2"])
    async def escalate(ctx, ticket_id: TicketId):
        """Escalate a ticket."""
        raise ToolError("NO", worded(f"{secret} is wrong"))

    async with running_bot(tmp_path, config()) as bot:
        card = (await bot.say("alice", "escalate ticket T-1")).confirmation
        assert (await bot.decide("alice", card)).calls == [("tickets.escalate", "error")]
        again = await intake.click(bot.assistant, "api", Click(value=YES + card, account="alice", member=True))
        assert "[hidden] is wrong" in again.card.note
        assert [record.key for record in await bot.assistant.store.list("") if secret in record.value] == []


async def test_the_card_that_answers_a_click_hides_what_the_first_one_hid(tmp_path, desk):
    secret = "pw-3e7a15c0d6b8"
    hide(secret)

    @desk.domain.tool(action="update", examples=["escalate ticket T-1"], confirm_text=f"Sign in with {secret}.")
    async def escalate(ctx, ticket_id: TicketId):
        """Escalate a ticket."""

    async with running_bot(tmp_path, config()) as bot:
        card = (await bot.say("alice", "escalate ticket T-1")).confirmation
        clicked = await intake.click(bot.assistant, "api", Click(value=YES + card, account="alice", member=True))
        assert clicked.card.text == "Sign in with [hidden]."
