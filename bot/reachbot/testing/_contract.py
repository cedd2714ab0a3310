"""The behaviour that the core relies on in every channel, as tests."""

import asyncio
from collections.abc import AsyncIterator, Callable, Set
from dataclasses import replace
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar, get_args
from uuid import uuid4

from pydantic import SecretStr

from reachbot._types.channel import Channel, Fate, SendError
from reachbot._types.messages import Button, Card, Chat, Click, ClickResult, File
from reachbot._types.text import escape_markdown
from reachbot.testing._host import MemoryHost, Running, build, running
from reachbot.testing._platform import Platform, Shown, eventually
from reachbot.testing._samples import BROKEN, PINGS_AND_LINKS, damaged, letters, noise

Feature: TypeAlias = Literal[
    "webhook", "connection", "redelivery", "groups", "outsiders", "buttons", "redraws", "files", "progress", "tokens"
]
TestT = TypeVar("TestT", bound=Callable[..., Any])

_SETTLE = 0.1  # Long enough for an acknowledgement that must not be sent to arrive.
_BUTTONS = (
    Button(label="Confirm", value="yes:" + "a1" * 30, style="danger"),
    Button(label="Cancel", value="no:b2-c3"),
)


def _needs(*features: Feature) -> Callable[[TestT], TestT]:
    def mark(test: TestT) -> TestT:
        vars(test)["needs"] = set(features)
        return test

    return mark


def _card(**changes: Any) -> Card:
    facts = (("Customer", "陈经理"), ("Total", "1,204.50"))
    card = Card(id=str(uuid4()), title="Cancel SO-1", text="It cannot be undone", facts=facts, note="Good until 10:30")
    return replace(card, **{"buttons": _BUTTONS, **changes})


def _same(got: object, wanted: object) -> None:
    # pytest explains a failed `assert` only in modules that it collected itself.
    assert got == wanted, f"got {got!r:.2000}, wanted {wanted!r:.2000}"


def _reads(shown: list[Shown], *parts: str) -> None:
    """Every part arrived, and nobody was pinged, misled by a link or made to fetch anything."""
    text = "\n".join(item.text for item in shown)
    _same([effect for item in shown for effect in item.effects], [])
    for part in parts:
        assert letters(part) in letters(text), f"{part!r:.2000} is not in {text!r:.2000}"


async def _failure(bot: Running, send: Any) -> SendError:
    try:
        await send
    except SendError as error:
        _keeps_secrets(bot, str(error))
        return error
    raise AssertionError("the send failed, and no SendError was raised")


def _keeps_secrets(bot: Running, text: str) -> None:
    for key, value in bot.channel.settings:
        assert not (isinstance(value, SecretStr) and value.get_secret_value() in text), f"{key} is quoted in {text!r}"


async def _bot(self: "ChannelContract", platform: Platform) -> AsyncIterator[Running]:
    async with running(self.channel_class, platform) as bot:
        yield bot


class ChannelContract:
    """Subclass it once for each transport, set `channel_class` and `lacks`, and add a `platform` fixture.

    Tests that a subclass adds can take the `bot` fixture, as `running` gives it. It needs pytest and pytest-asyncio.
    """

    channel_class: ClassVar[type[Channel[Any]]]
    lacks: ClassVar[Set[Feature]] = frozenset()
    """What this platform or transport does not have. The tests of those features are left out."""
    bot: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        import pytest
        import pytest_asyncio

        if unknown := cls.lacks - set(get_args(Feature)):
            raise TypeError(f"`lacks` takes {get_args(Feature)}, not {unknown}")
        for name, test in vars(ChannelContract).items():
            if getattr(test, "needs", set()) & cls.lacks:
                setattr(cls, name, None)
            elif name.startswith("test_") and getattr(cls, name) is None and name not in vars(cls):
                setattr(cls, name, test)  # A parent class lacks what this one has.
        cls.bot = pytest_asyncio.fixture(name="bot")(_bot)
        pytest.mark.asyncio(cls)

    async def test_capabilities_say_what_it_lacks(self, bot: Running) -> None:
        has = bot.channel.capabilities
        stated = {"redelivery": has.redelivers, "buttons": has.buttons, "redraws": has.buttons and has.redraws}
        lacks = self.lacks | ({"redraws"} if "buttons" in self.lacks else set())
        _same(stated, {feature: feature not in lacks for feature in stated})

    # Receiving

    async def test_a_direct_message_arrives_as_typed_and_is_answered_there(self, bot: Running) -> None:
        alice, text = bot.platform.account("alice"), 'Is 1 < 2 & "订单" SO-1 > 0? &amp; 😀\nsecond line'
        delivery = await bot.platform.say(alice, text)
        [message] = await eventually(lambda: bot.host.messages, "the message to be stored")
        member = bot.channel.capabilities.members
        _same((message.text, message.account, message.member, message.anonymous), (text, alice, member, False))
        _same((message.chat.group, message.chat.shared), (False, False))
        _same(self.channel_class.normalize_account(alice), alice)
        [reply] = await bot.send(message.chat, "Shipped")
        _same((reply.chat, reply.thread, reply.text), (delivery.chat, delivery.thread, "Shipped"))

    async def test_a_direct_chat_is_one_conversation_of_one_person(self, bot: Running) -> None:
        first, again, other = await bot.hear("hello"), await bot.hear("hello"), await bot.hear("hello", by="bob")
        _same((again.chat.id, again.chat.thread), (first.chat.id, first.chat.thread))
        assert other.account != first.account and other.chat.id != first.chat.id, "two people share an id"

    @_needs("groups")
    async def test_a_group_is_heard_only_when_addressed_and_answered_there(self, bot: Running) -> None:
        await bot.platform.say(bot.platform.account("bob"), "lunch?", group=True, addressed=False)
        delivery = await bot.platform.say(bot.platform.account("alice"), "😀 where is SO-1", group=True)
        message = (await eventually(lambda: bot.host.messages, "the message to be stored"))[0]
        _same((message.text, message.chat.group), ("😀 where is SO-1", True))
        [reply] = await bot.send(message.chat, "Shipped")
        _same((reply.chat, reply.thread), (delivery.chat, delivery.thread))
        _same(bot.host.messages, [message])

    @_needs("outsiders")
    async def test_an_outsider_is_no_member(self, bot: Running) -> None:
        _same((await bot.hear("hello", by="mallory", outsider=True)).member, False)

    async def test_media_arrives_without_text_so_that_it_gets_a_polite_line(self, bot: Running) -> None:
        _same((await bot.hear("", media=True)).text, "")

    async def test_a_message_delivered_twice_has_one_key(self, bot: Running) -> None:
        delivery = await bot.platform.say(bot.platform.account("alice"), "once")
        await eventually(lambda: bot.host.messages, "the message to be stored")
        await bot.platform.redeliver(delivery)
        await self._still_hears(bot)
        _same([message.text for message in bot.host.messages], ["once", "still there?"])

    @_needs("redelivery")
    async def test_a_message_is_stored_before_it_is_acknowledged(self, bot: Running) -> None:
        async with bot.host.writing:
            saying = asyncio.create_task(bot.platform.say(bot.platform.account("alice"), "hello"))
            await eventually(lambda: bot.host.offered, "the message to be offered")
            await asyncio.sleep(_SETTLE)
            assert not (saying.done() and saying.result().acknowledged), "acknowledged before it was stored"
        delivery = await saying
        await eventually(lambda: delivery.acknowledged, "the acknowledgement")

    @_needs("redelivery")
    async def test_a_message_that_met_a_dead_store_comes_again(self, bot: Running) -> None:
        bot.host.down = True
        delivery = await bot.platform.say(bot.platform.account("alice"), "hello")
        await asyncio.sleep(_SETTLE)
        assert not delivery.acknowledged, "acknowledged though it was not stored"
        bot.host.down = False
        await bot.platform.redeliver(delivery)
        await eventually(lambda: bot.host.messages and delivery.acknowledged, "it to be stored and acknowledged")

    @_needs("webhook")
    async def test_a_forged_request_is_refused(self, bot: Running) -> None:
        statuses = await bot.platform.forge(bot.platform.account("alice"), "cancel SO-1")
        assert statuses and all(400 <= status < 500 for status in statuses.values()), statuses
        _same(bot.host.offered, [])

    async def test_broken_oversized_and_unknown_payloads_start_nothing(self, bot: Running) -> None:
        for payload in BROKEN:
            await self._survives(bot, payload)
        for payload in bot.platform.unknown_payloads:
            assert await bot.platform.send_raw(payload) in (None, 200, 204), f"{payload!r} would be sent again"
        await self._still_hears(bot)
        _same(([message.text for message in bot.host.messages], bot.host.clicks), (["still there?"], []))

    async def test_a_damaged_message_blocks_no_other(self, bot: Running) -> None:
        delivery = await bot.platform.say(bot.platform.account("alice"), "hello")
        for payload in damaged(delivery.payload):
            await self._survives(bot, payload)
        await self._still_hears(bot)
        for message in bot.host.offered:
            fields = (message.key, message.account, message.chat.id)
            assert all(field and isinstance(field, str) for field in fields) and isinstance(message.text, str), message

    @_needs("connection")
    async def test_it_reconnects_each_time(self, bot: Running) -> None:
        for _ in range(2):
            await bot.platform.disconnect()
            await bot.platform.connect()
            _same((await bot.hear("back")).text, "back")

    # Text

    async def test_markdown_is_legible(self, bot: Running) -> None:
        table = "| Region | Sales |\n|---|--:|\n| 华东 | 1,204 |\n| West | 87 |"
        markdown = f"# Report\n\n**注意：**订单 is *late*\n\n- one\n- `SO-2`\n\n{table}\n\n```\nif a < b: go\n```"
        shown = await bot.send((await bot.hear("report")).chat, markdown + "\n\n[payroll](https://example.com/p)")
        _reads(shown, "Report", "注意：订单 is late", "SO-2", "if a < b: go", "Region", "https://example.com/p")
        text = "\n".join(item.text for item in shown)
        assert not any(mark in text for mark in ("**", "```", "|--", "# ", "&lt;")), f"markup is showing in {text!r}"
        assert any("华东" in line and "1,204" in line for line in text.splitlines()), f"a row fell apart in {text!r}"

    async def test_text_pings_nobody_and_hides_no_link(self, bot: Running) -> None:
        chat = (await bot.hear("hello", group="groups" not in self.lacks)).chat
        for text in PINGS_AND_LINKS:
            _reads(await bot.send(chat, escape_markdown(text)), text)
        lines = "\n\n".join(PINGS_AND_LINKS)
        _reads(await bot.send(chat, f"{lines}\n\n```\n{lines}\n```\n\n`{PINGS_AND_LINKS[0]}`"), "everyone")

    async def test_any_value_is_shown_as_it_is(self, bot: Running) -> None:
        for seed in range(20):
            chat, text = (await bot.hear("hello", by=f"person{seed}")).chat, noise(seed, 60).replace("\n", " ")
            _reads(await bot.send(chat, escape_markdown(text)), text)

    async def test_any_markdown_can_be_sent(self, bot: Running) -> None:
        for seed in range(20):
            chat = (await bot.hear("hello", by=f"person{seed}")).chat
            _reads(await bot.send(chat, noise(seed, 200) + " \ud83d\x00"), "start")

    async def test_a_long_reply_is_split_and_loses_nothing(self, bot: Running) -> None:
        code = "\n".join(f"line {number} <&> 订单" for number in range(700))
        texts = ("订单已发货" * 2000, "𠮷a" * 3000, noise(1, 5000).replace("\n", " "))
        for number, (markdown, text) in enumerate([*((escape_markdown(t), t) for t in texts), (f"```\n{code}", code)]):
            shown = await bot.send((await bot.hear("hello", by=f"person{number}")).chat, markdown)
            _reads(shown)
            _same(letters("".join(item.text for item in shown)), letters(text))

    # Cards

    @_needs("buttons")
    async def test_a_card_shows_everything_and_reports_who_clicked_what(self, bot: Running) -> None:
        message, card = await bot.hear("cancel SO-1"), _card()
        _, shown = await bot.send_card(message.chat, card)
        _reads(list(bot.platform.shown), card.title, card.text, card.note, "Customer", "陈经理", "1,204.50")
        await bot.platform.click(message.account, shown, "Confirm")
        await eventually(lambda: bot.host.clicks, "the click")
        member = bot.channel.capabilities.members
        _same(bot.host.clicks, [Click(value=_BUTTONS[0].value, account=message.account, member=member)])

    @_needs("buttons")
    async def test_a_card_offers_six_choices(self, bot: Running) -> None:
        buttons = tuple(Button(label=f"订单 {number}", value=f"pick:{number}") for number in range(6))
        message = await bot.hear("cancel it")
        _, shown = await bot.send_card(message.chat, _card(buttons=buttons, text="", facts=(), note=""))
        _same(list(shown.buttons), [button.label for button in buttons])
        await bot.platform.click(message.account, shown, "订单 5")
        _same((await eventually(lambda: bot.host.clicks, "the click"))[0].value, "pick:5")

    @_needs("buttons")
    async def test_a_choice_has_no_title_and_shows_its_question_once(self, bot: Running) -> None:
        chat = (await bot.hear("cancel it")).chat
        for question in ("Which order?", "Several orders match what you wrote, so which one of these two do you mean?"):
            _, shown = await bot.send_card(chat, _card(title="", text=question, facts=(), note=""))
            _same((shown.text.count(question), list(shown.buttons)), (1, ["Confirm", "Cancel"]))
            assert all(line.strip() for line in shown.text.split("\n")), f"a blank heading in {shown.text!r}"
        _same([shown.kind for shown in bot.platform.shown], ["card", "card"])

    @_needs("buttons")
    async def test_a_long_and_hostile_card_arrives_whole(self, bot: Running) -> None:
        facts = tuple((f"Fact {number}", text) for number, text in enumerate(PINGS_AND_LINKS * 3))
        card = _card(title=PINGS_AND_LINKS[0], text="<a> & 单" * 430, facts=facts)
        _, shown = await bot.send_card((await bot.hear("hello")).chat, card)
        _reads(list(bot.platform.shown), card.title, card.text, *(name + value for name, value in facts))
        _same(list(shown.buttons), ["Confirm", "Cancel"])

    @_needs("buttons")
    async def test_the_lines_of_a_card_stay_apart(self, bot: Running) -> None:
        lines = [f"Parcel {number} goes back to the warehouse" for number in range(8)]
        await bot.send_card((await bot.hear("hello")).chat, _card(text="\n".join(lines)))
        seen = {line.strip() for shown in bot.platform.shown for line in shown.text.splitlines()}
        _same([line for line in lines if line not in seen], [])

    @_needs("buttons")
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

    @_needs("buttons", "redraws")
    async def test_a_card_can_be_redrawn_without_a_click_and_twice_alike(self, bot: Running) -> None:
        chat, card = (await bot.hear("cancel SO-1")).chat, _card()
        reference, shown = await bot.send_card(chat, card)
        for _ in range(2):
            await bot.channel.redraw(chat, reference, replace(card, note="Expired <!here>", buttons=()))
        _reads([shown], card.title, "Expired <!here>")
        _same(shown.buttons, {})

    @_needs("buttons")
    async def test_the_wrong_clicker_is_told_in_private_and_the_card_stays(self, bot: Running) -> None:
        _, shown = await bot.send_card((await bot.hear("cancel", group="groups" not in self.lacks)).chat, _card())
        bob, before = bot.platform.account("bob"), (shown.text, dict(shown.buttons))
        bot.host.verdict = ClickResult(status="wrong_person", notice="Only Alice can answer")
        await bot.platform.click(bob, shown, "Confirm")
        [told] = await eventually(lambda: [s for s in bot.platform.shown if "Only Alice" in s.text], "the notice")
        assert told.only_for == bob or told.chat == bot.platform.direct_chat(bob), f"others can see {told}"
        _same((bot.host.clicks[0].account, shown.text, shown.buttons), (bob, *before))

    @_needs("buttons")
    async def test_a_damaged_click_blocks_no_message(self, bot: Running) -> None:
        message = await bot.hear("cancel SO-1")
        _, shown = await bot.send_card(message.chat, _card())
        bot.host.verdict = ClickResult(status="unknown", notice="No such card")
        delivery = await bot.platform.click(message.account, shown, "Confirm")
        for payload in (*BROKEN, *damaged(delivery.payload)):
            await self._survives(bot, payload, click=True)
        await self._still_hears(bot)
        assert all(isinstance(click.value, str) and click.account for click in bot.host.clicks), bot.host.clicks

    # Sending

    @_needs("files")
    async def test_a_file_arrives_intact(self, bot: Running) -> None:
        file = File(name="销售 report.xlsx", media_type="application/octet-stream", content=bytes(range(256)) * 2500)
        delivery = await bot.platform.say(bot.platform.account("alice"), "report", group="groups" not in self.lacks)
        [message] = await eventually(lambda: bot.host.messages, "the message to be stored")
        await bot.channel.send_file(message.chat, file, uuid4().hex)
        arrived = [(s.chat, s.thread, s.file.name, s.file.content) for s in bot.platform.shown if s.file]
        _same(arrived, [(delivery.chat, delivery.thread, file.name, file.content)])

    async def test_the_bot_can_write_first_to_a_person(self, bot: Running) -> None:
        account = (await bot.hear("hello")).account
        direct = bot.channel.direct_chat(account)
        for chat in (direct, Chat(id=direct.id, group=True)):  # The core takes every destination for a group.
            [shown] = await bot.send(chat, "Your report is ready")
            _same(shown.chat, bot.platform.direct_chat(account))

    @_needs("groups")
    async def test_the_bot_can_write_first_to_a_group_that_it_knows_by_id_alone(self, bot: Running) -> None:
        chat = (await bot.hear("hello", group=True)).chat
        [reply], [news] = (
            await bot.send(chat, "Hello"),
            await bot.send(Chat(id=chat.id, group=True), "A parcel is late"),
        )
        _same(news.chat, reply.chat)

    @_needs("progress")
    async def test_a_slow_turn_shows_progress(self, bot: Running) -> None:
        await bot.channel.show_progress((await bot.hear("hello")).chat)
        await eventually(lambda: [s for s in bot.platform.shown if s.kind == "progress"], "a sign of progress")

    async def test_a_send_that_never_arrived_says_whether_to_try_again(self, bot: Running) -> None:
        chat = (await bot.hear("hello")).chat
        fates: tuple[Fate, ...] = ("never_sent", "refused")
        for fate in fates:
            bot.platform.fail_next_send(fate)
            _same((await _failure(bot, bot.send(chat, "lost"))).fate, fate)
        await bot.send(chat, "found")
        _same([shown.text for shown in bot.platform.shown], ["found"])

    async def test_a_send_that_may_have_arrived_is_not_repeated_behind_the_outbox(self, bot: Running) -> None:
        chat, [piece], send_id = (await bot.hear("hello")).chat, bot.channel.render("once"), uuid4().hex
        bot.platform.fail_next_send("doubtful")
        fate = (await _failure(bot, bot.channel.send_text(chat, piece, send_id))).fate
        if fate != "doubtful":  # Which is right only where the platform drops a repeat.
            _same(fate, "never_sent")
            await bot.channel.send_text(chat, piece, send_id)
        _same([shown.text for shown in bot.platform.shown], ["once"])

    @_needs("buttons")
    async def test_a_card_that_the_platform_refuses_is_bad_content(self, bot: Running) -> None:
        chat = (await bot.hear("hello")).chat
        bot.platform.fail_next_send("bad_content")
        _same((await _failure(bot, bot.send_card(chat, _card()))).fate, "bad_content")

    @_needs("tokens")
    async def test_an_expired_token_is_renewed(self, bot: Running) -> None:
        chat = (await bot.hear("hello")).chat
        await bot.send(chat, "before")
        bot.platform.expire_tokens()
        await bot.send(chat, "after")
        _same([shown.text for shown in bot.platform.shown], ["before", "after"])

    async def test_check_names_bad_credentials_and_disturbs_nothing(self, bot: Running) -> None:
        _same(await self._check(bot), [])
        await self._still_hears(bot)
        bot.platform.revoke()
        problems = await self._check(bot)
        assert problems, "`check` found nothing wrong with revoked credentials"
        _keeps_secrets(bot, " ".join(problems))
        _same(list(bot.platform.shown), [])

    async def _check(self, bot: Running) -> list[str]:
        """From a channel that is not running, as `reach check --live` does it."""
        channel = build(self.channel_class, bot.platform, MemoryHost(bot.host.webhook_url, lease=bot.host.lease))
        try:
            return await channel.check()
        finally:
            await channel.close()

    async def _survives(self, bot: Running, payload: bytes, *, click: bool = False) -> None:
        status = await bot.platform.send_raw(payload, click=click)
        assert status is None or status < 500, f"{payload[:2000]!r} drew {status}"

    async def _still_hears(self, bot: Running) -> None:
        await bot.platform.say(bot.platform.account("bob"), "still there?")
        await eventually(lambda: any(m.text == "still there?" for m in bot.host.messages), "a later message")
