"""What a channel hears, and what it acknowledges."""

import asyncio

from reachbot.testing._contract.checks import ContractPart, needs, same, still_hears, survives
from reachbot.testing._host import Running
from reachbot.testing._platform import eventually
from reachbot.testing._samples import BROKEN, damaged

_SETTLE = 0.1  # Long enough for an acknowledgement that must not be sent to arrive.


class Receiving(ContractPart):
    async def test_a_direct_message_arrives_as_typed_and_is_answered_there(self, bot: Running) -> None:
        alice, text = bot.platform.account("alice"), 'Is 1 < 2 & "订单" SO-1 > 0? &amp; 😀\nsecond line'
        delivery = await bot.platform.say(alice, text)
        [message] = await eventually(lambda: bot.host.messages, "the message to be stored")
        member = bot.channel.capabilities.members
        same((message.text, message.account, message.member, message.anonymous), (text, alice, member, False))
        same((message.chat.group, message.chat.shared), (False, False))
        same(self.channel_class.normalize_account(alice), alice)
        [reply] = await bot.send(message.chat, "Shipped")
        same((reply.chat, reply.thread, reply.text), (delivery.chat, delivery.thread, "Shipped"))

    async def test_a_direct_chat_is_one_conversation_of_one_person(self, bot: Running) -> None:
        first, again, other = await bot.hear("hello"), await bot.hear("hello"), await bot.hear("hello", by="bob")
        same((again.chat.id, again.chat.thread), (first.chat.id, first.chat.thread))
        assert other.account != first.account and other.chat.id != first.chat.id, "two people share an id"

    @needs("groups")
    async def test_a_group_is_heard_only_when_addressed_and_answered_there(self, bot: Running) -> None:
        await bot.platform.say(bot.platform.account("bob"), "lunch?", group=True, addressed=False)
        delivery = await bot.platform.say(bot.platform.account("alice"), "😀 where is SO-1", group=True)
        message = (await eventually(lambda: bot.host.messages, "the message to be stored"))[0]
        same((message.text, message.chat.group), ("😀 where is SO-1", True))
        [reply] = await bot.send(message.chat, "Shipped")
        same((reply.chat, reply.thread), (delivery.chat, delivery.thread))
        same(bot.host.messages, [message])

    @needs("outsiders")
    async def test_an_outsider_is_no_member(self, bot: Running) -> None:
        same((await bot.hear("hello", by="mallory", outsider=True)).member, False)

    async def test_media_arrives_without_text_so_that_it_gets_a_polite_line(self, bot: Running) -> None:
        same((await bot.hear("", media=True)).text, "")

    async def test_a_message_delivered_twice_has_one_key(self, bot: Running) -> None:
        delivery = await bot.platform.say(bot.platform.account("alice"), "once")
        await eventually(lambda: bot.host.messages, "the message to be stored")
        await bot.platform.redeliver(delivery)
        await still_hears(bot)
        same([message.text for message in bot.host.messages], ["once", "still there?"])

    @needs("redelivery")
    async def test_a_message_is_stored_before_it_is_acknowledged(self, bot: Running) -> None:
        async with bot.host.writing:
            saying = asyncio.create_task(bot.platform.say(bot.platform.account("alice"), "hello"))
            await eventually(lambda: bot.host.offered, "the message to be offered")
            await asyncio.sleep(_SETTLE)
            assert not (saying.done() and saying.result().acknowledged), "acknowledged before it was stored"
        delivery = await saying
        await eventually(lambda: delivery.acknowledged, "the acknowledgement")

    @needs("redelivery")
    async def test_a_message_that_met_a_dead_store_comes_again(self, bot: Running) -> None:
        bot.host.down = True
        delivery = await bot.platform.say(bot.platform.account("alice"), "hello")
        await asyncio.sleep(_SETTLE)
        assert not delivery.acknowledged, "acknowledged though it was not stored"
        bot.host.down = False
        await bot.platform.redeliver(delivery)
        await eventually(lambda: bot.host.messages and delivery.acknowledged, "it to be stored and acknowledged")

    @needs("webhook")
    async def test_a_forged_request_is_refused(self, bot: Running) -> None:
        statuses = await bot.platform.forge(bot.platform.account("alice"), "cancel SO-1")
        assert statuses and all(400 <= status < 500 for status in statuses.values()), statuses
        same(bot.host.offered, [])

    async def test_broken_oversized_and_unknown_payloads_start_nothing(self, bot: Running) -> None:
        for payload in BROKEN:
            await survives(bot, payload)
        for payload in bot.platform.unknown_payloads:
            assert await bot.platform.send_raw(payload) in (None, 200, 204), f"{payload!r} would be sent again"
        await still_hears(bot)
        same(([message.text for message in bot.host.messages], bot.host.clicks), (["still there?"], []))

    async def test_a_damaged_message_blocks_no_other(self, bot: Running) -> None:
        delivery = await bot.platform.say(bot.platform.account("alice"), "hello")
        for payload in damaged(delivery.payload):
            await survives(bot, payload)
        await still_hears(bot)
        for message in bot.host.offered:
            fields = (message.key, message.account, message.chat.id)
            assert all(field and isinstance(field, str) for field in fields) and isinstance(message.text, str), message

    @needs("connection")
    async def test_it_reconnects_each_time(self, bot: Running) -> None:
        for _ in range(2):
            await bot.platform.disconnect()
            await bot.platform.connect()
            same((await bot.hear("back")).text, "back")
