import asyncio

import pytest

from reachbot._config.loader import InvalidConfigError
from reachbot._observe.secrets import scrub
from tests.fakes.business import Issuer, eventually, hang, recipe, status


@pytest.fixture
def signed(tool, business):
    def signed(issuer, more=""):
        business.on("/token", issuer)
        oauth = f"type: oauth2, token_url: '{business.url}/token', client_id: bot, client_secret: 's3cret +:/', {more}"
        return tool(f"http: {{url: '{business.url}/x', credential: c}}", "create", f"credentials: {{c: {{{oauth}}}}}")

    return signed


async def test_each_documented_credential_signs_a_request(tool, business):
    business.on("/token", issuer := Issuer("erp_secret"))
    business.on("/", {})
    beside = recipe("connectors/web.md", "Credentials", business.url)
    for name in ("erp", "crm", "maps", "wiki"):
        await (await tool(f"http: {{url: '{business.url}/?v=1', credential: {name}}}", beside=beside)).call("t")

    erp, crm, maps, wiki = business.at("/")
    assert (erp.headers["Authorization"], issuer.scope) == ("Bearer issued-token-0", "orders.read orders.write")
    assert crm.headers["Authorization"] == "Bearer crm_token"
    assert maps.target == "/?v=1&key=maps_key"
    assert wiki.headers["Authorization"] == "Basic Ym90Ondpa2lfcGFzc3dvcmQ="


@pytest.mark.parametrize("more", ["", "client_auth: body"])
async def test_a_token_is_fetched_at_start_and_hidden_from_logs(signed, business, more):
    tools = await signed(issuer := Issuer("s3cret +:/"), more)
    business.on("/x", issuer.guarding({}))
    await eventually(lambda: issuer.tokens)
    await tools.call("t")

    assert len(issuer.tokens) == 1
    assert issuer.tokens[0] not in scrub(f"sent {issuer.tokens[0]}")


async def test_a_token_is_renewed_with_no_call_waiting_for_it(signed):
    await signed(issuer := Issuer("s3cret +:/", expires_in="0.7"))
    await eventually(lambda: len(issuer.tokens) >= 2)


async def test_many_calls_that_meet_a_401_share_one_refresh(signed, business):
    tools = await signed(issuer := Issuer("s3cret +:/"))
    business.on("/x", issuer.guarding({"ok": True}))
    await tools.call("t")
    issuer.revoke()

    assert await asyncio.gather(*(tools.call("t") for _ in range(20))) == [{"ok": True}] * 20
    assert len(business.at("/token")) == 2


async def test_a_second_401_is_the_end(signed, business):
    tools = await signed(Issuer("s3cret +:/"))
    business.on("/x", status(401))
    assert await tools.failure("t") == ("SIGN_IN_FAILED", "not run")
    assert len(business.at("/x")) == 2


async def test_a_wrong_secret_fails_calls_and_the_live_check_says_why(signed, business):
    tools = await signed(Issuer("another"))
    assert await tools.failure("t") == ("SIGN_IN_FAILED", "not run")
    assert await tools.live_problems() == {
        ("credentials", "c"): "no token: token_url answered HTTP 401 with invalid_client"
    }
    assert not business.at("/x")


async def test_a_hung_issuer_does_not_hold_up_the_start(signed, business):
    tools = await signed(hang)
    assert (tools.names, business.seen) == ({"t"}, [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("type: bearer", "needs token"),
        ("type: bearer, token: abcdefg, username: bot", "takes no username"),
        ("type: bearer, token: “abcdefg”", "copy it again"),
    ],
)
async def test_a_credentials_keys_must_fit_its_type(declare, keys, message):
    with pytest.raises(InvalidConfigError, match=message):
        await declare(f"credentials: {{c: {{{keys}}}}}")
