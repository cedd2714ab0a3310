"""Teams: the channel contract, and what is particular to it."""

import json
import runpy
import struct
import zipfile
from dataclasses import replace
from uuid import uuid4

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import ValidationError

from reachbot import Button, Card, Chat, ClickResult, File, Form, FormField
from reachbot.testing import AttachmentContract, ChannelContract, FormContract, MemoryHost, eventually, running
from reachbot_channels.teams import TeamsChannel, directory
from reachbot_channels.teams.settings import TeamsSettings
from tests.channels.helpers import failure, problems, unstarted
from tests.fakes.teams import APP, BOT, CHANNEL, GROUP_CHAT, OTHER_TENANT, TENANT, FakeTeams

CARD = Card(id="c-1", title="Cancel SO-1", text="For good.", buttons=(Button(label="Confirm", value="yes"),))
REPORT = File(name="sales.csv", media_type="text/csv", content=b"region,total\n")


class TestContract(AttachmentContract, FormContract, ChannelContract):
    channel_class = TeamsChannel
    lacks = frozenset({"connection", "redelivery", "group_files"})

    @pytest.fixture
    async def platform(self):
        async with FakeTeams(throttles=False) as teams:  # The outbox is what waits out a rate limit.
            yield teams


@pytest.fixture
async def teams():
    async with FakeTeams() as teams:
        yield teams


@pytest.fixture
async def bot(teams):
    async with running(TeamsChannel, teams) as bot:
        yield bot


@pytest.fixture
def alice(teams):
    return teams.account("alice")


async def heard(bot, activity):
    assert (await bot.platform.deliver(activity)).acknowledged
    return bot.host.messages.pop()


# Tokens


async def test_what_is_signed_but_not_for_this_tenant_or_channel_is_forbidden_and_the_rest_unauthorized(
    bot, teams, alice
):
    statuses = await teams.forge(alice, "cancel SO-1")
    forbidden = {"a key that is not endorsed for Teams", "another channel", "another tenant", "no tenant"}
    assert statuses == {name: 403 if name in forbidden else 401 for name in statuses}
    assert (bot.host.state, set(teams.calls)) == ({}, {"metadata", "keys"})


async def test_each_spelling_of_the_audience_and_the_service_url_passes(bot, teams, alice):
    for claims in ({"aud": f"api://{APP}"}, {"aud": f"api://botid-{APP}"}, {"serviceurl": teams.service_url[:-1]}):
        body = json.dumps(teams.activity(alice, text="hi")).encode()
        assert await teams.send_raw(body, token=teams.token(**claims)) == 200
    assert len(bot.host.messages) == 3


async def test_a_new_key_is_fetched_but_not_at_every_request_and_a_withdrawn_one_lasts_a_day(bot, teams, alice):
    async def status(kid, seconds):
        bot.channel._verifier.clock = lambda: start + seconds
        return await teams.send_raw(json.dumps(teams.activity(alice, text="hi")).encode(), token=teams.token(kid=kid))

    await bot.hear("hello")
    start, teams.keys["next"] = bot.channel._verifier.clock(), ["msteams"]
    assert [await status("next", seconds) for seconds in (1, 2, 301)] == [401, 401, 200] and teams.calls["keys"] == 2
    del teams.keys["teams"]
    teams.overrides["keys"] = [web.Response(status=500)]
    assert [await status("teams", seconds) for seconds in (1000, 90_000, 90_010)] == [200, 200, 401]


async def test_without_keys_nothing_is_taken_and_admins_are_told(teams, alice):
    teams.overrides["metadata"] = [web.Response(text="<html>A proxy's page</html>")]
    async with running(TeamsChannel, teams) as bot:
        assert await teams.send_raw(json.dumps(teams.activity(alice, text="hi")).encode()) == 503
        assert "metadata_url" in bot.host.problems[-1] and not bot.host.offered


@pytest.mark.parametrize(("key", "value"), [("app_secret", "wrong-secret"), ("app_id", TENANT), ("tenant_id", APP)])
async def test_check_names_the_key_that_is_wrong(teams, key, value):
    [problem] = await problems(unstarted(TeamsChannel, teams, **{key: value}))
    assert f"`{key}`" in problem and problem.count("`") == 2


def test_settings():
    keys = {"app_id": APP.upper(), "app_secret": "s", "tenant_id": TENANT}
    regional = "https://smba.trafficmanager.net/emea/1/"
    assert (TeamsSettings(**keys).app_id, TeamsSettings(**keys).service_url(regional)) == (APP, regional[:-1])
    assert TeamsSettings(**keys, api_url="http://relay:81").service_url(regional) == "http://relay:81/emea/1"
    with pytest.raises(ValidationError, match="overview in Entra"):
        TeamsSettings(**keys | {"tenant_id": "acme.onmicrosoft.com"})


# People


async def test_an_account_is_an_entra_object_id_in_any_case(bot, teams, alice):
    activity = teams.activity(alice, text="hi")
    activity["from"]["aadObjectId"] = alice.upper()
    assert (await heard(bot, activity)).account == alice == TeamsChannel.normalize_account(f" {alice.upper()} ")
    for other in ("alice@example.com", teams.user_id(alice)):
        with pytest.raises(ValueError, match="Object ID"):
            TeamsChannel.normalize_account(other)


async def test_guests_outsiders_and_the_unsigned_are_no_members(bot, teams, alice):
    teams.guests.add(teams.account("gus"))
    guest, outsider = await bot.hear("hi", by="gus"), await bot.hear("hi", by="mallory", outsider=True)
    visitor = teams.activity(alice, text="hi")
    del visitor["from"]["aadObjectId"]
    federated = teams.activity(teams.account("fay"), text="hi")
    federated["from"]["tenantId"] = OTHER_TENANT
    messages = (guest, outsider, await heard(bot, visitor), await heard(bot, federated))
    assert not any(message.member for message in messages)
    assert [(m.chat.shared, m.anonymous) for m in messages] == [
        (False, False),
        (True, False),
        (True, True),
        (True, False),
    ]


async def test_while_the_roster_is_down_only_those_who_were_members_are(bot, teams, monkeypatch):
    await bot.hear("hi")
    await bot.hear("hi")
    assert teams.calls["member"] == 1
    monkeypatch.setattr(directory, "_FRESH", -1)
    teams.overrides["member"] = [web.Response(status=500), web.Response(status=500)]
    assert [(await bot.hear("hi", by=name)).member for name in ("alice", "bob")] == [True, False]


async def test_a_shared_channel_is_shared_and_a_reply_stays_in_its_thread(bot, teams, alice):
    activity = teams.activity(
        alice, CHANNEL, "17", text="<at>Reach</at> hi", entities=[teams.mention(BOT["id"], "Reach")]
    )
    activity["channelData"]["channel"]["type"] = "shared"
    chat = (await heard(bot, activity)).chat
    [reply] = await bot.send(chat, "Hello")
    assert (chat.id, chat.thread, chat.shared, reply.chat, reply.thread) == (CHANNEL, "17", True, CHANNEL, "17")


async def test_two_chats_can_share_a_message_id(bot, teams, alice):
    await teams.deliver(teams.activity(alice, text="one", id="1"))
    await teams.deliver(teams.activity(teams.account("bob"), text="two", id="1"))
    assert [message.text for message in bot.host.messages] == ["one", "two"]


async def test_another_replica_writes_first_to_someone_who_has_the_app_only_through_a_team(bot, teams, alice):
    teams.without_app.add(alice)
    async with running(TeamsChannel, teams, MemoryHost(state=bot.host.state)) as other:
        assert (await failure(other.send(Chat(id=alice), "Hi"))).fate == "refused"
        await other.hear("hello", group=True)
    for _ in range(2):
        assert [shown.chat for shown in await bot.send(Chat(id=alice.upper()), "Hi")] == [teams.direct_chat(alice)]
    assert teams.calls["create"] == 2


# What a message holds


async def test_mentions_become_names_with_object_ids(bot, teams, alice):
    carol, namesake = teams.account("carol"), teams.account("another carol")
    entities = [(BOT["id"], "Reach"), *((teams.user_id(carol), name) for name in ("Carol", "Jones"))]
    entities += [(teams.user_id(namesake), "Carol"), (CHANNEL, "Sales"), ("29:left", "Dan")]
    text = "<at>Reach</at>, send it to <at>Carol</at> <at>Jones</at>, <at>Carol</at>, <at>Sales</at> and <at>Dan</at>"
    message = await heard(
        bot, teams.activity(alice, GROUP_CHAT, text=text, entities=[teams.mention(*e) for e in entities])
    )
    assert message.text == "send it to @Carol Jones, @Carol, #Sales and @Dan"
    assert message.mentions == {"@Carol Jones": carol, "@Carol": namesake, "#Sales": CHANNEL}


def copy(html):
    return {"attachments": [{"contentType": "text/html", "content": html}]}


REPLY = '<blockquote itemtype="http://schema.skype.com/Reply"><strong itemprop="mri">Bob</strong><p>{}</p></blockquote>'
FORWARD = '<blockquote itemtype="http://schema.skype.com/Forward"><p>cancel SO-1</p><blockquote>now</blockquote>ok?'
PREVIEW = {"entities": [{"type": "quotedReply", "quotedReply": {"messageId": "1", "preview": "cancel SO-1"}}]}
FORWARDED_CARD = {"contentType": "application/vnd.microsoft.card.adaptive", "content": {"body": [{"text": "SO-1"}]}}
EMOJI = {"contentType": "image/png", "contentUrl": "https://statics.teams.cdn.office.net/smile.png"}


@pytest.mark.parametrize(
    ("text", "fields", "own", "quote"),
    [
        ('<quoted messageId="1"/> why?', PREVIEW, "why?", "cancel SO-1"),
        ('<quoted messageId="1"/> why?', {}, "why?", "…"),
        ("Bob\r\ncancel SO-1\r\nwhy?", copy(REPLY.format("cancel SO-1") + "<p>why?</p>"), "why?", "cancel SO-1"),
        ("why?", copy(REPLY.format("") + '<p>why? <emoji alt="🙂"></emoji></p>'), "why? 🙂", "…"),
        ("cancel SO-1\r\nnow\r\nok?", copy(FORWARD + "</blockquote>"), "", "cancel SO-1\nnow\nok?"),
        ("this one", {"attachments": [FORWARDED_CARD, EMOJI]}, "this one", "SO-1"),
        ("hi", copy("<![broken[ <a <a " + REPLY.format("SO-1")), "<![broken[ <a <a", "SO-1"),
        ("R&amp;D&nbsp;&lt;3", copy("<p>R&amp;D&nbsp;&lt;3</p>"), "R&D <3", ""),
    ],
)
async def test_other_peoples_words_are_kept_apart(bot, teams, alice, text, fields, own, quote):
    message = await heard(bot, teams.activity(alice, text=text, **fields))
    assert (message.text, message.quote, message.attachments) == (own, quote, ())


# Cards


async def test_a_click_changes_the_clickers_card_and_a_redraw_everyones(bot, teams, alice):
    chat, done = (await bot.hear("cancel", group=True)).chat, replace(CARD, buttons=(), note="Done")
    reference, shown = await bot.send_card(chat, CARD)
    bot.host.verdict = ClickResult(status="accepted", notice="Confirmed", card=done)
    await teams.click(alice, shown, "Confirm")
    assert "Done" in teams.own_views[alice, shown.id].text and shown.buttons
    await bot.channel.redraw(chat, reference, done)
    assert "Done" in shown.text and not shown.buttons


async def test_a_refresh_is_no_click_and_a_button_works_beside_an_empty_form(bot, teams, alice):
    form = Form(
        title="", fields=(FormField(name="a", label="A", required=True),), submit=Button(label="Go", value="go")
    )
    _, shown = await bot.send_card((await bot.hear("refund")).chat, replace(CARD, form=form))
    await teams.click(alice, shown, "Confirm", trigger="automatic")
    assert not bot.host.clicks
    await teams.click(alice, shown, "Confirm")
    assert [(click.value, click.fields) for click in bot.host.clicks] == [("yes", None)]


async def test_a_card_of_many_lines_is_sent_ahead_and_none_is_taken_for_a_function(bot, teams):
    lines = [f"SO-{number} {{{{DATE(2025-03-01T00:00:00Z)}}}}" for number in range(500)]
    chat = (await bot.hear("cancel")).chat
    for count in (500, 2):
        before = len(teams.shown)
        _, card = await bot.send_card(chat, replace(CARD, text="\n".join(lines[:count])))
        seen = [line for shown in teams.shown[before:] for line in shown.text.splitlines()]
        assert [line for line in seen if line.startswith("SO-")] == lines[:count] and card.buttons and not card.effects


# Sending


async def test_a_burst_is_throttled_and_each_refusal_has_its_fate(bot, teams):
    chat, teams.clock = (await bot.hear("hello")).chat, lambda: 0
    for _ in range(7):
        await bot.send(chat, "Hi")
    error = await failure(bot.send(chat, "Hi"))
    assert (error.fate, error.retry_after) == ("never_sent", 1)
    for status, fate in {412: "never_sent", 503: "never_sent", 504: "doubtful", 413: "bad_content"}.items():
        teams.overrides["send"] = [web.Response(status=status)]
        assert (await failure(bot.send(chat, "Hi"))).fate == fate
    blocked = {"errorCode": 209, "message": json.dumps({"subCode": "MessageWritesBlocked"})}
    teams.overrides["send"] = [web.json_response(blocked, status=403)]
    error = await failure(bot.send(chat, "Hi"))
    assert (error.fate, str(error)) == ("refused", "HTTP 403 MessageWritesBlocked")


async def offered(bot):
    bot.platform.accepts_files = False
    await bot.channel.send_file((await bot.hear("report")).chat, REPORT, uuid4().hex)
    return bot.platform.offers[-1]


async def test_a_file_waits_for_consent_outlives_a_failed_upload_and_goes_through_any_replica(bot, teams):
    offer = await offered(bot)
    teams.overrides["upload"] = [web.Response(status=500)]
    async with running(TeamsChannel, teams, MemoryHost(state=bot.host.state)):
        assert (await teams.answer_offer(offer), teams.shown) == (502, [])
        assert await teams.answer_offer(offer) == 200
    assert ([shown.file.content for shown in teams.shown], teams.offers) == ([REPORT.content], [])


async def test_a_declined_file_is_forgotten(bot, teams):
    await teams.answer_offer(offer := await offered(bot), "decline")
    assert not (teams.offers or teams.shown)
    await teams.answer_offer(offer, locale="zh-CN")
    assert "重新" in teams.shown[0].text and not teams.calls["upload"]


async def test_a_file_goes_only_to_its_own_chat_and_only_to_onedrive(bot, teams):
    offer, strays = await offered(bot), []

    async def elsewhere(request):
        strays.append(request.path)
        return web.Response()

    assert await teams.answer_offer(offer, chat=teams.direct_chat(teams.account("bob"))) == 400
    async with RawTestServer(elsewhere) as other:
        assert await teams.answer_offer(offer, upload_url=str(other.make_url("/file"))) == 502
    assert not (strays or teams.calls["upload"] or teams.shown)


async def test_a_file_for_a_group_goes_to_whoever_asked_and_otherwise_gives_way_to_text(bot, teams, alice):
    chat = (await bot.hear("report", group=True)).chat
    await bot.channel.send_file(chat, REPORT, uuid4().hex)
    await eventually(lambda: teams.seen_in(teams.direct_chat(alice), "file"))
    assert [shown.text for shown in teams.seen_in(CHANNEL)] == ["📎 sales.csv → Alice"]
    assert (await failure(bot.channel.send_file(Chat(id=CHANNEL), REPORT, uuid4().hex))).fate == "bad_content"


# The app package


def test_the_app_package_holds_what_teams_requires(tmp_path, pytestconfig):
    script = runpy.run_path(str(pytestconfig.rootpath / "deploy/teams/package.py"))
    script["main"]([APP.upper(), "https://reach.example.com/", "--output", str(tmp_path / "app.zip")])
    with zipfile.ZipFile(tmp_path / "app.zip") as package:
        files = {name: package.read(name) for name in package.namelist()}
    manifest = json.loads(files.pop("manifest.json"))
    sizes = {kind: struct.unpack(">II", files.pop(name)[16:24]) for kind, name in manifest["icons"].items()}
    assert (sizes, files) == ({"color": (192, 192), "outline": (32, 32)}, {})
    [app] = manifest["bots"]
    assert (manifest["id"], app["botId"], app["supportsFiles"]) == (APP, APP, True)
    assert (app["scopes"], manifest["supportsChannelFeatures"]) == (["personal", "team", "groupChat"], "tier1")
    assert len(manifest["name"]["short"]) <= 30 and len(manifest["description"]["short"]) <= 80
    assert manifest["developer"]["websiteUrl"] == "https://reach.example.com" and "${" not in json.dumps(manifest)
