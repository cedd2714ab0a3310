import aiohttp
import pytest
from yarl import URL

from reachbot._config.web import Oidc
from reachbot._web.pages.oidc import Attempt
from reachbot._web.pages.visit import PageError
from tests.fakes.oidc import FakeProvider
from tests.fakes.tunnel import Tunnel, trust_a_private_authority

ALICE = {"email": "alice@example.com", "email_verified": True}


async def sign_in(provider, person):
    provider.redirect_uri, provider.person = f"{provider.url}/callback", person
    attempt = Attempt(Oidc(**provider.settings), "s" * 43, provider.redirect_uri)
    async with aiohttp.request("GET", await attempt.start(), allow_redirects=False) as answer:
        return await attempt.finish(URL(answer.headers["Location"]).query["code"])


async def test_user_info_is_asked_whether_the_tokens_address_is_verified():
    async with FakeProvider() as provider:
        provider.withheld = {"email_verified"}
        assert await sign_in(provider, ALICE) == ("alice@example.com", "alice@example.com")
        for person in ({**ALICE, "email_verified": False}, {"email": "alice@example.com"}):
            with pytest.raises(PageError):
                await sign_in(provider, person)
        provider.overrides = {"email": "boss@example.com"}
        with pytest.raises(PageError):
            await sign_in(provider, ALICE)


@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
async def test_the_environments_authority_and_proxy_apply(monkeypatch, tmp_path, exempt):
    _, tls = trust_a_private_authority(monkeypatch, tmp_path)
    async with FakeProvider(tls) as provider, Tunnel() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        monkeypatch.setenv("NO_PROXY", exempt)
        address = await Attempt(Oidc(**provider.settings), "s" * 43, f"{provider.url}/callback").start()
        assert (address.startswith(provider.url), bool(proxy.targets)) == (True, not exempt)
