"""Files that people send: what arrives with them, and where they may be fetched from."""

import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from loguru import logger
from yarl import URL

from reachbot import Attachment, File, SendError
from reachbot.testing import eventually, running
from reachbot_channels._common import downloads
from reachbot_channels.dingtalk import api as dingtalk_api
from reachbot_channels.slack import files as slack_files
from reachbot_channels.teams import files as teams_files
from reachbot_channels.wecom import robot
from tests.channels.company import FAKES
from tests.channels.helpers import CHANNELS, failure

SHEET = File(name="订单 list.csv", media_type="text/csv", content=b"order\nSO-1\n")
PICTURE = File(name="a.png", media_type="image/png", content=b"\x89PNG\r\n\x1a\n....")
LIMIT = 2**20


@asynccontextmanager
async def attached(name, file=PICTURE, **how):
    async with FAKES[name]() as fake, running(CHANNELS[name], fake) as bot:
        await fake.attach(fake.account("alice"), file, **how)
        [message] = await eventually(lambda: bot.host.messages)
        yield bot, message


@pytest.mark.parametrize("name", [name for name in CHANNELS if name != "wecom"])
async def test_a_picture_with_a_caption_keeps_both(name):
    async with attached(name, caption="open a ticket") as (bot, message):
        assert message.text == "open a ticket"
        assert [(await bot.channel.fetch(each, LIMIT)).content for each in message.attachments] == [PICTURE.content]


@pytest.mark.parametrize("name", [name for name in CHANNELS if name != "wecom"])
@pytest.mark.parametrize(
    "file",
    [
        SHEET,
        File(name="a.json", media_type="application/json", content=b'{"code": 234037, "errcode": 1}'),
        File(name="a.html", media_type="text/html", content=b"<html>mine</html>"),
    ],
    ids=lambda file: file.media_type,
)
async def test_a_document_keeps_its_name_and_type(name, file):
    async with attached(name, file) as (bot, message):
        assert await bot.channel.fetch(*message.attachments, LIMIT) == file


@pytest.mark.parametrize("name", CHANNELS)
async def test_a_redirect_is_followed_only_within_the_platform(name):
    strays = []

    async def elsewhere(request):
        strays.append(request.path)
        return web.Response()

    async with attached(name) as (bot, message), RawTestServer(elsewhere) as other:

        def fetch():
            return bot.channel.fetch(*message.attachments, LIMIT)

        async def redirect_home(request):
            bot.platform.on_download = None
            return web.Response(status=302, headers={"Location": request.raw_path})

        async def redirect_away(request):
            return web.Response(status=302, headers={"Location": str(other.make_url("/file"))})

        async def redirect_for_ever(request):
            return web.Response(status=302, headers={"Location": request.raw_path})

        bot.platform.on_download = redirect_home
        assert (await fetch()).content == PICTURE.content
        for bot.platform.on_download in (redirect_away, redirect_for_ever):
            assert (await failure(fetch())).fate == "refused"
    assert strays == []


@pytest.mark.parametrize("name", CHANNELS)
async def test_a_file_that_never_ends_is_cut_off_and_one_that_breaks_off_can_be_tried_again(name):
    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(bytes(2**16))

    async def broken(request):
        await (response := web.StreamResponse(headers={"Content-Length": "100"})).prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    async with attached(name) as (bot, message):
        for bot.platform.on_download, fate in ((endless, "bad_content"), (broken, "never_sent")):
            assert (await failure(bot.channel.fetch(*message.attachments, LIMIT))).fate == fate


@pytest.mark.parametrize("name", ["feishu", "wecom", "dingtalk", "teams"])
async def test_a_fetch_renews_an_expired_token(name):
    async with attached(name) as (bot, message):
        for _ in range(2):
            assert (await bot.channel.fetch(*message.attachments, LIMIT)).content == PICTURE.content
            bot.platform.expire_tokens()


@pytest.mark.parametrize(("name", "scope"), [("slack", "files:read"), ("feishu", "im:message:readonly")])
async def test_without_the_scope_a_fetch_names_it_and_check_only_warns(name, scope):
    async with attached(name) as (bot, message):
        bot.platform.scopes.remove(scope)
        error = await failure(bot.channel.fetch(*message.attachments, LIMIT))
        assert error.fate == "refused" and scope in str(error)
        warnings = []
        sink = logger.add(warnings.append, level="WARNING")
        try:
            assert await bot.channel.check() == []
        finally:
            logger.remove(sink)
    [warning] = warnings
    assert scope in warning and "cannot open the files" in warning


async def test_a_file_from_slack_connect_is_looked_up_by_its_id():
    async with attached("slack", SHEET, connect=True) as (bot, message):
        assert await bot.channel.fetch(*message.attachments, LIMIT) == SHEET


async def test_a_file_that_telegram_will_not_give_for_its_size_is_too_large():
    async with attached("telegram", File(name="a", media_type="x/y", content=bytes(21 * 2**20))) as (bot, message):
        assert (await failure(bot.channel.fetch(*message.attachments, 50 * 2**20))).fate == "bad_content"


async def test_a_robots_file_that_does_not_decrypt_is_refused():
    async with attached("wecom_robot") as (bot, message):
        reference = json.dumps(json.loads(message.attachments[0].reference) | {"aeskey": "short"})
        assert (await failure(bot.channel.fetch(Attachment(reference=reference), LIMIT))).fate == "refused"


COS, OSS = (
    "ww-aibot-img-1258476243.cos.ap-guangzhou.myqcloud.com",
    "wukong-file-im-zjk.oss-cn-zhangjiakou.aliyuncs.com",
)


@pytest.mark.parametrize(
    ("hosts", "host"),
    [
        (slack_files._HOSTS, "files.slack.com"),
        (robot._FILE_HOSTS, COS),
        (dingtalk_api._FILE_HOSTS, OSS),
        (teams_files._DRIVE_HOSTS, "acme-my.sharepoint.com"),
        (teams_files._PICTURE_HOSTS, "smba.trafficmanager.net"),
    ],
)
def test_only_the_platforms_own_hosts_pass_and_only_over_https(hosts, host):
    """Only the rule is tried here. Nothing connects."""

    def allowed(address):
        return str(downloads._allowed(URL(), address, "https://relay.example", hosts))

    signed = f"{host}/a%2Fb?sign=x%3D%2B1"
    assert allowed(f"https://{signed}") == allowed(f"http://{signed}") == f"https://{signed}"
    others = [f"{host}.example", f"{host}@other.example", f"me@{host}", f"{host}:8443", f"other.example\\.{host}"]
    others += [f"other.example/{host}", f"other.example#.{host}", "notslack.com", "[", "", f"{host}:x"]
    for address in (*(f"https://{other}/a" for other in others), f"ftp://{host}/a", "http://relay.example/a", "/a"):
        with pytest.raises(SendError, match="own hosts"):
            allowed(address)
