"""Who gets in, and what a token opens."""

import re
import time

import pytest
from joserfc import jwt

from reachbot._turn.personal.erasing import erase
from tests.fakes.oidc import CLIENT_ID, FakeProvider
from tests.harness import TOKEN, Api, running_bot
from tests.web.mcp.clients import call, config, connected, opening, tenant, token_for
from tests.web.pages import visitors

pytestmark = pytest.mark.usefixtures("desk")


async def test_a_token_opens_only_its_tenants_mcp_route(tmp_path):
    async with running_bot(tmp_path, visitors.config(acme=tenant(), globex=tenant(), plain=visitors.tenant())) as bot:
        token, page = await token_for(bot.assistant, "alice"), visitors.Visitor(bot.url)
        link = await visitors.link_for(bot.assistant, "alice")
        assert (await opening(bot, token)).status == 200
        assert [(await opening(bot, token, name)).status for name in ("globex", "plain")] == [401, 404]
        for other in ("", TOKEN, token[:-1] + "x", "reach_" + link.partition("#")[2].replace("-", "_"), "a.b.c", "é"):
            refused = await opening(bot, other)
            assert (refused.status, refused.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
        assert (await opening(bot, token, Origin="https://elsewhere.example")).status == 403
        assert (await opening(bot, token, Host="elsewhere.example")).status == 421

        assert (await Api(bot.http, bot.url, token=token).say("alice", "help")).status == 401
        async with page.http:
            for spelt in (token, token.removeprefix("reach_").replace("_", "-")):
                assert (await page.follow(f"/chat/acme/link#{spelt}")).status == 403
        stored = [each.key + each.value for each in await bot.assistant.store.list("")] + await bot.audit()
        assert token[-48:] not in str(stored)


@pytest.mark.parametrize(
    "change",
    [
        ('"name": "Alice Chen"', '"disabled": true'),
        ('"alice": {', '"alicia": {'),
        ("Alice@example.com", "another.alice@example.com"),
        "expired",
        "erased",
    ],
)
async def test_a_token_ends_with_its_time_or_its_person(tmp_path, change):
    async with running_bot(tmp_path, config(mcp={"token_life": "1d"})) as bot:
        token = await token_for(bot.assistant, "alice")
        assert (await opening(bot, token)).status == 200
        if change == "expired":
            bot.clock.ahead = 86401
        elif change == "erased":
            await erase(bot.assistant, "alice", by="test")
        else:
            await bot.edit(*change)
        assert (await opening(bot, token)).status == 401


async def test_a_person_makes_and_revokes_their_own_tokens_in_the_web_chat(tmp_path):
    async with running_bot(tmp_path, config()) as bot:
        alice, erin = visitors.Visitor(bot.url), visitors.Visitor(bot.url)
        async with alice.http, erin.http:
            assert "/chat/acme/tokens" in (await alice.follow(await visitors.link_for(bot.assistant, "alice"))).body
            await erin.follow(await visitors.link_for(bot.assistant, "erin"))
            made = (await alice.submit("/chat/acme/tokens", name="<b>laptop", life="604800")).body
            token, token_id = (re.search(each, made)[1] for each in (r'id="token">([^<]+)', r'name="id" value="(\w+)'))
            listed = (await alice.get("/chat/acme/tokens?lang=zh")).body
            assert "&lt;b&gt;laptop" in listed and "撤销" in listed and token not in listed
            for life in ("1e9", "nan", "-1", "soon"):
                assert (await alice.submit("/chat/acme/tokens", life=life)).status == 400
            assert (await alice.submit("/chat/acme/tokens", csrf="")).status == 403

            assert (await erin.submit("/chat/acme/tokens/revoke", id=token_id)).status == 404
            assert (await opening(bot, token)).status == 200
            await alice.submit("/chat/acme/tokens/revoke", id=token_id)
            assert (await opening(bot, token)).status == 401
        statuses = [each.status for each in await bot.audit("kind:security") if each.status.startswith("token")]
        assert statuses == ["token_issued", "token_revoked"]


async def test_the_identity_providers_access_tokens_work_for_this_audience_alone(tmp_path):
    async with FakeProvider() as provider, running_bot(tmp_path, config(web={"oidc": provider.settings})) as bot:
        metadata_url = re.search(r'resource_metadata="(.+)"', (await opening(bot, "")).headers["WWW-Authenticate"])[1]
        async with bot.http.get(metadata_url) as response:
            metadata = await response.json()
        assert (metadata["resource"], metadata["authorization_servers"]) == (f"{bot.url}/mcp/acme", [provider.url])

        def access_token(key=provider.signing_key, **changes):
            claims = {"iss": provider.url, "aud": [metadata["resource"]], "exp": int(time.time()) + 300}
            claims |= {"email": "alice@example.com", "email_verified": True, **changes}
            present = {name: value for name, value in claims.items() if value is not None}
            return jwt.encode({"alg": "ES256", "kid": "current", "typ": "at+jwt"}, present, key)

        async with connected(bot.url, access_token()) as alice:
            assert (await call(alice, "tickets.get", ticket_id="T-1"))["status"] == "ok"
        assert (await bot.audit("kind:call"))[0].user == "alice"
        wrong = [
            *({"aud": other} for other in (CLIENT_ID, f"{bot.url}/mcp/globex", None)),
            *({"exp": other} for other in (int(time.time()) - 600, None)),
            {"iss": "https://elsewhere.example"},
            {"email": "stranger@example.com"},
            {"email_verified": False},
            {"key": provider.new_key()},
        ]
        for token in [*(access_token(**changes) for changes in wrong), "a.b.c", "W10.W10.", "eyJhbGciOiJub25lIn0.e30."]:
            assert (await opening(bot, token)).status == 401, token
        elsewhere = access_token(aud="http://elsewhere.example/mcp/acme")
        assert (await opening(bot, elsewhere, Host="elsewhere.example")).status == 401

        provider.published_key = provider.new_key()
        bot.clock.ahead = 61
        assert (await opening(bot, access_token(provider.published_key))).status == 200
        assert (await opening(bot, access_token())).status == 401
