import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

import pytest
from aiohttp import web

from reachbot import Button, Card, Chat, Click, File
from reachbot.testing import AttachmentContract, ChannelContract, MemoryHost, eventually, running
from reachbot_channels.dingtalk import DingTalkChannel, stream
from tests.channels.helpers import failure
from tests.fakes.dingtalk import GROUP, MESSAGES, FakeDingTalk, old_answer

CARD = Card(id="c1", title="Cancel SO-1", text="Sure?", buttons=(Button(label="Confirm", value="yes:1"),))
SESSION = "/robot/sendBySession"
TO_GROUP = "/v1.0/robot/groupMessages/send"
TO_PEOPLE = "/v1.0/robot/oToMessages/batchSend"
OPEN = "/v1.0/gateway/connections/open"
NEW_CARD = "/v1.0/card/instances/createAndDeliver"


class TestWithTemplate(AttachmentContract, ChannelContract):
    channel_class = DingTalkChannel
    lacks = frozenset({"webhook", "redelivery", "progress"})


class TestWithoutTemplate(ChannelContract):
    channel_class = DingTalkChannel
    lacks = TestWithTemplate.lacks | {"buttons"}

    @pytest.fixture
    async def platform(self):
        async with FakeDingTalk(template=False) as fake:
            yield fake


@pytest.fixture
async def platform():
    async with FakeDingTalk() as fake:
        yield fake


@pytest.fixture
async def bot(platform):
    async with running(DingTalkChannel, platform) as bot:
        yield bot


async def hear(bot, by="alice", group=False, **changes):
    post = bot.platform.message(bot.platform.account(by), "hello", group=group) | changes
    await bot.platform.answer_to(MESSAGES, json.dumps(post))
    return bot.host.messages[-1]


# The connection


async def test_a_ping_is_echoed_and_an_unknown_topic_draws_404(bot):
    pong = await bot.platform.answer_to("ping", '{"opaque": "x"}', kind="SYSTEM")
    assert (pong["code"], pong["data"]) == (200, '{"opaque": "x"}')
    assert (await bot.platform.answer_to("/v1.0/new", "{}"))["code"] == 404


async def test_broken_frames_do_not_cost_the_connection(bot):
    for frame in ("{bad", "[]", b"\xff", '{"type": "CALLBACK"}', '{"type": "SYSTEM", "headers": {"topic": "new"}}'):
        await bot.platform.push(frame)
    assert (await bot.hear("hello")).text == "hello"
    assert bot.platform.calls.count(OPEN) == 1


async def test_a_server_that_stops_answering_pings_is_left_again_and_again(platform, monkeypatch):
    monkeypatch.setattr(stream, "HEARTBEAT", 0.05)
    platform.mute = True
    async with running(DingTalkChannel, platform) as bot:
        await eventually(lambda: platform.calls.count("/connect") >= 3)
        assert any("pings" in problem for problem in bot.host.problems if problem)
        monkeypatch.setattr(stream, "HEARTBEAT", 10)
        while not bot.host.messages:  # The first may still meet a connection that is being given up.
            with suppress(ConnectionError):
                await platform.say(platform.account("alice"), "back")
            await asyncio.sleep(0.05)
        assert bot.host.problems[-1] is None


async def test_after_a_warning_it_opens_the_next_connection_and_still_reads_the_old(bot):
    await bot.platform.push(json.dumps({"type": "SYSTEM", "headers": {"topic": "disconnect"}, "data": "{}"}))
    await eventually(lambda: len(bot.platform.sockets) == 2)
    assert [(await bot.hear(text)).text for text in ("one", "two")] == ["one", "two"]
    assert not any(bot.host.problems)


async def test_it_starts_while_dingtalk_is_down_and_says_so(platform):
    platform.overrides[OPEN] = [web.Response(status=502), web.json_response({"endpoint": 7})]
    async with running(DingTalkChannel, platform) as bot:
        await bot.hear("hello")
        assert "502" in bot.host.problems[0] and bot.host.problems[-1] is None


async def test_a_message_is_acknowledged_only_once_stored_and_pings_do_not_wait_for_it(bot):
    async with bot.host.writing:
        deliveries = [await bot.platform.say(bot.platform.account("alice"), str(number)) for number in range(5)]
        await bot.platform.answer_to("ping", "{}", kind="SYSTEM")
        await eventually(lambda: bot.host.offered)
        assert len(bot.host.offered) == 1 and not any(delivery.acknowledged for delivery in deliveries)
    await eventually(lambda: all(delivery.acknowledged for delivery in deliveries))
    assert [message.text for message in bot.host.messages] == list("01234")


async def test_a_dead_store_draws_a_failure_and_keeps_the_connection(bot):
    bot.host.down = True
    assert (await bot.platform.answer_to(MESSAGES, json.dumps(bot.platform.message("1", "hi"))))["code"] == 500
    bot.host.down = False
    assert (await bot.hear("again")).text == "again"


async def test_a_message_in_hand_is_stored_before_stopping(platform):
    host = MemoryHost()

    async def release_once_disconnected():
        await eventually(lambda: not platform.sockets)
        host.writing.release()

    async with running(DingTalkChannel, platform, host):
        await host.writing.acquire()
        await platform.say(platform.account("alice"), "last")
        await eventually(lambda: host.offered)
        releasing = asyncio.create_task(release_once_disconnected())
    await releasing
    assert [message.text for message in host.messages] == ["last"]


# Who is who


async def test_two_people_with_no_staff_id_share_nothing_and_are_still_answered(bot):
    first, second = [await hear(bot, name, senderStaffId="") for name in ("alice", "bob")]
    assert first.account != second.account and first.chat.id != second.chat.id
    assert [(message.member, message.anonymous) for message in (first, second)] == [(False, True)] * 2
    [shown] = await bot.send(second.chat, "You have no role")
    assert shown.chat == bot.platform.account("bob")
    with pytest.raises(ValueError, match="UserID"):
        DingTalkChannel.normalize_account(first.account)


async def test_an_outsider_with_a_colleagues_staff_id_is_not_that_colleague_on_any_replica(bot):
    alice = (await hear(bot)).account
    outsider = await bot.hear("hello", group=True, outsider=True)
    assert outsider.account != alice and outsider.anonymous and outsider.chat.shared
    _, card = await bot.send_card(Chat(id=GROUP), CARD)
    async with running(DingTalkChannel, bot.platform, bot.host):
        await eventually(lambda: len(bot.platform.sockets) == 2)
        for _ in range(2):
            await bot.platform.click(alice, card, "Confirm", corp="other")
        await eventually(lambda: len(bot.host.clicks) == 2)
    assert set(bot.host.clicks) == {Click(value="yes:1", account=f"other:{alice}", member=False)}


# Sending


@pytest.mark.parametrize("group", [False, True])
@pytest.mark.parametrize(
    ("changes", "tried"),
    [
        ({"sessionWebhookExpiredTime": 1}, []),
        ({"sessionWebhook": None}, []),
        ({"sessionWebhook": "https://oapi.dingtalk.com/robot/sendBySession?session=dead"}, [SESSION]),
    ],
)
async def test_a_reply_after_the_session_webhook_has_expired_goes_through_the_robot_api(bot, group, changes, tried):
    message = await hear(bot, group=group, **changes)
    [shown] = await bot.send(message.chat, "Done")
    assert shown.chat == (GROUP if group else message.account)
    assert [path for path in bot.platform.calls if "robot" in path] == [*tried, TO_GROUP if group else TO_PEOPLE]


async def test_a_question_in_a_group_is_answered_in_that_group_with_no_token(bot):
    [shown] = await bot.send((await hear(bot, group=True)).chat, "Shipped")
    assert (shown.chat, bot.platform.calls[-2:]) == (GROUP, ["/connect", SESSION])


async def test_a_session_webhook_on_another_host_is_never_called(bot):
    async with FakeDingTalk() as elsewhere:
        message = await hear(bot, sessionWebhook=f"{elsewhere.url}{SESSION}?session=1")
        [shown] = await bot.send(message.chat, "Private")
    assert (shown.chat, elsewhere.calls) == (message.account, [])


@pytest.mark.parametrize("code", [130101, 410100])
async def test_a_throttled_webhook_is_waited_for_if_the_robot_api_is_closed(bot, code):
    bot.platform.permissions.clear()
    bot.platform.overrides[SESSION] = [old_answer(code)]
    error = await failure(bot.send((await hear(bot)).chat, "Done"))
    assert (error.fate, error.retry_after) == ("never_sent", 10)


async def test_a_long_reply_fits_the_robot_api_however_much_json_escapes(bot):
    shown = await bot.send(Chat(id=GROUP), '"单' * 8000)
    assert "".join(piece.text for piece in shown) == '"单' * 8000


async def test_an_expired_token_is_renewed_for_uploads_and_sends(bot):
    file = File(name="a.xlsx", media_type="application/octet-stream", content=b"1")
    await bot.send(Chat(id=GROUP), "before")
    bot.platform.expire_tokens()
    await bot.channel.send_file(Chat(id=GROUP), file, uuid4().hex)
    bot.platform.expire_tokens()
    await bot.send(Chat(id=GROUP), "after")
    bot.platform.overrides[TO_GROUP] = [web.Response(status=401)]
    await bot.send(Chat(id=GROUP), "last")
    bot.platform.overrides["/media/upload"] = [old_answer(88, sub_code="40014")]
    await bot.channel.send_file(Chat(id=GROUP), file, uuid4().hex)
    assert [shown.file or shown.text for shown in bot.platform.shown] == ["before", file, "after", "last", file]


@pytest.mark.parametrize(
    ("status", "body", "fate", "wait"),
    [
        (403, {"code": "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"}, "never_sent", 1),
        (403, {"code": "Forbidden.AccessDenied.ApiCountLimitForOrg"}, "refused", None),
        (400, {"code": "too.many.people"}, "never_sent", 10),
        (400, {"code": "contain.unsafe.url"}, "bad_content", None),
        (400, {"code": "unknown.send.result"}, "doubtful", None),
        (500, {"code": "system.error"}, "doubtful", None),
        (200, {"flowControlledStaffIdList": ["1"]}, "never_sent", 10),
        (200, {"invalidStaffIdList": ["1"]}, "refused", None),
        (200, {"status": 1111, "wait": 5, "punish": "deny"}, "never_sent", 300),
        (200, "a proxy's page", "doubtful", None),
    ],
)
async def test_each_answer_has_its_fate(bot, status, body, fate, wait):
    bot.platform.overrides[TO_PEOPLE] = [web.json_response(body, status=status)]
    error = await failure(bot.send(Chat(id="1"), "hello"))
    assert (error.fate, error.retry_after) == (fate, wait)


async def test_a_card_whose_answer_was_lost_is_not_shown_twice_nor_is_its_long_text(bot):
    card, send_id = replace(CARD, text="单" * 400), uuid4().hex
    bot.platform.overrides[NEW_CARD] = [web.Response(status=429)]
    assert (await failure(bot.channel.send_card(Chat(id=GROUP), card, send_id))).fate == "never_sent"
    bot.platform.fail_next_send("doubtful")
    assert (await failure(bot.channel.send_card(Chat(id=GROUP), card, send_id))).fate == "doubtful"
    reference = await bot.channel.send_card(Chat(id=GROUP), card, send_id)
    await bot.channel.redraw(Chat(id=GROUP), reference, replace(card, buttons=()))
    assert [(shown.kind, shown.buttons) for shown in bot.platform.shown] == [("text", {}), ("card", {})]


async def test_a_card_that_cannot_be_delivered_gives_way_to_text(bot):
    assert (await failure(bot.send_card(Chat(id="nobody"), CARD))).fate == "bad_content"
    bot.platform.permissions.remove("Card.Instance.Write")
    assert (await failure(bot.send_card(Chat(id=GROUP), CARD))).fate == "bad_content"


async def test_a_chart_is_sent_as_a_picture_and_a_huge_file_is_refused_at_once(bot):
    chart = File(name="sales.png", media_type="image/png", content=b"png")
    await bot.channel.send_file(Chat(id=GROUP), chart, uuid4().hex)
    huge = replace(chart, content=bytes(20 * 2**20 + 1))
    assert (await failure(bot.channel.send_file(Chat(id=GROUP), huge, uuid4().hex))).fate == "bad_content"
    assert ([shown.file for shown in bot.platform.shown], bot.platform.calls.count("/media/upload")) == ([chart], 1)


async def test_check_blames_no_credentials_for_a_probe_that_a_proxy_refuses(bot):
    bot.platform.overrides[TO_PEOPLE] = [web.Response(status=404)]
    assert await bot.channel.check() == []


async def test_check_names_each_missing_permission_and_a_wrong_template(bot):
    bot.channel.settings = bot.channel.settings.model_copy(update={"card_template_id": "mistyped"})
    [problem] = await bot.channel.check()
    assert "card_template_id" in problem
    bot.platform.permissions.clear()
    first, second = await bot.channel.check()
    assert "qyapi_robot_sendmsg" in first and "Card.Instance.Write" in second
