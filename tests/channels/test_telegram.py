import asyncio
import json
import logging
from dataclasses import replace
from functools import partial
from uuid import uuid4

import pytest
from aiohttp import web

from reachbot import Button, Card, Chat, ClickResult, File
from reachbot.testing import AttachmentContract, ChannelContract, MemoryHost, eventually, running
from reachbot_channels.telegram import TelegramChannel, send
from reachbot_channels.telegram.settings import TelegramSettings
from tests.channels.helpers import failure, problems, stop, unstarted
from tests.fakes.telegram import GROUP, TOPIC, FakeTelegram

CARD = Card(
    id="c1",
    title="Cancel SO-1",
    text="It cannot be undone",
    facts=(("Customer", "@chen"),),
    note="Good until 10:30",
    buttons=(Button(label="Confirm", value="yes:1", style="danger"), Button(label="Cancel", value="no:1")),
)

channel = partial(unstarted, TelegramChannel)


class TestWebhook(AttachmentContract, ChannelContract):
    channel_class = TelegramChannel
    lacks = frozenset({"connection", "tokens"})

    @pytest.fixture
    def platform(self, hooked):
        return hooked


class TestPolling(ChannelContract):
    channel_class = TelegramChannel
    lacks = frozenset({"webhook", "tokens"})

    @pytest.fixture
    def platform(self, polled):
        return polled


@pytest.fixture
async def hooked():
    async with FakeTelegram("webhook") as fake:
        yield fake


@pytest.fixture
async def polled():
    async with FakeTelegram("polling") as fake:
        yield fake


@pytest.fixture
async def bot(hooked):
    async with running(TelegramChannel, hooked) as bot:
        await eventually(lambda: hooked.forms("getMe"))
        yield bot


def refusal(status, description):
    return web.json_response({"ok": False, "error_code": status, "description": description}, status=status)


# Settings


@pytest.mark.parametrize("token", ["hunter2", "bot123:hunter2", "123:hunter2/../x", "123: hunter2", "１２:hunter2"])
def test_a_malformed_token_draws_a_clear_error_that_does_not_quote_it(token):
    with pytest.raises(ValueError, match="BotFather") as caught:
        TelegramSettings(token=token)
    assert "hunter2" not in str(caught.value)


def test_a_webhook_needs_a_secret_that_telegram_takes():
    with pytest.raises(ValueError, match="needs `webhook_secret`"):
        TelegramSettings(token="1:a", transport="webhook")
    with pytest.raises(ValueError, match="256 letters"):
        TelegramSettings(token="1:a", webhook_secret="a+b=")


def test_the_transport_follows_the_secret_unless_it_is_stated():
    assert TelegramSettings(token="1:a\n").polls
    assert not TelegramSettings(token="1:a", webhook_secret="s").polls
    assert TelegramSettings(token="1:a", webhook_secret="s", transport="polling").polls


@pytest.mark.parametrize("account", ["1087968824", "136817688", "777000", "0777000", "@alice", "-1001", "chat:-1001"])
def test_an_id_that_is_no_one_person_is_refused_in_the_config(account):
    with pytest.raises(ValueError, match=r"numeric id|share this id"):
        TelegramChannel.normalize_account(account)


# Receiving


async def test_a_message_in_the_general_topic_is_answered_there_with_no_thread_id(bot):
    post = bot.platform.message(bot.platform.account("alice"), "hello", group=True)
    await bot.platform.deliver({"message": {**post, "message_thread_id": 1}})
    [shown] = await bot.send(bot.host.messages[0].chat, "Hello")
    assert (shown.chat, shown.thread) == (str(GROUP["id"]), None)
    reply = json.loads(bot.platform.forms("sendMessage")[0]["reply_parameters"])
    assert reply == {"message_id": post["message_id"], "allow_sending_without_reply": True}


async def test_an_anonymous_admin_gets_no_role(bot):
    post = bot.platform.message("1087968824", "cancel SO-1", group=True)
    await bot.platform.deliver({"message": {**post, "from": {**post["from"], "is_bot": True}, "sender_chat": GROUP}})
    [message] = bot.host.messages
    assert (message.anonymous, message.member, message.account) == (True, False, f"chat:{GROUP['id']}")


async def test_the_webhook_is_registered_with_its_secret_and_outlives_a_replica(hooked):
    async with running(TelegramChannel, hooked) as bot:
        [form] = await eventually(lambda: hooked.forms("setWebhook"))
    assert (form["url"], form["secret_token"]) == (bot.host.webhook_url, hooked.secret)
    assert json.loads(form["allowed_updates"]) == ["message", "callback_query"]
    assert "drop_pending_updates" not in form
    assert hooked.webhook["url"]


async def test_while_telegram_is_down_it_starts_and_loses_no_message(hooked):
    hooked.overrides = {method: [web.Response(status=502) for _ in range(50)] for method in ("setWebhook", "getMe")}
    async with running(TelegramChannel, hooked) as bot:
        assert "502" in (await eventually(lambda: bot.host.problems))[0]
        assert (await bot.hear("hello")).text == "hello"
        mention = await hooked.say(hooked.account("bob"), "and me", group=True)
        assert not mention.acknowledged
        hooked.overrides.clear()
        await hooked.redeliver(mention)
        assert bot.host.messages[-1].text == "and me"
        await eventually(lambda: bot.host.problems[-1] is None)


async def test_without_its_username_it_still_hears_what_is_surely_for_it(hooked):
    hooked.overrides["getMe"] = [refusal(404, "Not Found") for _ in range(10)]
    async with running(TelegramChannel, hooked) as bot:
        for text, group in (("/help@Reach_Bot", False), ("/ask mail a@example.com", True)):
            assert (await hooked.say("5", text, group=group, addressed=False)).acknowledged
        assert [message.text for message in bot.host.messages] == ["/help", "mail a@example.com"]
        await eventually(lambda: len(hooked.forms("getMe")) == 2)
        assert bot.host.problems == [None]


async def test_a_polling_channel_takes_no_webhook_requests(polled):
    async with running(TelegramChannel, polled) as bot:
        assert set((await polled.forge(polled.account("alice"), "cancel SO-1")).values()) == {404}
        assert bot.host.offered == []


async def test_one_replica_polls_and_the_other_takes_over(polled):
    host = MemoryHost()
    replicas = [channel(polled, host), channel(polled, host)]
    first, second = [asyncio.create_task(replica.run()) for replica in replicas]
    for text, holder in (("one", first), ("two", second)):
        delivery = await polled.say(polled.account("alice"), text)
        await eventually(lambda delivery=delivery: delivery.acknowledged)
        await stop(holder)
    for replica in replicas:
        await replica.close()
    assert [message.text for message in host.offered] == ["one", "two"]
    assert not any(host.problems)


async def test_odd_answers_and_updates_do_not_stop_polling(polled):
    batch = [7, {"message": {}}, {"update_id": 0, "message": {"chat": None}}]
    polled.overrides["getUpdates"] = [web.Response(text="<html>"), web.json_response({"ok": True, "result": batch})]
    async with running(TelegramChannel, polled) as bot:
        assert (await bot.hear("hello")).text == "hello"


async def test_an_update_whose_id_is_a_string_is_heard_and_confirmed(polled):
    update = {"update_id": "7", "message": polled.message("5", "hello")}
    polled.overrides["getUpdates"] = [web.json_response({"ok": True, "result": [update]})]
    async with running(TelegramChannel, polled) as bot:
        assert ([message.text for message in bot.host.messages], polled.forms("getUpdates")[1]["offset"]) == (
            ["hello"],
            "8",
        )


async def test_a_second_poller_is_reported_and_outlasted(polled):
    polled.overrides["getUpdates"] = [refusal(409, "Conflict: terminated by other getUpdates request")]
    async with running(TelegramChannel, polled) as bot:
        await bot.hear("hello")
        assert "another program is polling" in bot.host.problems[0] and not polled.forms("deleteWebhook")


async def test_polling_removes_its_own_old_webhook_and_no_other(polled):
    polled.webhook = {"url": "https://bot.example.com/hooks/acme/telegram"}
    host = MemoryHost()
    poller = channel(polled, host)
    run = asyncio.create_task(poller.run())
    assert "has a webhook" in (await eventually(lambda: host.problems))[0]
    assert "has a webhook" in (await poller.check())[0]
    assert polled.webhook["url"]
    host.webhook_url = polled.webhook["url"]
    await polled.say(polled.account("alice"), "hello")
    await eventually(lambda: host.messages)
    await stop(run)
    await poller.close()


async def test_a_click_stands_when_its_answer_comes_too_late(bot):
    _, shown = await bot.send_card(Chat(id="5"), CARD)
    bot.platform.overrides["answerCallbackQuery"] = [refusal(400, "Bad Request: query is too old")]
    assert (await bot.platform.click("5", shown, "Confirm")).acknowledged
    assert len(bot.host.clicks) == 1


async def test_a_long_notice_is_cut_to_fit_its_alert(bot):
    _, shown = await bot.send_card(Chat(id="5"), CARD)
    bot.host.verdict = ClickResult(status="expired", notice="😀" * 300)
    await bot.platform.click("5", shown, "Confirm")
    assert bot.platform.shown[-1].text == "😀" * 99 + "…"
    assert bot.platform.forms("answerCallbackQuery")[0]["show_alert"] == "true"


# Sending


async def test_a_send_that_was_taken_before_the_line_dropped_is_doubtful_and_sent_once(bot):
    await bot.send(Chat(id="5"), "so that the connection is a reused one")
    bot.platform.fail_next_send("doubtful")
    assert (await failure(bot.send(Chat(id="5"), "once"))).fate == "doubtful"
    assert [shown.text for shown in bot.platform.shown[1:]] == ["once"]


async def test_a_send_that_never_left_is_to_be_tried_again():
    async with FakeTelegram() as gone:
        sender = channel(gone)
    assert (await failure(sender.send_text(Chat(id="5"), "hello", uuid4().hex))).fate == "never_sent"
    assert "cannot be reached" in (await problems(sender))[0]


@pytest.mark.parametrize(
    ("status", "body", "fate", "wait"),
    [
        (429, {"ok": False, "parameters": {"retry_after": 7}}, "never_sent", 7),
        (429, {"ok": False}, "never_sent", None),
        (429, "slow down", "never_sent", None),
        (400, {"ok": False, "description": "Bad Request: message thread not found"}, "refused", None),
        (400, {"ok": False, "description": "Bad Request: TOPIC_CLOSED"}, "refused", None),
        (400, {"ok": False, "description": "Bad Request: not enough rights to send documents"}, "bad_content", None),
        (413, "too large", "bad_content", None),
        (404, "no page at TOKEN", "refused", None),
        (401, {"ok": False, "description": "Unauthorized: TOKEN"}, "refused", None),
        (502, {"ok": False, "description": "Bad Gateway"}, "doubtful", None),
        (200, "<html>TOKEN", "doubtful", None),
        (200, {"ok": False}, "doubtful", None),
        (200, {"ok": True, "result": {}}, "doubtful", None),
    ],
)
async def test_each_answer_has_its_fate_and_the_token_reaches_no_log(hooked, caplog, status, body, fate, wait):
    caplog.set_level(logging.DEBUG)
    text = (body if isinstance(body, str) else json.dumps(body)).replace("TOKEN", hooked.token)
    hooked.overrides["sendMessage"] = [web.Response(status=status, text=text)]
    sender = channel(hooked)
    error = await failure(sender.send_text(Chat(id="5"), "hello", uuid4().hex))
    await sender.close()
    assert (error.fate, error.retry_after) == (fate, wait)
    assert hooked.token not in str(error) + caplog.text


async def test_a_send_that_telegram_took_is_not_doubted_for_what_else_its_answer_holds(bot):
    sent = {"message_id": 7, "date": 1, "chat": GROUP, "reply_to_message": {"message_id": 1, "poll": {"id": "1"}}}
    bot.platform.overrides["sendMessage"] = [web.json_response({"ok": True, "result": sent})]
    assert await bot.channel.send_card(Chat(id="-5"), CARD, uuid4().hex) == "-5:7"


async def test_a_reply_to_a_deleted_topic_goes_to_its_group(bot):
    [shown] = await bot.send(Chat(id="-5", thread=str(TOPIC + 1), group=True), "Shipped")
    assert (shown.chat, shown.thread) == ("-5", None)


async def test_refused_markup_is_sent_again_as_text_that_pings_nobody(bot):
    bot.platform.overrides["sendMessage"] = [refusal(400, "Bad Request: can't parse entities: at byte 3")]
    [shown] = await bot.send(Chat(id="5"), "**Ask** @alice & bob")
    assert (shown.text, shown.effects) == ("Ask @alice & bob", [])


async def test_a_group_that_became_a_supergroup_still_gets_its_card(bot):
    bot.platform.moved["-55"] = "-10055"
    reference, shown = await bot.send_card(Chat(id="-55"), CARD)
    await bot.channel.redraw(Chat(id="-55"), reference, replace(CARD, buttons=()))
    assert (shown.chat, shown.buttons) == ("-10055", {})


async def test_an_edit_whose_answer_was_lost_is_safe_to_repeat(bot):
    reference, _ = await bot.send_card(Chat(id="5"), CARD)
    bot.platform.fail_next_send("doubtful")
    error = await failure(bot.channel.redraw(Chat(id="5"), reference, replace(CARD, buttons=())))
    assert error.fate == "never_sent"


async def test_a_long_card_gets_through_flood_control_with_nothing_twice(bot):
    bot.platform.messages_per_chat = 2
    card, send_id = replace(CARD, text=" ".join(f"word{number}" for number in range(1000))), uuid4().hex
    assert (await failure(bot.channel.send_card(Chat(id="5"), card, send_id))).fate == "never_sent"
    bot.platform.sent.clear()
    await bot.channel.send_card(Chat(id="5"), card, send_id)
    *lead, last = bot.platform.shown
    assert [word for shown in lead for word in shown.text.split() if word.startswith("word")] == card.text.split()
    assert last.text.startswith(card.title) and list(last.buttons) == ["Confirm", "Cancel"]


async def test_a_file_name_cannot_break_its_header_and_a_huge_file_is_refused_at_once(bot):
    file = File(name='a"b\r\nc.csv', media_type="text/csv", content=b"1")
    await bot.channel.send_file(Chat(id="5"), file, uuid4().hex)
    huge = replace(file, content=bytes(50 * 2**20 + 1))
    assert (await failure(bot.channel.send_file(Chat(id="5"), huge, uuid4().hex))).fate == "bad_content"
    assert [form["document"].filename for form in bot.platform.forms("sendDocument")] == ["a_b__c.csv"]


async def test_typing_is_kept_up_in_the_topic_until_the_reply(bot, monkeypatch):
    monkeypatch.setattr(send, "TYPING_EVERY", 0.05)
    chat = (await bot.hear("report", group=True)).chat
    await bot.channel.show_progress(chat)
    await eventually(lambda: len(bot.platform.shown) >= 2)
    assert {(shown.kind, shown.thread) for shown in bot.platform.shown} == {("progress", str(TOPIC))}
    await bot.send(chat, "Done")
    assert not [task for task in asyncio.all_tasks() if task.get_coro().__qualname__ == "Sender._type"]


@pytest.mark.parametrize(
    ("ours", "theirs", "problem"),
    [
        (None, {"url": ""}, "server.public_url"),
        ("https://a.example/hook", {"url": "https://b.example/hook"}, "points elsewhere"),
        (None, {"url": "https://a.example", "pending_update_count": 3, "last_error_message": "SSL error"}, "SSL error"),
    ],
)
async def test_check_names_what_keeps_updates_from_the_webhook(hooked, ours, theirs, problem):
    hooked.webhook = theirs
    [found] = await problems(channel(hooked, MemoryHost(ours)))
    assert problem in found
