import asyncio
import resource
import ssl
import subprocess
import sys
from contextlib import suppress

import pytest
import trustme
from aiohttp import test_utils, web

from reachbot._model import client as client_module
from reachbot._model.client import ModelError
from tests.fakes.model import PROVIDERS, FakeModel, call, calls, drop, fail, garbage, hang, say
from tests.model.helpers import ASK, TOOLS, client_of, failure, talking, with_results


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(client_module, "RETRY_SECONDS", 0.001)


async def test_a_conversation_begun_with_any_provider_goes_on_with_any_other():
    histories = []
    for provider in PROVIDERS:
        async with talking(provider, max_output_tokens=100) as (fake, client):
            fake.calls(call("orders__get", order_id="SO-1"), ("orders.get", '{"order_id": "SO-')).say("Shipped.")
            first = await client.complete(ASK, TOOLS)
            assert [(one.name, one.arguments) for one in first.calls] == [
                ("orders__get", {"order_id": "SO-1"}),
                ("orders.get", None),
            ]
            history = with_results(ASK, first)
            second = await client.complete(history, TOOLS)
            assert (first.text, second.text, second.calls, fake.violations) == ("", "Shipped.", (), [])
            histories.append([*history, second.message, {"role": "system", "content": "It was cancelled."}])
    for provider in PROVIDERS:
        async with talking(provider) as (fake, client):
            fake.respond = lambda _: "Noted."
            others = [history for source, history in zip(PROVIDERS, histories, strict=True) if source != provider]
            assert [(await client.complete(history)).text for history in others] == ["Noted."] * 7
            assert fake.violations == []


async def test_geminis_own_signature_comes_back():
    async with talking("gemini") as (fake, client):
        fake.call("orders__get").say("Done.")
        await client.complete(with_results(ASK, await client.complete(ASK, TOOLS)), TOOLS)
        (sent,) = fake.requests[1]["messages"][2]["tool_calls"]
        assert sent["extra_content"]["google"]["thought_signature"].startswith("signature-")


@pytest.mark.parametrize(
    ("kind", "name"),
    [("deepseek", "x"), ("gemini", "x"), ("openai", "x"), ("azure", "ours-5.6"), ("qwen", "qwen3-8b"), ("vllm", "x")],
)
async def test_behind_a_gateway_each_quirk_is_learnt_from_one_refusal(kind, name):
    async with talking(kind, provider="generic", name=name, max_output_tokens=50) as (fake, client):
        fake.call("orders__get").say("Done.").say("Again.")
        history = with_results([ASK[0], *ASK], await client.complete([ASK[0], *ASK], TOOLS))
        assert (await client.complete(history, TOOLS)).text == "Done."
        refusals = list(fake.violations)
        assert (await client.complete(history, TOOLS)).text == "Again."
        assert refusals and fake.violations == refusals and len(set(refusals)) == len(refusals)


async def test_a_model_known_to_refuse_tools_while_reasoning_is_never_asked_to():
    async with talking(name="gpt-5.6") as (fake, client):
        fake.say("Hi")
        await client.complete(ASK, TOOLS)
        assert fake.violations == []


async def test_only_what_is_configured_is_sent():
    async with talking(name="gpt-5.6", extra_body={"temperature": 0, "reasoning_effort": None}) as (fake, client):
        fake.say("Hi")
        await client.complete(ASK)
        assert fake.requests == [{"model": "gpt-5.6", "messages": ASK, "temperature": 0}]


@pytest.mark.parametrize("key", [None, "sk-configured"])
async def test_nothing_from_the_environment_reaches_the_server(monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: ambient\nAuthorization: Bearer ambient")
    async with talking(api_key=key) as (fake, client):
        fake.say("Hi")
        await client.complete(ASK)
        assert "ambient" not in str(dict(fake.headers[0]))
        assert fake.headers[0].getall("Authorization", []) == ([f"Bearer {key}"] if key else [])


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_an_overflow_is_recognised_and_not_retried(provider):
    async with talking(provider, 1000) as (fake, client):
        error = await failure(client, [{"role": "user", "content": "word " * 2000}])
        assert (error.kind, len(fake.requests)) == ("overflow", 0 if provider == "ollama" else 1)


@pytest.mark.parametrize(
    "trouble",
    [fail(500), fail(429, "Too many tokens per min"), drop(), garbage({"error": {"message": "Upstream failed"}})],
)
async def test_passing_trouble_is_retried_once(trouble):
    async with talking() as (fake, client):
        fake.script(trouble, say("Hi"), trouble, trouble, say("Unused"))
        assert (await client.complete(ASK)).text == "Hi"
        assert ((await failure(client)).kind, len(fake.requests)) == ("unavailable", 4)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (fail(429, headers={"Retry-After": "120"}), "unavailable"),
        (fail(400, "The prompt was filtered."), "refused"),
        (fail(404), "refused"),
        (fail(307, headers={"Location": "/v1/chat/completions"}), "refused"),
        (garbage(), "nonsense"),
        (garbage(b""), "nonsense"),
        (garbage(b"\xff\xfe{"), "nonsense"),
        (garbage(b"[" * 100_000), "nonsense"),
        (say(" \n"), "nonsense"),
        (calls(("", {})), "nonsense"),
    ],
)
async def test_what_a_retry_would_not_mend_fails_at_once(answer, kind):
    async with talking() as (fake, client):
        fake.script(answer)
        assert ((await failure(client)).kind, len(fake.requests)) == (kind, 1)


async def test_a_hung_model_times_out():
    async with talking(timeout="200ms") as (fake, client):
        fake.hang()
        assert (await failure(client)).kind == "timeout"


async def test_a_stopped_server_is_unavailable():
    async with FakeModel() as fake:
        settings = fake.settings()
    async with client_of(settings) as client:
        assert (await failure(client)).kind == "unavailable"


@pytest.mark.parametrize(
    "reply",
    [
        b"-ERR unknown command\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{",
        b"HTTP/1.1 500 Oops\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\n{}",
    ],
)
async def test_a_broken_http_answer_is_unavailable(reply):
    async def answer(reader, writer):
        await reader.readuntil(b"orders__get")
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        async with client_of({"base_url": url, "name": "m"}) as client:
            assert (await failure(client)).kind == "unavailable"


@pytest.mark.parametrize("trusted", [True, False])
async def test_a_compressed_answer_comes_over_tls_that_the_environment_trusts(trusted, tmp_path, monkeypatch):
    async def answer(request):
        response = web.json_response({"choices": [{"message": {"content": "好"}}]})
        response.enable_compression(web.ContentCoding.gzip)
        return response

    authority, tls, app = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), web.Application()
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    app.router.add_post("/v1/chat/completions", answer)
    server = test_utils.TestServer(app)
    await server.start_server(ssl=tls)
    async with server, client_of({"base_url": str(server.make_url("/v1")), "name": "m"}) as client:
        problem = await client.check()
    assert problem == [] if trusted else "CERTIFICATE_VERIFY_FAILED" in problem[0]


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_the_environments_proxy_applies(monkeypatch, scheme):
    async with FakeModel() as proxy:
        monkeypatch.setenv("http_proxy", scheme + proxy.url.removesuffix("/v1").removeprefix("http://"))
        for exempt, text in [("", "Proxied"), ("127.0.0.1", "Direct")]:
            monkeypatch.setenv("no_proxy", exempt)
            async with talking() as (fake, client):
                proxy.say("Proxied")
                fake.say("Direct")
                assert (await client.complete(ASK)).text == text


async def test_check_names_the_fix_and_not_the_key():
    async with talking(api_key="sk-the-wrong-one") as (fake, client):
        fake.say("OK")
        assert await client.check() == []
        fake.api_key = "sk-right"
        assert await client.check() == ["HTTP 401 (check api_key): Incorrect API key provided: [hidden]"]


async def test_a_thousand_calls_are_in_flight_together():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    async with talking(timeout=120) as (fake, client):
        fake.respond = lambda body: hang(say(body["messages"][0]["content"]))
        asked = asyncio.gather(*(client.complete([{"role": "user", "content": str(n)}]) for n in range(1050)))
        await fake.received(1050)
        fake.release()
        assert [completion.text for completion in await asked] == [str(n) for n in range(1050)]


def test_importing_the_client_does_not_import_the_sdk():
    code = "import sys, reachbot._model.client; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("messages", "tools", "complaint"),
    [
        ([*ASK, {"role": "tool", "tool_call_id": "a", "content": ""}], TOOLS, "must be a response"),
        (
            [*ASK, {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "x", "arguments": "{}"}}]}],
            TOOLS,
            "did not have response",
        ),
        (ASK, [{"type": "function", "function": {"name": "orders.get"}}], "Invalid tool"),
    ],
)
async def test_the_fake_refuses_a_malformed_request(messages, tools, complaint):
    async with talking() as (fake, client):
        with pytest.raises(ModelError, match=complaint):
            await client.complete(messages, tools)
        assert len(fake.violations) == 1


@pytest.mark.parametrize(("status", "compressed"), [(200, False), (200, True), (500, False)])
async def test_an_endless_answer_is_given_up_at_the_limit(status, compressed):
    async def endless(request):
        response = web.StreamResponse(status=status)
        if compressed:
            response.enable_compression(web.ContentCoding.gzip)
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(b" " * 2**20)
                await asyncio.sleep(0)
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", endless)
    async with (
        test_utils.TestServer(app) as server,
        client_of({"base_url": str(server.make_url("/v1")), "name": "m"}) as client,
    ):
        error = await failure(client)
    assert (error.kind, str(error)) == ("nonsense", "the answer is larger than 4 MiB")
