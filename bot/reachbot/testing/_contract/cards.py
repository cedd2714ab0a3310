"""Drawing, clicking and settling a card."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

from reachbot._types.messages import Button, Card, Click, ClickResult
from reachbot.testing._contract.checks import ContractPart, failure, needs, reads, same, still_hears, survives
from reachbot.testing._host import Running
from reachbot.testing._platform import eventually
from reachbot.testing._samples import BROKEN, PINGS_AND_LINKS, damaged

_BUTTONS = (
    Button(label="Confirm", value="yes:" + "a1" * 30, style="danger"),
    Button(label="Cancel", value="no:b2-c3"),
)


def _card(**changes: Any) -> Card:
    facts = (("Customer", "陈经理"), ("Total", "1,204.50"))
    card = Card(id=str(uuid4()), title="Cancel SO-1", text="It cannot be undone", facts=facts, note="Good until 10:30")
    return replace(card, **{"buttons": _BUTTONS, **changes})


class Cards(ContractPart):
    @needs("buttons")
    async def test_a_card_shows_everything_and_reports_who_clicked_what(self, bot: Running) -> None:
        message, card = await bot.hear("cancel SO-1"), _card()
        _, shown = await bot.send_card(message.chat, card)
        reads(list(bot.platform.shown), card.title, card.text, card.note, "Customer", "陈经理", "1,204.50")
        await bot.platform.click(message.account, shown, "Confirm")
        await eventually(lambda: bot.host.clicks, "the click")
        member = bot.channel.capabilities.members
        same(bot.host.clicks, [Click(value=_BUTTONS[0].value, account=message.account, member=member)])

    @needs("buttons")
    async def test_a_card_offers_six_choices(self, bot: Running) -> None:
        buttons = tuple(Button(label=f"订单 {number}", value=f"pick:{number}") for number in range(6))
        message = await bot.hear("cancel it")
        _, shown = await bot.send_card(message.chat, _card(buttons=buttons, text="", facts=(), note=""))
        same(list(shown.buttons), [button.label for button in buttons])
        await bot.platform.click(message.account, shown, "订单 5")
        same((await eventually(lambda: bot.host.clicks, "the click"))[0].value, "pick:5")

    @needs("buttons")
    async def test_a_choice_has_no_title_and_shows_its_question_once(self, bot: Running) -> None:
        chat = (await bot.hear("cancel it")).chat
        for question in ("Which order?", "Several orders match what you wrote, so which one of these two do you mean?"):
            _, shown = await bot.send_card(chat, _card(title="", text=question, facts=(), note=""))
            same((shown.text.count(question), list(shown.buttons)), (1, ["Confirm", "Cancel"]))
            assert all(line.strip() for line in shown.text.split("\n")), f"a blank heading in {shown.text!r}"
        same([shown.kind for shown in bot.platform.shown], ["card", "card"])

    @needs("buttons")
    async def test_a_long_and_hostile_card_arrives_whole(self, bot: Running) -> None:
        facts = tuple((f"Fact {number}", text) for number, text in enumerate(PINGS_AND_LINKS * 3))
        card = _card(title=PINGS_AND_LINKS[0], text="<a> & 单" * 430, facts=facts)
        _, shown = await bot.send_card((await bot.hear("hello")).chat, card)
        reads(list(bot.platform.shown), card.title, card.text, *(name + value for name, value in facts))
        same(list(shown.buttons), ["Confirm", "Cancel"])

    @needs("buttons")
    async def test_the_lines_of_a_card_stay_apart(self, bot: Running) -> None:
        lines = [f"Parcel {number} goes back to the warehouse" for number in range(8)]
        await bot.send_card((await bot.hear("hello")).chat, _card(text="\n".join(lines)))
        seen = {line.strip() for shown in bot.platform.shown for line in shown.text.splitlines()}
        same([line for line in lines if line not in seen], [])

    @needs("buttons")
    async def test_a_settled_card_shows_its_outcome_and_no_buttons(self, bot: Running) -> None:
        message, card = await bot.hear("cancel SO-1"), _card()
        reference, shown = await bot.send_card(message.chat, card)
        settled = replace(card, note="Confirmed", buttons=())
        bot.host.verdict = ClickResult(status="accepted", notice="Confirmed", card=settled)
        await bot.platform.click(message.account, shown, "Confirm")
        await eventually(lambda: bot.host.clicks, "the click")
        if bot.channel.capabilities.redraws:
            await bot.channel.redraw(message.chat, reference, settled)
        await eventually(lambda: "Confirmed" in shown.text and not shown.buttons, "the card to be redrawn")

    @needs("buttons", "redraws")
    async def test_a_card_can_be_redrawn_without_a_click_and_twice_alike(self, bot: Running) -> None:
        note = "Expired <!here> https://evil.example/?q=1"
        chat, card = (await bot.hear("cancel SO-1")).chat, _card()
        reference, shown = await bot.send_card(chat, card)
        for _ in range(2):
            await bot.channel.redraw(chat, reference, replace(card, note=note, buttons=()))
        reads([shown], card.title, note)
        same(shown.buttons, {})

    @needs("buttons")
    async def test_the_wrong_clicker_is_told_in_private_and_the_card_stays(self, bot: Running) -> None:
        _, shown = await bot.send_card((await bot.hear("cancel", group="groups" not in self.lacks)).chat, _card())
        bob, before = bot.platform.account("bob"), (shown.text, dict(shown.buttons))
        bot.host.verdict = ClickResult(status="wrong_person", notice="Only Alice can answer")
        await bot.platform.click(bob, shown, "Confirm")
        [told] = await eventually(lambda: [s for s in bot.platform.shown if "Only Alice" in s.text], "the notice")
        assert told.only_for == bob or told.chat == bot.platform.direct_chat(bob), f"others can see {told}"
        same((bot.host.clicks[0].account, shown.text, shown.buttons), (bob, *before))

    @needs("buttons")
    async def test_a_damaged_click_blocks_no_message(self, bot: Running) -> None:
        message = await bot.hear("cancel SO-1")
        _, shown = await bot.send_card(message.chat, _card())
        bot.host.verdict = ClickResult(status="unknown", notice="No such card")
        delivery = await bot.platform.click(message.account, shown, "Confirm")
        for payload in (*BROKEN, *damaged(delivery.payload)):
            await survives(bot, payload, click=True)
        await still_hears(bot)
        assert all(isinstance(click.value, str) and click.account for click in bot.host.clicks), bot.host.clicks

    @needs("buttons")
    async def test_a_card_that_the_platform_refuses_is_bad_content(self, bot: Running) -> None:
        chat = (await bot.hear("hello")).chat
        bot.platform.fail_next_send("bad_content")
        same((await failure(bot, bot.send_card(chat, _card()))).fate, "bad_content")
