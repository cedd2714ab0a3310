"""What several platforms must do alike, beyond the contract."""

import asyncio
import time
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from reachbot import Button, Card, File
from reachbot.testing import eventually, running
from reachbot_channels._common import cards
from reachbot_channels.dingtalk import DingTalkChannel
from reachbot_channels.feishu import FeishuChannel
from reachbot_channels.slack import SlackChannel
from reachbot_channels.telegram import TelegramChannel
from reachbot_channels.wecom import WeComChannel, WeComRobotChannel
from tests.channels.company import FAKES
from tests.channels.helpers import failure, problems, unstarted

CARD = Card(id="c1", title="Cancel SO-1", text="For good.", buttons=(Button(label="Confirm", value="y:c1"),))
CHANNELS = {
    "slack": SlackChannel,
    "telegram": TelegramChannel,
    "feishu": FeishuChannel,
    "wecom": WeComChannel,
    "wecom_robot": WeComRobotChannel,
    "dingtalk": DingTalkChannel,
}


@pytest.mark.parametrize("name", ["feishu", "dingtalk"])
async def test_a_redraw_lets_the_answer_to_the_click_go_first(name, monkeypatch):
    monkeypatch.setattr(cards, "ANSWER_SECONDS", 0.3)
    async with FAKES[name]() as fake, running(CHANNELS[name], fake) as bot:
        message = await bot.hear("cancel SO-1")
        reference, shown = await bot.send_card(message.chat, CARD)
        before = time.time()
        await fake.click(message.account, shown, "Confirm")
        await eventually(lambda: bot.host.clicks)
        await bot.channel.redraw(message.chat, reference, replace(CARD, note="Done", buttons=()))
        assert time.time() - before >= 0.29 and "Done" in shown.text


@pytest.mark.parametrize("name", ["feishu", "wecom", "wecom_robot", "dingtalk"])
async def test_a_card_or_a_file_that_is_refused_for_any_reason_gives_way_to_text(name):
    file = File(name="a.csv", media_type="text/csv", content=b"1,2,3,4")
    async with FAKES[name]() as fake, running(CHANNELS[name], fake) as bot:
        chat = (await bot.hear("hello")).chat
        for send, content in ((bot.channel.send_card, CARD), (bot.channel.send_file, file)):
            fake.fail_next_send("refused")
            assert (await failure(send(chat, content, "1"))).fate == "bad_content"


@pytest.mark.parametrize("exempt", [False, True])
@pytest.mark.parametrize("name", CHANNELS)
async def test_calls_follow_https_proxy_and_no_proxy(name, exempt, monkeypatch):
    tunnels = []

    async def refuse(request):
        tunnels.append(request.method)
        return web.Response(status=403)

    async with FAKES[name]() as fake, RawTestServer(refuse) as proxy:
        # Lower case wins over whatever the machine has set.
        monkeypatch.setenv("https_proxy", str(proxy.make_url("")))
        monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "localhost")
        secure = fake.settings["api_url"].replace("://", "s://")  # The fake speaks no TLS, so a direct call fails too.
        assert await asyncio.wait_for(problems(unstarted(CHANNELS[name], fake, api_url=secure)), 30)
    assert set(tunnels) == (set() if exempt else {"CONNECT"})
