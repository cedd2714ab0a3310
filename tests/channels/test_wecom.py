from dataclasses import replace
from uuid import uuid4

import pytest
from pydantic import ValidationError

from reachbot import Button, Card, Chat, ClickResult, File, SendError
from reachbot.testing import AttachmentContract, ChannelContract, MemoryHost, running
from reachbot_channels.wecom import WeComChannel
from reachbot_channels.wecom.app_api import AppApi
from tests.channels.helpers import failure, problems, unstarted
from tests.fakes.wecom import FakeWeCom

CARD = Card(id="c-1", title="Cancel SO-1", text="It cannot be undone", buttons=(Button(label="Confirm", value="yes"),))
ALICE = Chat(id="alice")


class TestApp(AttachmentContract, ChannelContract):
    channel_class, lacks = WeComChannel, frozenset({"connection", "groups", "progress"})

    @pytest.fixture
    async def platform(self):
        async with FakeWeCom() as fake:
            yield fake

    async def test_the_url_check_is_answered_with_the_bare_message(self, bot, platform):
        echo = platform.seal(b"1616140317555161061")
        query = platform.sign(echo) | {"echostr": echo}
        assert await platform.post(b"", method="GET", params=query) == (200, b"1616140317555161061")
        assert (await platform.post(b"", method="GET", params=query | {"nonce": "0"}))[0] == 401

    @pytest.mark.parametrize("fields", [{"AgentID": 7}, {"CreateTime": 1409659813}])
    async def test_another_apps_message_and_an_old_one_are_not_run(self, bot, platform, fields):
        assert await platform.send_raw(platform.xml("alice", MsgType="text", Content="hi", MsgId=1, **fields)) == 200
        assert bot.host.offered == []

    async def test_a_pasted_control_character_and_an_empty_field_lose_no_message(self, bot, platform):
        await platform.send_raw(platform.xml("alice", MsgType="text", Content="SO-1\x0b\x1b", MsgId=1, AgentID=""))
        assert [message.text for message in bot.host.messages] == ["SO-1\ufffd\ufffd"]

    async def test_an_app_that_may_only_send_passes_the_check_and_leaves_files_for_text(self, bot, platform):
        platform.forbidden = {"agent/get", "media/upload"}
        assert await bot.channel.check() == []
        file = File(name="a.csv", media_type="text/csv", content=b"1,2,3,4")
        assert (await failure(bot.channel.send_file(ALICE, file, "1"))).fate == "bad_content"

    async def test_a_send_to_everyone_or_to_a_list_is_refused(self, bot, platform):
        for chat in ("@all", "alice|bob"):
            assert (await failure(bot.send(Chat(id=chat), "Hi"))).fate == "refused"
        assert platform.shown == []

    async def test_a_send_that_succeeds_without_reaching_the_person_is_refused(self, bot, platform):
        platform.unlicensed.add("alice")
        assert (await failure(bot.send(ALICE, "Hi"))).fate == "refused"

    async def test_two_replicas_hold_back_the_31st_message_of_a_minute(self, bot, platform):
        async with running(WeComChannel, platform, bot.host) as replica:
            for each in (bot, replica) * 15:
                await each.send(ALICE, "Hi")
            error = await failure(replica.send(ALICE, "Hi"))
        await bot.send(Chat(id="bob"), "Hi")
        assert error.fate == "never_sent" and 0 < error.retry_after <= 63
        assert (len(platform.shown), platform.dropped) == (31, 0)

    async def test_waiting_as_told_loses_no_message_in_a_minute_or_an_hour(self, platform):
        api = AppApi(unstarted(WeComChannel, platform).settings, MemoryHost(), clock=platform.now)
        while len(platform.shown) + platform.dropped < 1001:
            try:
                await api.send("alice", "text", {"content": "Hi"})
            except SendError as error:
                platform.skipped += error.retry_after
        await api.close()
        assert platform.dropped == 0 and 3000 < platform.skipped < 3700

    async def test_a_send_waits_for_the_store_that_holds_its_count(self, bot, platform):
        bot.host.down = True
        assert (await failure(bot.send(ALICE, "Hi"))).fate == "never_sent"

    async def test_one_card_can_go_to_several_people(self, bot, platform):
        for chat in (ALICE, Chat(id="bob")):
            await bot.send_card(chat, CARD)
        assert [(shown.kind, shown.chat) for shown in platform.shown] == [("card", "alice"), ("card", "bob")]

    async def test_a_long_card_that_is_tried_again_arrives_once(self, bot, platform):
        card, send_id = replace(CARD, text="x" * 200), uuid4().hex
        for fate in (None, "never_sent", "doubtful"):
            platform.fail_next_send(fate)
        for _ in range(2):
            await failure(bot.channel.send_card(ALICE, card, send_id))
        reference = await bot.channel.send_card(ALICE, card, send_id)
        assert [shown.kind for shown in platform.shown] == ["text", "card"]
        await platform.click("alice", platform.shown[1], "Confirm")
        await bot.channel.redraw(ALICE, reference, replace(card, buttons=()))
        assert platform.shown[1].buttons == {}

    async def test_each_click_earns_one_more_redraw(self, bot, platform):
        reference, shown = await bot.send_card(ALICE, CARD)
        await platform.click("alice", shown, "Confirm")
        for note in ("1 of 2", "Approved", "Done"):
            await bot.channel.redraw(ALICE, reference, replace(CARD, note=note))
        assert shown.redraws == 2 and "Approved" in shown.text

    async def test_a_click_that_comes_twice_is_decided_once(self, bot, platform):
        _, shown = await bot.send_card(ALICE, CARD)
        bot.host.down = True
        delivery = await platform.click("alice", shown, "Confirm")
        assert not delivery.acknowledged
        bot.host.down = False
        for _ in range(2):
            await platform.redeliver(delivery)
        assert len(bot.host.clicks) == 1

    async def test_the_button_of_a_settled_card_does_nothing(self, bot, platform):
        _, shown = await bot.send_card(ALICE, replace(CARD, buttons=()))
        assert (await platform.click("alice", shown, "Closed")).acknowledged
        assert bot.host.clicks == []

    async def test_a_click_is_acknowledged_even_if_its_notice_fails(self, bot, platform):
        _, shown = await bot.send_card(ALICE, CARD)
        bot.host.verdict = ClickResult(status="expired", notice="Too late")
        platform.fail_next_send("refused")
        assert (await platform.click("alice", shown, "Confirm")).acknowledged

    async def test_an_upload_outlives_its_token_and_its_name_breaks_no_header(self, bot, platform):
        await bot.send(ALICE, "Hi")
        platform.expire_tokens()
        await bot.channel.send_file(ALICE, File(name='a"\r\n.csv', media_type="text/csv", content=b"1,2,3,4"), "1")
        assert (platform.shown[1].file.name, platform.shown[1].file.content) == ("a___.csv", b"1,2,3,4")

    async def test_a_file_too_small_for_wecom_is_left_for_text(self, bot):
        file = File(name="a.csv", media_type="text/csv", content=b"a,b\n")
        assert (await failure(bot.channel.send_file(ALICE, file, "1"))).fate == "bad_content"

    async def test_a_wrong_secret_is_not_repeated_until_wecom_bans_the_address(self, bot, platform):
        platform.revoke()
        fates = {(await failure(bot.send(ALICE, "Hi"))).fate for _ in range(5)}
        assert (fates, platform.token_requests) == ({"refused"}, 1)

    @pytest.mark.parametrize(
        ("changes", "state", "named"),
        [
            ({"corp_id": "wwother"}, {}, "`corp_id`"),
            ({"secret": "wrong"}, {}, "`secret`"),
            ({"agent_id": 7}, {}, "`agent_id`"),
            ({}, {"trusts_caller": False}, "trusted IPs"),
            ({}, {"disabled": True}, "disabled"),
        ],
    )
    async def test_check_names_what_to_put_right(self, platform, changes, state, named):
        vars(platform).update(state)
        [problem] = await problems(unstarted(WeComChannel, platform, **changes))
        assert named in problem

    async def test_a_key_of_the_wrong_length_is_refused_without_being_quoted(self, platform):
        with pytest.raises(ValidationError, match="43 letters") as caught:
            unstarted(WeComChannel, platform, encoding_aes_key="tooShortToBeAKey")
        assert "tooShort" not in str(caught.value)


def test_an_account_is_one_person_in_any_case():
    assert WeComChannel.normalize_account("ZhangSan") == "zhangsan"
    for account in ("@all", "alice|bob", ""):
        with pytest.raises(ValueError, match="one person"):
            WeComChannel.normalize_account(account)
