import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from uuid import uuid4

import pytest

from reachbot import Button, Card, Chat, ClickResult, File, SendError
from reachbot.testing import AttachmentContract, ChannelContract, MemoryHost, eventually, running
from reachbot_channels.wecom import WeComRobotChannel, robot, robot_socket
from tests.channels.helpers import stop, unstarted
from tests.fakes.wecom_robot import FakeWeComRobot

CARD = Card(id="c-1", title="Cancel SO-1", text="It cannot be undone", buttons=(Button(label="Confirm", value="yes"),))


@asynccontextmanager
async def idle(platform, host):
    """A channel that has not been started."""
    channel = unstarted(WeComRobotChannel, platform, host)
    try:
        yield channel
    finally:
        await channel.close()


class TestRobot(AttachmentContract, ChannelContract):
    channel_class = WeComRobotChannel
    lacks = frozenset({"webhook", "redelivery", "outsiders", "redraws", "tokens"})

    @pytest.fixture
    async def platform(self):
        async with FakeWeComRobot() as fake:
            yield fake

    async def test_check_names_bad_credentials_and_disturbs_nothing(self, bot, platform, monkeypatch):
        """In place of the contract's test: to try the secret is to evict the bot, so `check` asks the bot instead."""
        monkeypatch.setattr(robot, "LEASE_SECONDS", 0.01)
        async with idle(platform, bot.host) as checker:
            assert await checker.check() == []
            assert (platform.subscriptions, platform.evictions) == (1, 0)
            platform.revoke()
            await platform.disconnect()
            await eventually(lambda: "853000" in str(bot.host.problems))
            assert await checker.check() == ["WeCom answered 853000: check `bot_id` and `secret`"]

    async def test_check_tries_the_secret_when_no_bot_is_running(self, platform):
        async with idle(platform, MemoryHost()) as checker:
            assert (await checker.check(), platform.subscriptions) == ([], 1)
            platform.revoke()
            assert await checker.check() == ["WeCom answered 853000: check `bot_id` and `secret`"]

    async def test_a_reply_replaces_the_sign_of_progress_and_later_ones_follow_it(self, bot, platform):
        chat = (await bot.hear("report")).chat
        await asyncio.gather(bot.channel.show_progress(chat), bot.send(chat, "One"))
        await bot.send(chat, "Two")
        assert [(shown.kind, shown.text) for shown in platform.shown] == [
            ("progress", "…"),
            ("text", "One"),
            ("text", "Two"),
        ]
        assert platform.open_streams == {}

    async def test_a_card_or_a_file_ends_the_stream_too(self, bot, platform):
        chats = [(await bot.hear("hello")).chat for _ in range(2)]
        for chat in chats:
            await bot.channel.show_progress(chat)
        await bot.send_card(chats[0], CARD)
        await bot.channel.send_file(chats[1], File(name="a.csv", media_type="text/csv", content=b"1,2,3,4"), "1")
        assert [shown.kind for shown in platform.shown[2:]] == ["text", "card", "text", "file"]
        assert platform.open_streams == {}

    async def test_progress_that_comes_after_the_reply_opens_no_stream(self, bot, platform):
        chat = (await bot.hear("hello")).chat
        await bot.send(chat, "Hi")
        await bot.channel.show_progress(chat)
        assert [shown.kind for shown in platform.shown] == ["text"]

    async def test_a_reply_that_outlives_the_six_minute_stream_is_a_new_message(self, bot, platform):
        chat = (await bot.hear("report", group=True)).chat
        await bot.channel.show_progress(chat)
        platform.skipped = 361
        assert [(shown.chat, shown.text) for shown in await bot.send(chat, "Ready")] == [(chat.id, "Ready")]

    async def test_a_reply_a_day_late_is_a_new_message(self, bot, platform):
        chat = (await bot.hear("refund it")).chat
        platform.skipped = 86401
        assert [shown.text for shown in await bot.send(chat, "Approved")] == ["Approved"]

    async def test_a_reply_to_what_came_on_an_earlier_socket_is_a_new_message(self, bot, platform):
        platform.ties_replies_to_sockets = True
        chat = (await bot.hear("report", group=True)).chat
        await platform.disconnect()
        await eventually(lambda: bot.host.problems.count(None) == 2)
        assert [(shown.chat, shown.text) for shown in await bot.send(chat, "Ready")] == [(chat.id, "Ready")]

    async def test_846609_on_an_open_socket_leads_to_a_new_one_and_a_resend(self, bot, platform):
        chat = (await bot.hear("hello")).chat
        platform.forgetful = True
        with pytest.raises(SendError, match="846609") as caught:
            await bot.send(chat, "Hi")
        assert caught.value.fate == "never_sent"
        await eventually(lambda: bot.host.problems.count(None) == 2)
        assert [shown.text for shown in await bot.send(chat, "Hi")] == ["Hi"]

    async def test_the_31st_message_of_a_minute_waits(self, bot, platform):
        chat = (await bot.hear("hello")).chat
        with pytest.raises(SendError) as caught:
            for _ in range(31):
                await bot.send(chat, "Hi")
        assert (caught.value.fate, caught.value.retry_after, len(platform.shown)) == ("never_sent", 20, 30)

    async def test_a_card_that_may_have_arrived_is_not_shown_twice(self, bot, platform):
        chat, send_id = (await bot.hear("hello")).chat, uuid4().hex
        platform.fail_next_send("doubtful")
        with pytest.raises(SendError):
            await bot.channel.send_card(chat, CARD, send_id)
        await eventually(lambda: bot.host.problems.count(None) == 2)
        await bot.channel.send_card(chat, CARD, send_id)
        assert [shown.kind for shown in platform.shown] == ["card"]

    async def test_a_late_clicker_sees_the_settled_card_and_why(self, bot, platform):
        _, shown = await bot.send_card((await bot.hear("cancel", group=True)).chat, CARD)
        bot.host.verdict = ClickResult(status="expired", notice="It has expired", card=replace(CARD, buttons=()))
        await platform.click("Alice", shown, "Confirm")
        [notice] = await eventually(lambda: platform.seen_in(shown.chat, "notice"))
        assert notice.only_for == "Alice" and "Cancel SO-1\nIt has expired" in notice.text and not notice.buttons

    async def test_the_host_can_send_while_it_accepts_a_message(self, bot, platform, monkeypatch):
        sent = []

        async def ask_to_repeat(message):
            sent.append(await bot.send(message.chat, "Please say that again"))

        monkeypatch.setattr(bot.host, "accept", ask_to_repeat)
        await platform.say("Alice", "hello")
        assert await eventually(lambda: sent)

    async def test_messages_in_hand_outlive_the_connection_and_a_shutdown_in_order(self, platform):
        host = MemoryHost()
        async with idle(platform, host) as channel:
            run = asyncio.create_task(channel.run())
            async with host.writing:
                for number in range(5):
                    await platform.say("Alice", str(number))
                await platform.disconnect()
                await platform.connect()
                run.cancel()
                await eventually(lambda: not platform.sockets)
            await asyncio.wait([run])
        assert [message.text for message in host.messages] == list("01234")

    async def test_only_the_replica_with_the_lease_connects_and_the_other_takes_over(self, platform):
        host = MemoryHost()
        async with idle(platform, host) as first, idle(platform, host) as second:
            runs = [asyncio.create_task(channel.run()) for channel in (first, second)]
            await platform.say("Alice", "hello")
            await eventually(lambda: host.messages)
            with pytest.raises(SendError, match="not connected"):
                await second.send_text(Chat(id="Alice"), "Hi", "1")
            await stop(runs[0])
            await eventually(lambda: host.problems.count(None) == 2)
            await second.send_text(host.messages[0].chat, "Hi", "1")
            await stop(runs[1])
        assert (platform.subscriptions, len(platform.shown)) == (2, 1)

    async def test_being_evicted_is_reported_and_mended(self, bot, platform):
        await bot.hear("hello")
        await platform.evict()
        await eventually(lambda: bot.host.problems.count(None) == 2)
        assert "another program" in bot.host.problems[1]

    async def test_a_server_that_stops_answering_pings_is_left(self, platform, monkeypatch):
        monkeypatch.setattr(robot_socket, "PING_SECONDS", 0.01)
        monkeypatch.setattr(robot_socket, "ANSWER_SECONDS", 0.1)
        platform.answers_pings = False
        async with running(WeComRobotChannel, platform) as bot:
            await eventually(lambda: "stopped answering pings" in str(bot.host.problems) and platform.subscriptions > 1)
