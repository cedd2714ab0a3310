"""What is particular to Slack, beyond the channel contract."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from ruamel.yaml import YAML

from reachbot import Button, Card, Chat, ClickResult, File, SendError
from reachbot.testing import MemoryHost, eventually, running
from reachbot_channels.slack import SlackChannel, directory, markup
from reachbot_channels.slack.channel import OPTIONAL_SCOPES, SCOPES
from reachbot_channels.slack.settings import SlackSettings
from tests.fakes.slack import BOT, GROUP, FakeSlack
from tests.fakes.slack_messages import read_message

ALICE, BOB = "U0ALICE", "U0BOB"
SEND_ID = "0" * 32
CARD = Card(id="c1", title="Cancel SO-1?", text="For good.", buttons=(Button(label="Confirm", value="yes:c1"),))
REPORT = File(name="sales.xlsx", media_type="application/octet-stream", content=b"PK\x03\x04")


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
async def bot(slack):
    async with running(SlackChannel, slack) as bot:
        yield bot


async def heard(bot, event, **envelope):
    assert await bot.platform.send_raw(bot.platform.envelope(event, **envelope)) == 200
    return bot.host.messages.pop() if bot.host.messages else None


def in_channel(slack, text=f"<@{BOT}> hello", **fields):
    return slack.message(ALICE, text, channel=GROUP, channel_type="channel", **fields)


# Faults that other bots shipped


@pytest.mark.parametrize("order", [1, -1])
async def test_a_mention_that_arrives_as_two_events_on_two_replicas_is_one_message(slack, order):
    host, event = MemoryHost(), in_channel(slack)
    async with running(SlackChannel, slack, host):
        first_url = host.webhook_url
        async with running(SlackChannel, slack, host):
            await slack.connect(first_url, host.webhook_url)
            for twin in [event, slack.as_mention(event)][::order]:
                assert await slack.send_raw(slack.envelope(twin)) == 200
    assert host.offered == host.messages * 2


async def test_the_change_that_a_reply_makes_to_its_parent_starts_nothing(bot, slack):
    parent = in_channel(slack)
    await bot.send((await heard(bot, parent)).chat, "Shipped")
    changed = in_channel(slack, subtype="message_changed", message=parent | {"reply_count": 1})
    assert await heard(bot, changed) is None


async def test_another_person_who_clicks_is_told_privately_in_the_thread_and_the_card_stays(bot, slack):
    chat = (await heard(bot, in_channel(slack))).chat
    _, card = await bot.send_card(chat, CARD)
    bot.host.verdict = ClickResult(status="wrong_person", notice="Only <@U0ALICE> can answer")
    assert (await slack.click(BOB, card, "Confirm")).acknowledged
    [notice] = await eventually(lambda: slack.seen_in(GROUP, "notice"))
    assert (notice.only_for, notice.thread, notice.effects) == (BOB, chat.thread, [])
    assert (notice.text, card.redraws) == ("Only <@U0ALICE> can answer", 0)


async def test_a_card_of_3000_characters_that_all_need_escaping_is_sent_and_redrawn(bot, slack):
    card = replace(CARD, text="<>&" * 1000)
    reference, shown = await bot.send_card(Chat(id=GROUP), card)
    await slack.click(ALICE, shown, "Confirm")
    await bot.channel.redraw(Chat(id=GROUP), reference, replace(card, note="Cancelled", buttons=()))
    assert "".join(part.text for part in slack.shown).replace("\n", "") == card.title + card.text + "Cancelled"
    assert not shown.buttons


async def test_a_result_that_holds_a_ping_is_shown_literally(bot):
    [shown] = await bot.send(Chat(id=GROUP), "Note: <!everyone> and @here")
    assert (shown.text, shown.effects) == ("Note: <!everyone> and @here", [])


# Who and where


async def test_a_reply_in_a_thread_is_answered_in_that_thread(bot, slack):
    message = await heard(bot, in_channel(slack, thread_ts="1700000000.000100"))
    assert message.chat.thread == (await bot.send(message.chat, "Shipped"))[0].thread == "1700000000.000100"


async def test_a_thread_in_a_dm_is_answered_there_and_is_the_same_conversation(bot, slack):
    message = await heard(bot, slack.message(ALICE, "and this one?", thread_ts="1700000000.000100"))
    assert message.chat.thread is None
    assert (await bot.send(message.chat, "Shipped"))[0].thread == "1700000000.000100"


async def test_a_dm_of_several_people_is_a_group(bot, slack):
    assert await heard(bot, slack.message(ALICE, "hello", channel="C0MANY", channel_type="mpim")) is None
    assert (await heard(bot, slack.message(ALICE, f"<@{BOT}> hi", channel="C0MANY", channel_type="mpim"))).chat.group


@pytest.mark.parametrize(
    ("sender", "envelope", "member", "shared"),
    [
        ({}, {}, True, False),
        ({"team": None}, {"authorizations": None, "team_id": None, "is_ext_shared_channel": None}, True, False),
        ({}, {"is_ext_shared_channel": True, "team_id": "T0OTHER"}, True, True),
        ({}, {"is_ext_shared_channel": True, "team_id": "T0OTHER", "authorizations": None}, True, True),
        ({"team": None}, {"is_ext_shared_channel": True}, False, True),
        ({"user_team": "T0OTHER"}, {"is_ext_shared_channel": True}, False, True),
        ({"team": "T0OTHER"}, {"is_ext_shared_channel": None}, False, True),
    ],
)
async def test_only_people_of_the_workspace_are_members(bot, slack, sender, envelope, member, shared):
    message = await heard(bot, in_channel(slack, **sender), **envelope)
    assert (message.member, message.chat.shared) == (member, shared)


async def test_a_sister_workspace_of_one_grid_is_the_same_company():
    async with FakeSlack(enterprise="E0ACME") as slack, running(SlackChannel, slack) as bot:
        assert (await heard(bot, in_channel(slack, user_team="T0SISTER"))).member
        assert (await heard(bot, in_channel(slack, user_team="E0ACME"), is_ext_shared_channel=True)).member
        assert not (await heard(bot, in_channel(slack, user_team="T0OTHER"), is_ext_shared_channel=True)).member


@pytest.mark.parametrize("authorizations", [None, [{"team_id": "T0OTHER", "user_id": BOT}]])
async def test_the_same_app_installed_in_another_workspace_is_not_heard(bot, slack, authorizations):
    event = slack.message(ALICE, "cancel SO-1", team="T0OTHER")
    assert await heard(bot, event, team_id="T0OTHER", authorizations=authorizations) is None


async def test_an_outsider_who_clicks_is_no_member(bot, slack):
    _, card = await bot.send_card(Chat(id=GROUP), CARD)
    await slack.click(BOB, card, "Confirm", outsider=True)
    assert [click.member for click in bot.host.clicks] == [False]


async def test_a_click_needs_only_its_person_and_its_value(bot, slack):
    bot.host.verdict = ClickResult(status="expired", notice="Too late")
    click = {"type": "block_actions", "team": None, "user": {"id": BOB}, "actions": [{"value": "yes:c1"}]}
    assert await slack.send_raw(json.dumps(click).encode(), click=True) == 200
    assert (await eventually(lambda: slack.seen_in(slack.direct_chat(BOB))))[0].text == "Too late"


async def test_a_clicker_who_has_not_joined_the_channel_is_told_in_a_dm(bot, slack):
    _, card = await bot.send_card(Chat(id=GROUP), CARD)
    slack.not_joined.add(BOB)
    bot.host.verdict = ClickResult(status="wrong_person", notice="Not yours")
    await slack.click(BOB, card, "Confirm")
    assert (await eventually(lambda: slack.seen_in(slack.direct_chat(BOB))))[0].text == "Not yours"


async def test_a_card_and_a_file_reach_a_person_who_never_wrote(bot, slack):
    chat = bot.channel.direct_chat(BOB)
    reference, card = await bot.send_card(chat, CARD)
    await bot.channel.redraw(chat, reference, replace(CARD, buttons=()))
    await bot.channel.send_file(chat, REPORT, SEND_ID)
    assert [shown.kind for shown in slack.seen_in(slack.direct_chat(BOB))] == ["card", "file"]
    assert card.redraws == 1


# The webhook and the socket


async def test_the_url_check_is_answered(slack, bot):
    body = b'{"type": "url_verification", "challenge": "3eZ\\"b"}'
    status, answer = await slack.post(body, headers=slack.sign(body))
    assert (status, json.loads(answer)) == (200, {"challenge": '3eZ"b'})


async def test_each_kind_of_bad_request_has_its_status(slack, bot):
    assert set((await slack.forge(ALICE, "hello")).values()) == {401}
    assert [await slack.send_raw(b"{bad", click=click) for click in (False, True)] == [400, 400]
    assert (await slack.post(b"", method="GET"))[0] == 405
    bot.host.down = True
    assert await slack.send_raw(slack.envelope(slack.message(ALICE, "hello"))) == 503


async def test_a_socket_channel_takes_no_webhook():
    async with FakeSlack("socket") as slack, running(SlackChannel, slack) as bot:
        body = slack.envelope(slack.message(ALICE, "hello"))
        assert (await slack.post(body, headers=slack.sign(body)))[0] == 404
        assert not bot.host.offered


async def test_a_guest_is_no_member_but_can_be_answered(bot, slack):
    slack.guests.add(slack.account("gus"))
    message = await bot.hear("hello", by="gus")
    _, card = await bot.send_card(message.chat, CARD)
    await slack.click(message.account, card, "Confirm")
    assert (message.member, message.chat.shared, bot.host.clicks[0].member) == (False, False, False)


async def test_without_the_scope_nobody_is_looked_up_and_check_says_so(slack):
    slack.scopes.remove("users:read")
    async with running(SlackChannel, slack) as bot:
        assert (await bot.hear("hello")).member and not slack.calls["users.info"]
        [problem] = await bot.channel.check()
    assert "users:read" in problem and "guests" in problem


@pytest.mark.parametrize(
    ("error", "member"),
    [("missing_scope", True), ("unknown_method", True), ("user_not_found", False), ("ratelimited", False)],
)
async def test_a_failed_lookup_loses_no_message(bot, slack, error, member):
    slack.answers["users.info"] = lambda: web.json_response({"ok": False, "error": error})
    assert (await bot.hear("hello")).member == member


async def test_slacks_last_word_on_a_person_stands_while_it_is_down(bot, slack, monkeypatch):
    monkeypatch.setattr(directory, "_PERSON_SECONDS", 0)
    assert (await bot.hear("hello")).member
    slack.answers["users.info"] = lambda: web.Response(status=503)
    assert (await bot.hear("hello")).member and slack.calls["users.info"] == 2


async def test_a_message_waits_for_the_first_answer_from_slack_and_a_click_does_not(slack):
    answered = asyncio.Event()

    async def slowly():
        await answered.wait()
        return web.json_response({"ok": True, "team_id": slack.team, "user_id": BOT})

    slack.answers["auth.test"] = slowly
    async with running(SlackChannel, slack) as bot:
        _, card = await bot.send_card(Chat(id=GROUP), CARD)
        saying = asyncio.create_task(slack.say(ALICE, "hello"))
        assert (await slack.click(ALICE, card, "Confirm")).acknowledged and bot.host.clicks
        answered.set()
        assert (await saying).acknowledged and bot.host.messages[0].member


async def test_a_restart_takes_messages_without_waiting_for_slack(slack):
    async with running(SlackChannel, slack, host := MemoryHost()):
        await eventually(lambda: host.problems == [None])
    slack.answers["auth.test"] = lambda: web.Response(status=503)
    async with running(SlackChannel, slack, host) as bot:
        assert (await bot.hear("hello")).member


async def test_another_try_of_a_long_card_does_not_repeat_its_beginning(bot, slack):
    card = replace(CARD, text="word " * 2000)
    slack.on_shown = lambda _: len(slack.shown) == 1 and slack.fail_next_send("never_sent")
    with pytest.raises(SendError):
        await bot.channel.send_card(Chat(id=GROUP), card, SEND_ID)
    await bot.channel.send_card(Chat(id=GROUP), card, SEND_ID)
    assert sum(shown.text.count("word") for shown in slack.shown) == 2000


async def test_a_turn_costs_one_call_to_slack(bot, slack):
    await bot.hear("hello")
    slack.calls.clear()
    await bot.send((await bot.hear("hello", group=True)).chat, "Hello")
    assert slack.calls == {"chat.postMessage": 1}


async def test_a_bot_that_starts_while_slack_is_down_loses_no_message(slack):
    slack.answers["auth.test"] = lambda: web.Response(status=503)
    async with running(SlackChannel, slack) as bot:
        delivery = await slack.say(ALICE, "hello")
        assert not delivery.acknowledged
        await eventually(lambda: any(bot.host.problems))
        slack.answers.clear()
        await slack.redeliver(delivery)
        assert delivery.acknowledged and len(bot.host.messages) == 1
        await eventually(lambda: bot.host.problems[-1] is None)


async def test_the_next_socket_opens_while_the_warned_one_still_delivers():
    async with FakeSlack("socket") as slack, running(SlackChannel, slack) as bot:
        await slack.push('{"type": "disconnect", "reason": "warning"}')
        await eventually(lambda: len(slack.sockets) == 2)
        deliveries = [await slack.say(ALICE, "on one socket"), await slack.say(ALICE, "on the other")]
        await eventually(lambda: all(delivery.acknowledged for delivery in deliveries))
        assert len(bot.host.messages) == 2


async def test_a_refused_socket_is_reported_without_its_ticket_and_tried_with_a_new_one():
    async with FakeSlack("socket") as slack, running(SlackChannel, slack) as bot:
        spent = {"ok": True, "url": f"{slack.url}/link?ticket=spent"}
        slack.answers["apps.connections.open"] = lambda: web.json_response(spent)
        await slack.disconnect()
        [problem, *_] = await eventually(lambda: [problem for problem in bot.host.problems if problem])
        assert "401" in problem and "spent" not in problem
        slack.answers.clear()
        assert (await bot.hear("back")).text == "back"


async def test_messages_on_a_socket_are_offered_in_order():
    async with FakeSlack("socket") as slack, running(SlackChannel, slack) as bot:
        async with bot.host.writing:
            for number in range(200):
                await slack.say(ALICE, str(number))
        await eventually(lambda: len(bot.host.messages) == 200)
        assert [message.text for message in bot.host.offered] == [str(number) for number in range(200)]


async def test_slack_variables_in_the_environment_change_nothing(slack, monkeypatch, tmp_path):
    for name in ("SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET", "SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET"):
        monkeypatch.setenv(name, "another-tenant")
    monkeypatch.setenv("HOME", str(tmp_path))
    async with running(SlackChannel, slack) as bot:
        assert (await bot.send((await bot.hear("hello")).chat, "Hello"))[0].text == "Hello"


# Failures


@pytest.mark.parametrize(
    ("status", "body", "fate"),
    [
        (200, '{"ok": false, "error": "service_unavailable"}', "never_sent"),
        (200, '{"ok": false, "error": "fatal_error"}', "doubtful"),
        (200, '{"ok": false, "error": "msg_too_long"}', "bad_content"),
        (200, '{"ok": false, "error": "token_revoked"}', "refused"),
        (429, "slow down", "never_sent"),
        (500, '{"ok": false, "error": "anything"}', "doubtful"),
        (502, "<html>", "doubtful"),
        (200, "<html>", "doubtful"),
        (200, "[1]", "doubtful"),
        (200, "", "doubtful"),
    ],
)
@pytest.mark.parametrize("content_type", ["application/json", "text/plain"])
async def test_each_failed_send_has_its_fate(bot, slack, status, body, fate, content_type):
    content_type = "application/json" if body.startswith("{") else content_type
    slack.answers["chat.postMessage"] = lambda: web.Response(status=status, text=body, content_type=content_type)
    with pytest.raises(SendError) as failure:
        await bot.send(Chat(id=GROUP), "Hello")
    assert (failure.value.fate, slack.calls["chat.postMessage"]) == (fate, 1)


async def test_a_revoked_token_shows_the_channel_as_down_until_slack_takes_it_again(bot, slack):
    await bot.hear("hello")
    slack.answers["chat.postMessage"] = lambda: web.json_response({"ok": False, "error": "token_revoked"})
    with pytest.raises(SendError):
        await bot.send(Chat(id=GROUP), "Hello")
    assert "token_revoked" in bot.host.problems[-1]
    del slack.answers["chat.postMessage"]
    await bot.send(Chat(id=GROUP), "Hello")
    assert bot.host.problems[-1] is None


@pytest.mark.parametrize(
    ("event", "down"),
    [
        ({"type": "app_uninstalled"}, True),
        ({"type": "tokens_revoked", "tokens": {"bot": [BOT]}}, True),
        ({"type": "tokens_revoked", "tokens": {"oauth": [ALICE], "bot": []}}, False),
    ],
)
async def test_losing_the_installation_shows_the_channel_as_down(bot, event, down):
    assert await heard(bot, bot.platform.message(ALICE, "hello"))
    assert await heard(bot, event) is None
    assert any(event["type"] in problem for problem in filter(None, bot.host.problems)) == down


async def test_a_throttled_send_says_how_long_to_wait(bot, slack):
    slack.fail_next_send("never_sent")
    with pytest.raises(SendError) as failure:
        await bot.send(Chat(id=GROUP), "Hello")
    assert failure.value.retry_after == 1


async def test_a_workspace_that_forbids_files_makes_them_bad_content(bot, slack):
    slack.fail_next_send("bad_content")
    with pytest.raises(SendError) as failure:
        await bot.channel.send_file(Chat(id=GROUP), REPORT, SEND_ID)
    assert failure.value.fate == "bad_content"


async def test_a_missing_scope_for_files_leaves_room_for_text(bot, slack):
    slack.answers["files.getUploadURLExternal"] = lambda: web.json_response({"ok": False, "error": "missing_scope"})
    with pytest.raises(SendError) as failure:
        await bot.channel.send_file(Chat(id=GROUP), REPORT, SEND_ID)
    assert failure.value.fate == "bad_content"


async def test_a_click_is_acknowledged_while_its_notice_is_still_on_the_way(bot, slack):
    _, card = await bot.send_card(Chat(id=GROUP), CARD)
    answer = asyncio.Future()

    async def slowly():
        return await answer

    slack.answers["chat.postEphemeral"] = slowly
    bot.host.verdict = ClickResult(status="decided", notice="Already done")
    assert (await slack.click(BOB, card, "Confirm")).acknowledged
    answer.set_result(web.json_response({"ok": True}))


async def test_check_names_each_missing_scope_and_a_bad_app_token():
    async with FakeSlack("socket") as slack, running(SlackChannel, slack) as bot:
        slack.scopes -= {"files:write", "im:history"}
        slack.app_token = "xapp-replaced"
        files, history, token = await bot.channel.check()
    assert "files:write" in files and "im:history" in history and "app_token" in token


# Settings and markup


@pytest.mark.parametrize("ending", ["", "/", "/api", "/api/"])
async def test_the_api_url_may_end_in_its_path(slack, ending):
    pasted = SlackSettings(bot_token=f" {slack.bot_token}\n", signing_secret=123, api_url=slack.url + ending)
    channel = SlackChannel(pasted, MemoryHost())
    assert await channel.check() == []
    await channel.close()


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"bot_token": "xoxb-hush"}, "add signing_secret"),
        ({"bot_token": "xoxb-hush", "signing_secret": " "}, "empty"),
        ({"bot_token": "xoxb-hush", "transport": "socket"}, "needs app_token"),
        ({"bot_token": "xapp-hush", "signing_secret": "hush"}, "app-level"),
        ({"bot_token": "xoxb-hush\nmore", "signing_secret": "hush"}, "no spaces"),
        ({"bot_token": "xoxb-hush", "signing_secret": "hush", "api_url": "slack.com"}, "a scheme and a host"),
    ],
)
def test_bad_settings_name_the_fix_and_quote_no_secret(keys, complaint):
    with pytest.raises(ValidationError, match=complaint) as error:
        SlackSettings(**keys)
    assert "hush" not in str(error.value)


def test_an_account_is_a_member_id_however_it_was_pasted():
    assert {SlackChannel.normalize_account(a) for a in ("U012AB3CD", " u012ab3cd", "<@U012AB3CD>")} == {"U012AB3CD"}
    for mistake in ("@alice", "wendy", "C024BE91L", "una@example.com"):
        with pytest.raises(ValueError, match="member ID"):
            SlackChannel.normalize_account(mistake)


@pytest.mark.parametrize(
    ("mrkdwn", "text"),
    [
        ("cancel *SO-1* and _SO-2_, not ~SO-3~", "cancel SO-1 and SO-2, not SO-3"),
        ("*order_id* 7", "order_id 7"),
        ("order_id_2 is 2 * 3 * 4 `*x*`", "order_id_2 is 2 * 3 * 4 `*x*`"),
        ("to <mailto:a_b@example.com|a_b@example.com>", "to a_b@example.com"),
        ("<http://example.com|example.com> <https://e.com/?a=1&amp;b>", "example.com https://e.com/?a=1&b"),
        ("<https://example.com/SO-9?x|the order>", "the order (https://example.com/SO-9?x)"),
        ("<https://example.com/_draft_/a>", "https://example.com/_draft_/a"),
        ("SO-<tel:2025-00001|2025-00001>", "SO-2025-00001"),
        ("<@U0BOB> in <#C0SALES|sales> <!here>", "@U0BOB in #sales @here"),
        ("&lt;@U0BOB&gt; &amp;lt;", "<@U0BOB> &lt;"),
    ],
)
def test_a_message_is_read_as_it_was_typed(mrkdwn, text):
    assert markup.read(mrkdwn) == text


def test_markdown_becomes_mrkdwn():
    assert markup.to_mrkdwn("**Late:** *SO-1* ~~paid~~ `a<b`") == ["*Late:* _SO-1_ ~paid~ `a&lt;b`"]
    assert markup.to_mrkdwn("**注意：**订单") == ["*注意：*\u200b订单"]


def test_marks_in_a_value_are_shown_and_style_nothing():
    [piece] = markup.to_mrkdwn(r"\> \*a\* \_b\_ \~c\~ order_id")
    assert read_message({"text": piece})["text"] == "> *a* _b_ ~c~ order_id"


WORDS = st.builds(lambda text, times: text * times, st.text("<>&a 😀单\n", max_size=6), st.sampled_from([1, 30, 900]))


@settings(max_examples=40)
@given(title=WORDS, text=WORDS, fact=WORDS, note=WORDS, label=WORDS)
def test_slack_takes_any_card(title, text, fact, note, label):
    buttons = (Button(label="x" + label, value="v" * 64),) * 6
    card = Card(id="c", title=title, text=text, facts=(("fact", fact),), note=note, buttons=buttons)
    seen = [read_message(message, can_stop_previews=False) for message in markup.card_messages(card)]
    whole = "".join("".join(part["text"] for part in seen).split())
    assert whole.startswith("".join(f"{title}{text}fact:{fact}".split()))
    assert [bool(part["buttons"]) for part in seen] == [False] * (len(seen) - 1) + [True]


def test_the_manifest_asks_for_what_the_channel_uses():
    manifest = YAML(typ="safe").load(Path(__file__).parents[2] / "deploy/slack-manifest.yaml")
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == {*SCOPES, *OPTIONAL_SCOPES}
    events = manifest["settings"]["event_subscriptions"]["bot_events"]
    assert events == ["app_mention", "message.im", "app_uninstalled", "tokens_revoked"]
    assert manifest["settings"]["interactivity"]["is_enabled"]
