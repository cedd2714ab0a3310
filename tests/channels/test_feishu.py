import asyncio
import importlib
import json
import subprocess
import sys
from uuid import uuid4

import pytest
from aiohttp import web
from pydantic import ValidationError

from reachbot import Button, Card, Chat, ClickResult, File, SendError
from reachbot.testing import AttachmentContract, ChannelContract, FormContract, MemoryHost, Shown, eventually, running
from reachbot_channels.feishu import FeishuChannel, directory
from reachbot_channels.feishu.settings import FeishuSettings
from tests.channels.helpers import failure, problems, stop, unstarted
from tests.fakes.feishu import BOT, EXTERNAL_GROUP, FOREIGN_GROUP, GROUP, FakeFeishu, encode_frame

CARD = Card(id="c-1", title="Cancel SO-1", text="It cannot be undone", buttons=(Button(label="Confirm", value="yes"),))
ALICE = FakeFeishu().account("alice")
THE_BOT = [FakeFeishu.mention(1, BOT, "Reach")]


async def hear(bot, event, **how):
    """The messages that an event led to, once it is acknowledged."""
    before = len(bot.host.messages)
    delivery = await bot.platform.deliver(event, **how)
    await eventually(lambda: delivery.acknowledged)
    return bot.host.messages[before:]


def in_group(platform, text="@_user_1 hello", **fields):
    return platform.message(ALICE, "text", {"text": text}, group=True, **{"mentions": THE_BOT} | fields)


def refusal_of(code):
    return web.json_response({"code": code, "msg": "refused"}, status=400)


class OnBothTransports(FormContract):
    channel_class = FeishuChannel

    @pytest.fixture
    async def platform(self):
        # The contract sends without the outbox, which is what waits out a rate limit.
        async with FakeFeishu(self.transport, per_second=None) as fake:
            yield fake

    async def test_a_message_sent_again_six_hours_and_a_restart_later_runs_once(self, platform):
        host = MemoryHost()
        async with running(FeishuChannel, platform, host):
            delivery = await platform.deliver(platform.message(ALICE, "text", {"text": "hello"}, age=6 * 3600))
            await eventually(lambda: delivery.acknowledged)
        await eventually(lambda: not platform.sockets)
        async with running(FeishuChannel, platform, host):
            await platform.redeliver(delivery)
            await eventually(lambda: len(host.offered) == 2)
        assert len(host.messages) == 1

    async def test_a_message_older_than_any_redelivery_is_not_run(self, bot, platform):
        assert await hear(bot, platform.message(ALICE, "text", {"text": "hello"}, age=9 * 3600)) == []

    async def test_another_apps_event_is_not_run(self, bot, platform):
        event = platform.message(ALICE, "text", {"text": "hello"})
        event["header"]["app_id"] = "cli_other"
        assert await hear(bot, event) == []

    async def test_a_group_message_comes_again_if_the_api_was_down(self, bot, platform):
        platform.outage = True
        lost = await platform.deliver(in_group(platform))
        await bot.hear("a direct message needs no lookup")
        assert not lost.acknowledged
        platform.outage = False
        await platform.redeliver(lost)
        await eventually(lambda: lost.acknowledged)
        assert bot.host.messages[-1].text == "hello"

    async def test_a_direct_message_needs_no_lookup_whomever_it_mentions(self, bot, platform):
        platform.outage = True
        event = platform.message(
            ALICE, "text", {"text": "tell @_user_1"}, mentions=[platform.mention(1, "ou_b", "Bob")]
        )
        assert [message.text for message in await hear(bot, event)] == ["tell @Bob"]

    async def test_the_answer_to_a_click_redraws_the_card(self, bot, platform):
        _, shown = await bot.send_card(Chat(id=GROUP), CARD)
        settled = Card(id="c-1", title="Cancel SO-1", text="", note="Confirmed by Alice")
        bot.host.verdict = ClickResult(status="accepted", notice="Confirmed", card=settled)
        delivery = await platform.click(ALICE, shown, "Confirm", tenant="tenant-other")
        await eventually(lambda: delivery.acknowledged)
        assert (shown.text, shown.buttons) == ("Cancel SO-1\nConfirmed by Alice", {})
        assert not bot.host.clicks[0].member


class TestWebhook(OnBothTransports, AttachmentContract, ChannelContract):
    transport, lacks = "webhook", frozenset({"connection"})

    async def test_the_url_check_is_answered_unsigned_but_only_with_the_token(self, bot, platform):
        challenge = {"type": "url_verification", "challenge": 'a"b', "token": platform.verification_token}
        status, body = await platform.post(platform.seal(json.dumps(challenge).encode()))
        assert (status, json.loads(body)) == (200, {"challenge": 'a"b'})
        assert (await platform.post(json.dumps(challenge).encode()))[0] == 401
        assert (await platform.post(platform.seal(json.dumps(challenge | {"token": ""}).encode())))[0] == 401

    async def test_an_unsigned_event_cannot_pass_as_a_url_check(self, bot, platform):
        event = platform.message(ALICE, "text", {"text": "hello"}) | {"type": "url_verification"}
        await platform.post(platform.seal(json.dumps(event).encode()))
        assert bot.host.offered == []

    async def test_a_mention_of_everyone_or_of_a_colleague_does_not_address_the_bot(self, bot, platform):
        assert await hear(bot, in_group(platform, "@_all lunch", mentions=[])) == []
        assert await hear(bot, in_group(platform, mentions=[platform.mention(1, "ou_bob", "Bob")])) == []

    async def test_a_topic_is_one_conversation_and_is_answered_inside(self, bot, platform):
        [first] = await hear(bot, in_group(platform, thread_id="omt_1"))
        [second] = await hear(bot, in_group(platform, thread_id="omt_1", root_id=first.key))
        [quoting] = await hear(bot, in_group(platform, root_id="om_earlier"))
        assert first.chat.thread == second.chat.thread and quoting.chat.thread is None
        assert [(await bot.send(m.chat, "Hi"))[0].thread for m in (first, second, quoting)] == ["omt_1", "omt_1", None]

    async def test_a_group_answer_quotes_its_question_unless_that_was_recalled(self, bot, platform):
        question = await bot.hear("hello", group=True)
        [quoting] = await bot.send(question.chat, "Hi")
        platform.recalled.add(question.key)
        [alone] = await bot.send(question.chat, "Hi")
        assert (platform.quoted[quoting.id], platform.quoted[alone.id], alone.chat) == (question.key, None, GROUP)

    async def test_an_external_group_is_shared_even_when_a_member_asks(self, bot, platform):
        [inside] = await hear(bot, in_group(platform))
        [outside] = await hear(bot, in_group(platform, chat_id=EXTERNAL_GROUP))
        assert (inside.chat.shared, outside.chat.shared, outside.member) == (False, True, True)

    async def test_a_group_that_another_company_owns_is_shared(self, bot, platform):
        [message] = await hear(bot, in_group(platform, chat_id=FOREIGN_GROUP))
        assert message.chat.shared

    async def test_what_was_last_known_of_a_group_serves_while_the_api_is_down(self, bot, platform, monkeypatch):
        monkeypatch.setattr(directory, "_GROUP_SECONDS", 0)
        for down in (False, True):
            platform.outage = down
            heard = [await hear(bot, in_group(platform, chat_id=chat)) for chat in (GROUP, EXTERNAL_GROUP)]
            assert [message.chat.shared for [message] in heard] == [False, True]

    async def test_larks_private_chat_is_a_direct_one(self, bot, platform):
        [message] = await hear(bot, platform.message(ALICE, "text", {"text": "hello"}, chat_type="private"))
        assert not message.chat.group

    @pytest.mark.parametrize("code", [230001, 230019, 230050, 230071, 231003])
    async def test_a_question_that_cannot_be_quoted_is_answered_in_its_chat(self, bot, platform, code):
        platform.overrides["reply"] = [refusal_of(code)]
        [shown] = await bot.send((await bot.hear("hello", group=True)).chat, "Hi")
        assert (shown.chat, platform.quoted[shown.id]) == (GROUP, None)

    @pytest.mark.parametrize(
        ("answer", "fate", "wait"),
        [
            (lambda: refusal_of(11232), "never_sent", None),
            (lambda: refusal_of(230049), "never_sent", None),
            (lambda: refusal_of(230028), "bad_content", None),
            (lambda: refusal_of(230013), "refused", None),
            (lambda: web.Response(status=429, headers={"Retry-After": "7"}), "never_sent", 7),
            (lambda: web.Response(status=413, text="too large"), "bad_content", None),
            (lambda: web.Response(text="{cut", content_type="application/json"), "never_sent", None),
        ],
    )
    async def test_each_answer_has_its_fate(self, bot, platform, answer, fate, wait):
        platform.overrides["messages"] = [answer()]
        error = await failure(bot.send(Chat(id=GROUP), "Hi"))
        assert (error.fate, error.retry_after) == (fate, wait)

    async def test_without_the_scope_to_tell_a_group_counts_as_shared(self, bot, platform):
        platform.scopes.remove("im:chat:read")
        assert (await bot.hear("hello", group=True)).chat.shared
        assert "im:chat:read" in bot.host.problems[-1]
        platform.scopes.add("im:chat:read")
        assert not (await bot.hear("hello", group=True)).chat.shared and bot.host.problems[-1] is None

    async def test_the_content_of_a_card_refused_with_230099_can_be_sent_as_text(self, bot, platform):
        platform.fail_next_send("bad_content")
        with pytest.raises(SendError, match="230099") as refusal:
            await bot.channel.send_card(Chat(id=GROUP), CARD, send_id := uuid4().hex)
        assert refusal.value.fate == "bad_content"
        await bot.channel.send_text(Chat(id=GROUP), *bot.channel.render(CARD.text), send_id)
        assert [(shown.kind, shown.text) for shown in platform.shown] == [("text", CARD.text)]

    async def test_a_card_over_30_kb_follows_its_text_once_however_often_it_is_tried(self, bot, platform):
        card, send_id = Card(id="c", title="Send", text='订"' * 9000, buttons=CARD.buttons), uuid4().hex
        for _ in range(2):
            reference = await bot.channel.send_card(Chat(id=GROUP), card, send_id)
        *texts, shown = platform.shown
        assert "".join(text.text for text in texts) == f"Send\n{card.text}"
        await bot.channel.redraw(Chat(id=GROUP), reference, card)
        assert (list(shown.buttons), shown.redraws) == (["Confirm"], 1)

    async def test_a_throttled_send_says_how_long_to_wait(self, bot, platform):
        platform.per_second, platform.clock = 5, lambda: 0
        with pytest.raises(SendError) as refusal:
            for _ in range(6):
                await bot.send(Chat(id=GROUP), "Hi")
        assert (refusal.value.fate, refusal.value.retry_after, len(platform.shown)) == ("never_sent", 1, 5)

    async def test_a_gateways_error_page_is_tried_again(self, bot, platform):
        await bot.send(Chat(id=GROUP), "Hi")
        platform.outage = True
        with pytest.raises(SendError) as refusal:
            await bot.send(Chat(id=GROUP), "Hi")
        assert refusal.value.fate == "never_sent"

    async def test_sends_at_once_share_one_token(self, bot, platform):
        await asyncio.gather(*(bot.send(Chat(id=f"oc_{number}"), "Hi") for number in range(20)))
        assert (len(platform.shown), platform.tokens_issued) == (20, 1)

    async def test_a_wrong_secret_is_not_lent_the_token_of_the_right_one(self, bot, platform):
        await bot.send(Chat(id=GROUP), "Hi")
        impostor = unstarted(FeishuChannel, platform, app_secret="wrong")
        with pytest.raises(SendError, match="app_secret") as refusal:
            await impostor.send_text(Chat(id=GROUP), "Hi", uuid4().hex)
        await impostor.close()
        assert (refusal.value.fate, len(platform.shown)) == ("refused", 1)

    @pytest.mark.parametrize(("content", "scope"), [(b"", None), (b"a,b", "im:resource")])
    async def test_a_file_that_cannot_be_uploaded_is_left_for_text(self, bot, platform, content, scope):
        platform.scopes.discard(scope)
        with pytest.raises(SendError) as refusal:
            await bot.channel.send_file(Chat(id=GROUP), File(name="a.csv", media_type="text/csv", content=content), "1")
        assert refusal.value.fate == "bad_content"

    async def test_check_names_each_missing_scope_and_an_api_that_is_down(self, platform):
        platform.scopes -= {"im:resource", "im:message.p2p_msg:readonly"}
        assert await problems(unstarted(FeishuChannel, platform)) == [
            "the app needs the scope im:message.p2p_msg:readonly to hear direct messages",
            "the app needs the scope im:resource to send files",
        ]
        platform.outage = True
        assert await problems(unstarted(FeishuChannel, platform)) == ["Feishu cannot be reached: HTTP 502"]


class TestSocket(OnBothTransports, ChannelContract):
    transport, lacks = "socket", frozenset({"webhook"})

    @pytest.fixture(autouse=True)
    def imported_sdk(self):
        """The socket waits for the import, which on a busy machine can outlast the wait for a connection."""
        importlib.import_module("lark_oapi")

    async def test_its_webhook_takes_nothing(self, bot, platform):
        body = platform.seal(json.dumps(platform.message(ALICE, "text", {"text": "hello"})).encode())
        assert (await platform.post(body, headers=platform.sign(body)))[0] == 404

    async def test_a_click_in_a_card_frame_is_handled_and_acknowledged(self, bot, platform):
        _, shown = await bot.send_card(Chat(id=GROUP), CARD)
        delivery = await platform.click(ALICE, shown, "Confirm", frame_type="card")
        await eventually(lambda: delivery.acknowledged)
        assert [click.value for click in bot.host.clicks] == ["yes"]

    async def test_the_sdks_own_client_drops_a_click_in_a_card_frame(self, platform):
        """Which is one reason why the channel reads the connection itself."""
        script = (
            "import sys, lark_oapi as lark;"
            "events = lark.EventDispatcherHandler.builder('', '').register_p2_card_action_trigger(lambda _: None);"
            "lark.ws.Client(*sys.argv[1:3], event_handler=events.build(), domain=sys.argv[3]).start()"
        )
        arguments = ("-c", script, platform.app_id, platform.app_secret, platform.url)
        client = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=subprocess.DEVNULL)
        try:
            await eventually(platform.connected, timeout=90)
            card = Shown(kind="card", chat=GROUP, id="om_1", buttons={"Confirm": '{"value": "yes"}'})
            in_card_frame = await platform.click(ALICE, card, "Confirm", frame_type="card")
            in_event_frame = await platform.click(ALICE, card, "Confirm")
            await eventually(lambda: in_event_frame.acknowledged)
            assert not in_card_frame.acknowledged
        finally:
            client.kill()
            await client.wait()

    async def test_a_click_does_not_wait_behind_messages_which_keep_their_order(self, bot, platform):
        _, shown = await bot.send_card(Chat(id=GROUP), CARD)
        async with bot.host.writing:
            for number in range(10):
                await platform.say(ALICE, str(number), group=number % 2 == 0)
            click = await platform.click(ALICE, shown, "Confirm")
            await eventually(lambda: click.acknowledged)
        await eventually(lambda: len(bot.host.messages) == 10)
        assert [message.text for message in bot.host.messages] == list("0123456789")

    async def test_one_persons_message_does_not_wait_behind_anothers(self, bot, platform):
        async with bot.host.writing:
            for name in ("alice", "bob"):
                await platform.say(platform.account(name), "hello")
            await eventually(lambda: len(bot.host.offered) == 2)

    async def test_a_refused_handshake_is_reported_with_its_cause(self, platform):
        headers = {"handshake-status": "514", "handshake-autherrcode": "1000040350"}
        platform.overrides["ws"] = [web.Response(status=403, headers=headers)]
        async with running(FeishuChannel, platform) as bot:
            assert "514 1000040350" in bot.host.problems[0]

    async def test_an_event_in_parts_is_joined(self, bot, platform):
        [message] = await hear(bot, platform.message(ALICE, "text", {"text": "订单" * 500}), parts=3)
        assert message.text == "订单" * 500

    async def test_frames_that_cannot_be_read_leave_the_connection_up(self, bot, platform):
        numbers = [{"sum": "many"}, {"sum": 2, "seq": 5}, {"sum": 10**9, "seq": 0}]
        frames = [encode_frame(1, {"type": "event"} | headers, b"{}") for headers in numbers]
        for frame in (
            *frames,
            encode_frame(0, {"type": "pong"}, b"[]"),
            encode_frame(7, {}, b""),
            b"\xff\xff",
            b"",
            "hi",
        ):
            await platform.push(frame)
        await bot.hear("still there?")
        assert platform.connections == 1

    async def test_a_server_that_stops_answering_pings_is_left(self, platform):
        platform.ping_interval, platform.answers_pings = 0.05, False
        async with running(FeishuChannel, platform):
            await eventually(lambda: platform.connections > 1)

    async def test_it_starts_while_feishu_is_down_and_connects_when_it_returns(self, platform):
        platform.outage, channel = True, unstarted(FeishuChannel, platform)
        run = asyncio.create_task(channel.run())
        await eventually(lambda: channel.host.problems)
        platform.outage = False
        await eventually(lambda: channel.host.problems[-1] is None)
        await stop(run)
        await channel.close()
        assert channel.host.problems[0] == "the connection failed: HTTP 502"

    async def test_two_apps_start_stop_and_hold_tokens_independently(self, bot, platform):
        async with FakeFeishu("socket", app_id="cli_other") as other, running(FeishuChannel, other) as second:
            for each in (bot, second):
                await each.send((await each.hear("hello")).chat, "Hi")
            other.expire_tokens()
            await second.send(Chat(id=GROUP), "Again")
        await bot.send((await bot.hear("still there?")).chat, "Yes")
        assert (platform.tokens_issued, other.tokens_issued, platform.connections) == (1, 2, 1)
        assert [len(each.host.messages) for each in (bot, second)] == [2, 1]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"encrypt_key": "k"}, "a webhook needs verification_token"),
        ({"encrypt_key": " ", "verification_token": "t"}, "it is empty"),
        ({"transport": "socket", "api_url": "http://proxy.example.com"}, "write https://"),
        ({"transport": "socket", "api_url": "https://open.feishu.cn/open-apis"}, "no path"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, complaint):
    with pytest.raises(ValidationError, match=complaint):
        FeishuSettings(app_id="cli_1", app_secret="s", **keys)


def test_an_account_must_be_an_open_id():
    with pytest.raises(ValueError, match="ou_"):
        FeishuChannel.normalize_account("on_94a1ee55")


def test_a_channel_is_built_without_importing_the_sdk():
    script = (
        "import sys; from reachbot_channels.feishu import FeishuChannel as C;"
        "C(C.settings_model(transport='socket', app_id='a', app_secret='s'), None).render('hi');"
        "print('lark_oapi' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
