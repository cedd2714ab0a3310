"""Every client trusts `SSL_CERT_FILE`, and reads a proxy in the same way."""

from contextlib import AsyncExitStack

import grpc
import pytest

from tests.fakes.business import Business
from tests.fakes.business_grpc import Stock
from tests.fakes.business_plain_mcp import over_http
from tests.fakes.tunnel import Tunnel, trust_a_private_authority
from tests.model.helpers import ASK, client_of


@pytest.fixture
async def network(monkeypatch, tmp_path):
    certificate, tls = trust_a_private_authority(monkeypatch, tmp_path)
    pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
    async with AsyncExitStack() as stack:
        service = await stack.enter_async_context(Business().serving(tls))
        stock = await stack.enter_async_context(Stock().serving(grpc.ssl_server_credentials([pair])))
        proxy = await stack.enter_async_context(Tunnel())
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        yield service, stock, proxy


@pytest.mark.parametrize(
    ("setting", "exempt", "proxied"),
    [("null", "", False), ("environment", "", True), ("environment", "127.0.0.1", False), ("'ADDRESS'", "*", True)],
)
@pytest.mark.parametrize("kind", ["http", "mcp", "grpc"])
async def test_a_connector(network, declare, tool, monkeypatch, kind, setting, exempt, proxied):
    service, stock, proxy = network
    monkeypatch.setenv("NO_PROXY", exempt)
    route = f"proxy: {setting.replace('ADDRESS', proxy.address)}"
    if kind == "mcp":
        service.on("/", over_http({"t": {"type": "object"}}))
        tools = await declare(f"mcp_servers: {{s: {{url: '{service.url}/', {route}}}}}")
        await tools.declared.settled()
        assert await tools.call("s.t")
    else:
        service.on("/", {"on_hand": 0})
        rpc = f"target: '{stock.target}', method: shop.Stock/Get, request: {{sku: SKU-12}}"
        tools = await tool(f"{kind}: {{{rpc if kind == 'grpc' else f'url: {service.url}/'}, {route}}}")
        assert (await tools.call("t"))["on_hand"] == 0
    assert bool(proxy.targets) == proxied


@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
async def test_a_model(network, monkeypatch, exempt):
    service, _, proxy = network
    monkeypatch.setenv("NO_PROXY", exempt)
    service.on("/v1/chat/completions", {"choices": [{"message": {"content": "Hi"}}]})
    async with client_of({"base_url": f"{service.url}/v1", "name": "m"}) as client:
        assert ((await client.complete(ASK)).text, bool(proxy.targets)) == ("Hi", not exempt)
