"""Signing in through `oidc-provider`."""

import re

import aiohttp
import pytest
import pytest_asyncio

from tests.servers.oidc_provider import sample_with_provider

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bot(tmp_path_factory):
    # A secret in Basic authentication must be form-encoded first, and this provider holds clients to that.
    async with sample_with_provider(tmp_path_factory.mktemp("sample"), "s3cret+with/signs=%41:~ x") as running:
        yield running


async def chat_page_after(bot, login):
    """Go through the provider's two forms, or with no `login` press its Cancel."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        page = await http.get(f"{bot.url}/chat/acme/oidc")
        assert "Sign-in" in await page.text()
        if login:
            page = await http.post(page.url, data={"prompt": "login", "login": login, "password": "any"})
            page = await http.post(page.url, data={"prompt": "consent"})
        else:
            page = await http.get(re.search(r'href="([^"]+/abort)"', await page.text())[1])
        assert str(page.url).startswith(bot.url)
        await page.read()
        return page.status, await (await http.get(f"{bot.url}/chat/acme")).text()


async def test_a_verified_address_signs_its_user_in(bot):
    status, chat = await chat_page_after(bot, "alice")
    assert status == 200
    assert "Alice Chen" in chat and "<textarea" in chat


@pytest.mark.parametrize("login", ["bob", "stranger", None], ids=["unverified", "unknown", "cancelled"])
async def test_nobody_else_is_signed_in(bot, login):
    status, chat = await chat_page_after(bot, login)
    assert status >= 400
    assert "<textarea" not in chat
