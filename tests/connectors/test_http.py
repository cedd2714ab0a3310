import asyncio
import gzip
import ssl

import pytest
import trustme

from reachbot import File
from tests.fakes.business import Business, closed_port, drop, eventually, hang, raw, recipe, status


async def test_the_first_recipe_tracks_a_parcel(declare, business):
    business.on("/parcels/PK-1", {"data": {"parcel": {"status": "in transit"}}})
    tools = await declare(recipe("connectors.md", "Connect your systems", business.url))

    assert await tools.reply("parcels.track", parcel_id="PK-1") == "Parcel PK-1 is in transit."
    assert await tools.failure("parcels.track", parcel_id="PK-2") == ("PARCEL_NOT_FOUND", "refused")
    headers = business.seen[0].headers
    assert headers["Authorization"] == "Bearer carrier_token"
    assert (headers["X-Reach-User"], headers["X-Reach-Tenant"]) == ("alice", "acme")
    assert headers["X-Trace-Id"] == tools.context.trace_id
    assert "Idempotency-Key" not in headers


async def test_the_http_recipe_reads_business_codes_inside_a_200(declare, business):
    failures = [{"errcode": 40901}, {"errcode": 50001}, {"errcode": 7, "errmsg": "Queue closed"}, {"ticket": {}}]
    business.on("/tickets", {"errcode": 0, "ticket": {"id": "T-1"}}, *failures)
    tools = await declare(recipe("connectors/web.md", "http", business.url))

    assert await tools.reply("tickets.open", title='"{user.id}" 卡纸') == "Ticket T-1 is open."
    assert business.seen[0].json == {"subject": '"{user.id}" 卡纸', "opened_by": "alice", "source": "chat"}
    assert business.seen[0].headers["Idempotency-Key"] == "call-1"
    assert await tools.failure("tickets.open", title="x") == ("DUPLICATE_TICKET", "refused")
    assert await tools.failure("tickets.open", title="x") == ("REFUSED", "unknown")
    assert await tools.failure("tickets.open", title="x") == ("REFUSED", "refused")
    assert "Queue closed" in tools.message
    assert await tools.failure("tickets.open", title="x") == ("UNEXPECTED_RESPONSE", "unknown")


async def test_arguments_that_are_placed_nowhere_go_in_the_query_or_the_body(tool, business):
    business.on("*", {})
    await (await tool(f"http: {{url: '{business.url}/x/{{a}}?v=2'}}")).call("t", a="é 1", b=[True, "x&y=z"])
    await (await tool(f"http: {{url: '{business.url}/x/{{a}}'}}", "create")).call("t", a=1, b={"n": 2.5})

    assert business.seen[0].target == "/x/%C3%A9%201?v=2&b=true&b=x%26y%3Dz"
    assert (business.seen[1].method, business.seen[1].json) == ("POST", {"b": {"n": 2.5}})


async def test_an_argument_cannot_override_a_fixed_query_parameter(tool, business):
    business.on("*", {})
    await (await tool(f"http: {{url: '{business.url}/?a=ours', query: {{b: ours}}}}")).call("t", a="x", b="y")
    assert business.seen[0].target == "/?a=ours&b=ours"


async def test_forms_and_multipart_bodies_carry_text_unchanged(tool, business):
    business.on("*", {})
    text = 'a&b="c"\r\n--中文'
    await (await tool(f"http: {{url: '{business.url}', encoding: form}}", "send")).call("t", a=text, b={"n": 1})
    body = "{note: '{a}', file: {filename: '{b}.md', content: '{a}'}}"
    tools = await tool(f"http: {{url: '{business.url}', encoding: multipart, body: {body}}}", "send")
    await tools.call("t", a=text, b="报告")

    assert business.seen[0].form == {"a": text, "b[n]": "1"}
    assert business.seen[1].form == {"note": text, "file": ("报告.md", "text/plain", text)}
    assert await tools.failure("t", a=text, b="x\r\nX-Other: 1") == ("UNSAFE_ARGUMENT", "refused")


WITH_A_FILE = "parameters: {properties: {a: {}, shot: {type: string, format: file}}}"


async def test_an_attachment_is_sent_as_multipart_and_its_name_stays_text(tool, business):
    business.on("*", {})
    tools = await tool(f"{WITH_A_FILE}, http: {{url: '{business.url}'}}", "create")
    tools.files["1/x"] = File(name="截图 1.png", media_type="image/png", content=b"\x89PNG\r\n")
    tools.files["2/x"] = File(name='../a"\r\nX: 1', media_type="a/b\r\nX: 1", content=b"text")
    for given in ({"shot": "1/x"}, {"shot": "2/x"}, {}):
        await tools.call("t", a="Jam", **given)

    assert [seen.form for seen in business.seen] == [
        {"a": "Jam", "shot": ("截图 1.png", "image/png", "\udc89PNG\r\n")},
        {"a": "Jam", "shot": ("_a___X: 1", "application/octet-stream", "text")},
        {"a": "Jam"},
    ]


@pytest.mark.parametrize(
    ("connector", "said"),
    [
        ("http: {url: 'http://127.0.0.1/', method: GET}", "must be a whole field of the body"),
        ("http: {url: 'http://127.0.0.1/', body: {note: 'See {shot}'}}", "must be a whole field of the body"),
        ("http: {url: 'http://127.0.0.1/', encoding: json}", "a file is sent as multipart"),
        ("script: {command: [cat]}", "only the http connector sends a file"),
    ],
)
async def test_a_file_that_cannot_be_sent_is_a_config_error(tool, mistake, connector, said):
    assert said in await mistake(tool(f"{WITH_A_FILE}, {connector}", "create"))


async def test_no_argument_climbs_the_path_or_leaves_its_segment(tool, business):
    business.on("*", {})
    tools = await tool(f"http: {{url: '{business.url}/parcels/{{a}}/status'}}")
    for value in ["..", ".", "../admin", "x/../../y", "..\\y", "%2e%2e", "..;x", "/", " "]:
        assert await tools.failure("t", a=value) == ("UNSAFE_ARGUMENT", "refused"), value
    assert await tools.failure("t") == ("MISSING_VALUE", "refused")
    assert not business.seen

    await tools.call("t", a="a/b?c#d@e..f")
    assert business.seen[0].target == "/parcels/a%2Fb%3Fc%23d%40e..f/status"


async def test_a_header_stays_one_line_of_ascii(tool, business):
    business.on("*", {})
    tools = await tool(f"http: {{url: '{business.url}', headers: {{X-A: '{{a}}', X-Name: '{{user.name}}'}}}}")
    await tools.call("t")

    assert business.seen[0].headers["X-Name"] == "%E9%99%88 Alice"
    assert "X-A" not in business.seen[0].headers
    assert await tools.failure("t", a="1\r\nX-Admin: yes") == ("UNSAFE_ARGUMENT", "refused")


async def test_a_person_without_the_attribute_that_narrows_a_request_is_refused(tool, business):
    tools = await tool(f"http: {{url: '{business.url}', query: {{team: '{{user.team}}'}}}}")
    assert await tools.failure("t") == ("MISSING_VALUE", "refused")
    assert not business.seen


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (status(400, {"message": "bad"}), ("REFUSED", "refused")),
        (status(401), ("SIGN_IN_FAILED", "not run")),
        (status(403), ("FORBIDDEN", "refused")),
        (status(429), ("BACKEND_BUSY", "not run")),
        (status(500), ("BACKEND_ERROR", "unknown")),
        (status(302, Location="/"), ("REDIRECTED", "unknown")),
        (status(307, Location="/"), ("REDIRECTED", "not run")),
        (drop, ("CONNECTION_LOST", "unknown")),
        (raw(b"<html>Sign in</html>", "text/html"), ("UNREADABLE_RESPONSE", "unknown")),
        (raw(b'{"n": NaN}'), ("UNREADABLE_RESPONSE", "unknown")),
        (raw(b'{"n": 1e999}'), ("UNREADABLE_RESPONSE", "unknown")),
        (raw(b"[" * 65 + b"]" * 65), ("UNREADABLE_RESPONSE", "unknown")),
        (raw(b"[" * 100_000), ("UNREADABLE_RESPONSE", "unknown")),
        (raw(gzip.compress(b" " * 11_000_000), **{"Content-Encoding": "gzip"}), ("RESPONSE_TOO_LARGE", "unknown")),
    ],
)
async def test_a_failed_write_is_sent_once_and_judged_truthfully(tool, business, answer, verdict):
    business.on("/", {}, answer)
    tools = await tool(f"http: {{url: '{business.url}', method: PUT}}", "update")
    await tools.call("t")

    assert await tools.failure("t") == verdict
    assert len(business.seen) == 2


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (raw(b""), {}),
        (raw(b"[" + b"0," * 100_000 + b"0]"), [0] * 100_001),
        (raw(b"ok", "text/plain"), {"text": "ok"}),
        (raw(b'\xef\xbb\xbf{"a": 1}', "text/plain"), {"a": 1}),
        (raw('{"a": "已发货"}'.encode("gbk"), "application/json; charset=GBK"), {"a": "已发货"}),
        (raw("已发货".encode("gbk"), "text/plain; charset=GBK"), {"text": "已发货"}),
    ],
)
async def test_answers_are_read_as_services_really_send_them(tool, business, answer, result):
    business.on("/", answer)
    assert await (await tool(f"http: {{url: '{business.url}'}}")).call("t") == result


async def test_a_null_is_not_found_and_a_missing_key_is_a_changed_api(tool, business):
    business.on("/", {"data": {"items": []}}, {"data": None}, {"data": {"rows": [1]}}, {"data": {"items": [0]}})
    tools = await tool(f"http: {{url: '{business.url}', result_path: 'data.items[0]'}}")

    assert await tools.failure("t") == ("NOT_FOUND", "refused")
    assert await tools.failure("t") == ("NOT_FOUND", "refused")
    assert await tools.failure("t") == ("UNEXPECTED_RESPONSE", "unknown")
    assert await tools.call("t") == 0


async def test_rewording_a_5xx_does_not_make_it_a_refusal(tool, business):
    business.on("/", status(502))
    tools = await tool(f"http: {{url: '{business.url}', errors: {{5xx: It is down.}}}}", "create")
    assert (await tools.failure("t"), tools.message) == (("BACKEND_ERROR", "unknown"), "It is down.")


async def test_a_refused_connection_did_not_run_and_fails_the_live_check(tool):
    with closed_port() as port:
        tools = await tool(f"http: {{url: 'http://127.0.0.1:{port}'}}", "create")
        assert await tools.failure("t") == ("UNREACHABLE", "not run")
        assert "cannot connect" in (await tools.live_problems())["tools", 0, "http"]


async def test_a_credential_follows_a_redirect_only_within_its_origin(tool, business):
    async with Business().serving() as other:
        business.on("/old", status(301, Location="/new"), status(302, Location=f"{other.url}/new"))
        business.on("/new", {"moved": True})
        beside = "credentials: {c: {type: api_key, key: the-api-key}}"
        tools = await tool(f"http: {{url: '{business.url}/old', credential: c}}", beside=beside)

        assert await tools.call("t") == {"moved": True}
        assert business.seen[1].headers["X-API-Key"] == "the-api-key"
        assert (await tools.failure("t"))[0] == "REDIRECTED"
        assert not other.seen


async def test_one_persons_cookie_does_not_go_out_with_the_next_call(tool, business):
    business.on("/", status(200, {}, **{"Set-Cookie": "session=alice"}))
    tools = await tool(f"http: {{url: 'http://localhost:{business.port}'}}")
    await tools.call("t")
    await tools.call("t")
    assert "Cookie" not in business.seen[1].headers


async def test_a_hung_tool_holds_up_no_other_on_the_same_host(declare, business):
    business.on("/slow", hang)
    business.on("/fast", {"ok": True})
    entries = [
        f"{{name: {n}, description: x, action: query, http: {{url: '{business.url}/{n}'}}}}" for n in ("slow", "fast")
    ]
    tools = await declare(f"tools: [{', '.join(entries)}]")
    hung = [asyncio.create_task(tools.call("slow")) for _ in range(110)]
    await eventually(lambda: len(business.seen) == 110)

    assert await tools.call("fast") == {"ok": True}
    for task in hung:
        task.cancel()
    await asyncio.wait(hung)
    await eventually(lambda: not any(seen.request.transport for seen in business.at("/slow")))


async def test_a_private_authority_and_a_client_certificate(tool, tmp_path):
    authority = trustme.CA()
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(server)
    server.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("bot.example.com").private_key_and_cert_chain_pem.write_to_path(tmp_path / "bot.pem")
    async with Business().serving(server) as business:
        business.on("/", {"ok": True})
        stranger = await tool(f"http: {{url: '{business.url}'}}")
        anonymous = await tool(f"http: {{url: '{business.url}', tls: {{ca: ca.pem}}}}")
        known = await tool(f"http: {{url: '{business.url}', tls: {{ca: ca.pem, cert: bot.pem}}}}")

        assert await stranger.failure("t") == ("UNTRUSTED_CERTIFICATE", "not run")
        assert "certificate verify failed" in (await stranger.live_problems())["tools", 0, "http"]
        await anonymous.failure("t")
        assert await known.live_problems() == {}
        assert not business.seen
        assert await known.call("t") == {"ok": True}


async def test_requests_go_through_the_proxy(tool, business):
    business.on("/x", {"via": "proxy"})
    with closed_port() as port:
        proxy = business.url.replace("//", "//bot:proxy-password@")
        tools = await tool(f"http: {{url: 'http://127.0.0.1:{port}/x', proxy: '{proxy}'}}")
        assert await tools.call("t") == {"via": "proxy"}
    assert business.seen[0].headers["Host"] == f"127.0.0.1:{port}"
    assert business.seen[0].headers["Proxy-Authorization"].startswith("Basic ")
