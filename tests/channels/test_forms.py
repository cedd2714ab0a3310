"""What is particular to each platform's forms, beyond `FormContract`."""

import itertools
import json
from dataclasses import replace

from reachbot import Button, Card, ClickResult, Form, FormField
from reachbot.testing import eventually, running
from reachbot_channels.feishu import FeishuChannel
from reachbot_channels.slack import SlackChannel
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack

FORM = Form(title="Refund", fields=(FormField(name="why", label="Reason"),), submit=Button(label="Go", value="go:1"))
CARD = Card(id="c-1", title="Refund SO-1", text="", buttons=(Button(label="Edit", value="edit:1"),))


async def press_edit(bot):
    message = await bot.hear("refund")
    _, card = await bot.send_card(message.chat, CARD)
    bot.host.verdict = ClickResult(status="accepted", notice="Fill in the form.", form=FORM)
    await bot.platform.click(message.account, card, "Edit")
    return (await eventually(lambda: bot.platform.shown[1:]))[0]


async def test_slack_shows_the_notice_if_the_trigger_has_expired():
    async with FakeSlack() as slack, running(SlackChannel, slack) as bot:
        slack.clock = itertools.count(step=4).__next__
        shown = await press_edit(bot)
        assert (shown.kind, shown.text) == ("notice", "Fill in the form.")


async def test_slack_keeps_the_modal_while_the_store_is_down():
    async with FakeSlack() as slack, running(SlackChannel, slack) as bot:
        modal, bot.host.down = await press_edit(bot), True
        delivery = await slack.submit(slack.account("alice"), modal, {"Reason": "torn"})
        assert (delivery.acknowledged, modal.inputs) == (False, {"Reason": "torn"})


async def test_slack_redraws_the_modal_for_an_error_in_a_field_that_it_lacks():
    async with FakeSlack() as slack, running(SlackChannel, slack) as bot:
        modal = await press_edit(bot)
        fields = (replace(FORM.fields[0], value="torn"), FormField(name="region", label="Region", error="Needed"))
        bot.host.verdict = ClickResult(status="accepted", notice="", form=replace(FORM, fields=fields))
        await slack.submit(slack.account("alice"), modal, {"Reason": "torn"})
        assert modal.inputs == {"Reason": "torn", "Region": ""} and "Needed" in modal.text


async def test_feishu_knows_a_form_by_the_name_of_its_button_alone():
    async with FakeFeishu() as feishu, running(FeishuChannel, feishu) as bot:
        _, card = await bot.send_card((await bot.hear("refund")).chat, replace(CARD, form=FORM))
        event = json.loads((await feishu.submit(feishu.account("alice"), card, {"Reason": "torn"})).payload)
        del event["event"]["action"]["value"]
        await feishu.send_raw(json.dumps(event).encode())
        assert [(click.value, click.fields) for click in bot.host.clicks] == [("go:1", {"why": "torn"})] * 2
