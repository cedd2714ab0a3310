import grpc
import pytest
import trustme

from tests.fakes.business import Issuer, closed_port, recipe
from tests.fakes.business_grpc import Stock


@pytest.fixture
async def stock():
    async with Stock().serving() as server:
        yield server


def keys(target, more="plaintext: true", method="Get"):
    return f"grpc: {{target: '{target}', method: shop.Stock/{method}, request: {{sku: '{{a}}'}}, {more}}}"


async def test_the_recipe_calls_a_method_that_it_learns_by_reflection(declare, stock):
    tools = await declare(recipe("connectors/web.md", "grpc").replace("stock.example.com:50051", stock.target))

    assert await tools.live_problems() == {}
    assert await tools.reply("stock.level", sku="SKU-12") == "SKU-12: 0 in stock."
    assert (await tools.call("stock.level", sku="SKU-12"))["counted"] == "1970-01-02T00:00:00Z"
    assert stock.calls[0]["x-reach-user"] == "alice"
    assert await tools.failure("stock.level", sku="SKU-1") == ("NOT_FOUND", "refused")
    assert tools.message == "We do not sell this item."


async def test_a_failed_write_is_sent_once_and_judged_truthfully(tool, stock):
    tools = await tool(keys(stock.target), "update")

    assert await tools.failure("t", a="FAILED_PRECONDITION") == ("REFUSED", "refused")
    assert await tools.failure("t", a="UNAVAILABLE") == ("BACKEND_ERROR", "unknown")
    assert await tools.failure("t", a="huge") == ("RESPONSE_TOO_LARGE", "unknown")
    assert await tools.failure("t", a={"not": "text"}) == ("REFUSED", "refused")
    assert [call["idempotency-key"] for call in stock.calls] == ["call-1"] * 3


async def test_a_server_that_is_down_did_not_run(tool):
    with closed_port() as port:
        tools = await tool("connect_timeout: 100ms, " + keys(f"127.0.0.1:{port}"), "update")
        assert await tools.failure("t") == ("UNREACHABLE", "not run")


@pytest.mark.parametrize(
    ("method", "reflects", "problem"),
    [("Watch", True, "only unary"), ("Gte", True, "has no method Gte"), ("Get", False, "does not offer reflection")],
)
async def test_the_live_check_says_why_a_method_cannot_be_called(tool, method, reflects, problem):
    async with Stock().serving(reflects=reflects) as stock:
        tools = await tool(keys(stock.target, method=method))
        assert problem in (await tools.live_problems())["tools", 0, "grpc"]
        assert await tools.failure("t") == ("MISCONFIGURED", "not run")


async def test_a_private_authority_and_a_token_that_is_renewed(tool, business, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    leaf = authority.issue_cert("127.0.0.1")
    tls = grpc.ssl_server_credentials([(leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes())])
    business.on("/", Issuer("s3cret"))
    beside = f"credentials: {{c: {{type: oauth2, token_url: '{business.url}', client_id: bot, client_secret: s3cret}}}}"
    async with Stock().serving(tls) as stock:
        stock.token = "issued-token-1"
        tools = await tool(keys(stock.target, "tls: {ca: ca.pem}, credential: c"), beside=beside)
        assert (await tools.call("t", a="SKU-12"))["on_hand"] == 0
        assert len(stock.calls) == 2
