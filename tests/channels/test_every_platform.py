"""What several platforms must do alike, beyond the contract."""

import asyncio
import importlib
import ssl
import time
from contextlib import suppress
from dataclasses import replace

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from reachbot import Button, Card, File
from reachbot.testing import eventually, running
from reachbot_channels._common import cards
from tests.channels.company import FAKES
from tests.channels.helpers import CHANNELS, failure, problems, unstarted

CARD = Card(id="c1", title="Cancel SO-1", text="For good.", buttons=(Button(label="Confirm", value="y:c1"),))


@pytest.mark.parametrize("name", ["feishu", "dingtalk", "teams"])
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
        hosts = {key: secure for key in ("api_url", "login_url") if key in fake.settings}
        assert await asyncio.wait_for(problems(unstarted(CHANNELS[name], fake, **hosts)), 30)
    assert set(tunnels) == (set() if exempt else {"CONNECT"})


@pytest.fixture
async def private_network(monkeypatch, tmp_path):
    """Puts a fake behind a private CA and a proxy named as `host:port`, which alone knows where it is."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    servers, tunnels = [], []

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def enter(fake):
        async def tunnel(reader, writer):
            tunnels.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with suppress(OSError):
                await writer.start_tls(context)
                from_fake, to_fake = await asyncio.open_connection("127.0.0.1", int(fake.url.rpartition(":")[2]))
                await asyncio.gather(pipe(reader, to_fake), pipe(from_fake, writer))
            writer.close()

        servers.append(proxy := await asyncio.start_server(tunnel, "127.0.0.1"))
        monkeypatch.setenv("https_proxy", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "localhost")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        return fake.settings["api_url"].replace("://", "s://")  # The fake itself speaks no TLS.

    yield enter
    for server in servers:
        server.close()


@pytest.mark.parametrize("name", CHANNELS)
async def test_checks_and_sends_share_one_proxy_and_one_private_ca(name, private_network):
    async with FAKES["telegram_polling" if name == "telegram" else name]() as fake:
        channel = unstarted(CHANNELS[name], fake, api_url=await private_network(fake))
        if name != "wecom_robot":  # Its check opens the one socket that it sends on.
            await channel.send_text(channel.direct_chat(fake.account("alice")), *channel.render("Hi"), "1")
            assert [shown.text for shown in fake.shown] == ["Hi"]
        assert await problems(channel) == []


async def test_an_unknown_ca_is_named_as_the_cause(private_network, monkeypatch):
    async with FAKES["feishu"]() as fake:
        channel = unstarted(CHANNELS["feishu"], fake, api_url=await private_network(fake))
        monkeypatch.delenv("SSL_CERT_FILE")
        [problem] = await problems(channel)
    assert "SSL_CERT_FILE" in problem


async def test_the_client_of_lark_oapi_does_not_trust_the_private_ca(private_network):
    """Which is why the SDK's requests go out on the channel's own connections."""
    lark = await asyncio.to_thread(importlib.import_module, "lark_oapi")
    async with FAKES["feishu"]() as fake:
        client = lark.Client.builder().app_id("a").enable_set_token(True).domain(await private_network(fake)).build()
        request = lark.BaseRequest.builder().http_method(lark.HttpMethod.GET).uri("/open-apis/bot/v3/info").build()
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            await asyncio.to_thread(client.request, request)


@pytest.mark.parametrize("name", ["slack", "telegram", "feishu", "wecom", "dingtalk", "teams"])
@pytest.mark.parametrize("character", ["订", "😀"])
async def test_a_card_of_many_bytes_and_few_characters_is_redrawn(name, character):
    card = replace(CARD, text=character * 1400)
    async with FAKES[name]() as fake, running(CHANNELS[name], fake) as bot:
        chat = (await bot.hear("hello")).chat
        reference, shown = await bot.send_card(chat, card)
        await bot.channel.redraw(chat, reference, replace(card, note="Done", buttons=()))
        assert (shown.buttons, "Done" in shown.text) == ({}, True)
