import asyncio
import io
import re
from dataclasses import replace

import aiohttp
import pytest
from jsonschema import Draft202012Validator

from reachbot import ToolContext
from reachbot._turn import worker
from reachbot._turn.client import InboxClient
from reachbot._turn.personal.erasing import erase
from reachbot._types.defaults import LARGEST_FILE
from reachbot._types.messages import File
from reachbot._web import api
from tests.desk import config, tenant
from tests.harness import TOKEN, Api, running_bot

OTHER = "another-api-token"


@pytest.fixture
async def bot(tmp_path, desk):
    async with running_bot(tmp_path, config() + tenant("globex", token=OTHER)) as running:
        yield running


async def test_an_answer_fits_the_published_schema(bot):
    answer = await bot.say("alice", "close ticket T-1")
    document = await (await bot.http.get(f"{bot.url}/openapi.json")).json()
    Draft202012Validator({**document, "$ref": "#/components/schemas/Answer"}).validate(dict(answer))
    assert re.fullmatch(r"acme:[0-9a-f-]{36}", answer["session_id"])
    served = {route.resource.canonical for route in api.web.Application().add_routes(api.routes)}
    assert served <= document["paths"].keys()


async def test_a_repeated_id_returns_the_same_answer_and_runs_once(bot, desk):
    first, second = await asyncio.gather(*(bot.say("alice", "show ticket T-1", id="m1") for _ in range(2)))
    assert first == second == await bot.say("alice", "show ticket T-1", id="m1")
    assert len(desk.ran) == 1
    assert (await bot.say("bob", "show ticket T-2", id="m1"))["intent"]["params"] == {"ticket_id": "T-2"}


async def test_sessions_are_for_one_person_in_one_conversation_of_one_tenant(bot):
    """Invariant 6."""
    globex = Api(bot.http, bot.url, "globex", OTHER)
    assert "of acme" in (await bot.say("alice", "show ticket T-5")).text
    others = [
        await bot.say("carol", "close it"),
        await bot.say("alice", "close it", conversation="c2"),
        await globex.say("alice", "close it"),
    ]
    assert not any(answer.calls or "T-5" in answer.text for answer in others)
    own = await bot.say("alice", "close it")
    assert own["calls"][0]["params"] == {"ticket_id": "T-5"}
    assert len({answer["session_id"] for answer in (own, *others)}) == 4
    assert (await globex.decide("alice", own.confirmation)).status == 404
    assert "T-5" not in (await globex.replies("alice")).text + (await bot.replies("carol")).text


@pytest.mark.parametrize(
    ("name", "token"), [("acme", OTHER), ("acme", ""), ("acme", TOKEN + "x"), ("acme", "é"), ("nobody", TOKEN)]
)
async def test_a_token_opens_only_its_own_tenant(bot, name, token):
    stranger = Api(bot.http, bot.url, name, token)
    for answer in (
        await stranger.say("alice", "help"),
        await stranger.replies("alice"),
        await stranger.decide("alice", "x"),
    ):
        assert (answer.status, answer["error"]["code"]) == (401, "unauthorized")


async def test_a_token_speaks_only_for_its_users(tmp_path, desk):
    async with running_bot(tmp_path, config().replace("type: api,", "type: api, users: bob,")) as bot:
        assert (await bot.say("bob", "whoami")).status == 200
        assert [(await bot.say("erin", "whoami")).status, (await bot.replies("erin")).status] == [403, 403]


async def test_an_unknown_person_is_told_their_id(bot):
    answer = await bot.say("mallory", "show ticket T-1")
    assert answer.status == 403 and "mallory" in answer["error"]["message"]


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"{bad", 400, "JSON"),
        (b"[]", 400, "a JSON object"),
        (b"\xff\xfe", 400, "JSON"),
        (b"[" * 100_000, 400, "JSON"),
        (b'{"user": "alice"}', 400, "text"),
        (b'{"user": "alice", "text": " "}', 400, "empty"),
        (b'{"user": "alice", "text": "\\ud800"}', 400, "JSON"),
        (b'{"user": "alice", "text": NaN}', 400, "JSON"),
        (b'{"user": "alice", "text": "hi", "tenant": "globex"}', 400, "tenant"),
        (b'{"user": "alice", "text": "%s"}' % (b"a" * 40_001), 413, "40,000"),
        (b" " * (2**20 + 1), 413, "1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_bad_input_gets_a_clear_error(bot, body, status, says):
    answer = await bot.request("POST", "messages", data=io.BytesIO(body))
    assert answer.status == status and says in answer["error"]["message"]


async def test_too_many_messages_are_refused_for_that_person_alone(tmp_path, desk):
    async with running_bot(tmp_path, config(top="limits: {messages_per_user: 2/min}")) as bot:
        assert [(await bot.say(user, "whoami")).status for user in ("bob", "bob", "bob", "alice")] == [
            200,
            200,
            429,
            200,
        ]


async def test_a_message_refused_for_the_rate_can_be_sent_again_under_its_id(tmp_path, desk):
    async with running_bot(tmp_path, config(top="limits: {messages_per_user: 1/h}")) as bot:
        await bot.say("bob", "whoami")
        assert (await bot.say("bob", "show ticket T-1", id="m1")).status == 429
        await bot.edit("1/h", "100/h")
        first, again = [await bot.say("bob", "show ticket T-1", id="m1") for _ in range(2)]
    assert first.status == 200 and first == again and len(desk.ran) == 1


async def test_a_slow_answer_is_202_and_arrives_after_the_cursor(tmp_path, desk, monkeypatch):
    release = asyncio.Event()

    @desk.domain.tool(action="query", examples=["count the backlog"], reply="There are 7.", timeout=60)
    async def backlog(ctx: ToolContext):
        await release.wait()

    async with running_bot(tmp_path, config()) as bot:
        await bot.say("alice", "whoami")
        monkeypatch.setattr(api, "WAIT_SECONDS", 0.05)
        waiting = await bot.say("alice", "count the backlog")
        assert waiting.status == 202
        release.set()
        await bot.heard("alice", "There are 7.")
        later = await bot.replies("alice", waiting["cursor"])
        assert later.text == "There are 7."
        assert (await bot.replies("alice", later["cursor"]))["replies"] == []


async def test_an_id_repeated_after_its_person_was_erased_runs_nothing(bot, monkeypatch):
    await bot.say("alice", "show ticket T-1", id="m1")
    await erase(bot.assistant, "alice", by="erin")
    with monkeypatch.context() as patch:
        patch.setattr(api, "WAIT_SECONDS", 0.05)
        assert (await bot.say("alice", "show ticket T-1", id="m1")).status == 202
    await bot.say("alice", "whoami")  # In the same session, so it ends after anything that the repeat began.
    assert len(await bot.audit("kind:turn")) == 2


async def test_a_turn_that_breaks_still_ends_in_a_reply(bot, monkeypatch):
    """Invariant 8."""
    with monkeypatch.context() as patch:
        patch.setattr(worker, "answer", None)
        answer = await bot.say("alice", "show ticket T-1")
    assert answer["intent"]["status"] == "failed" and answer["trace_id"] in answer.text
    assert (await bot.say("alice", "show ticket T-1")).calls == [("tickets.get", "ok")]


async def test_a_reply_template_that_breaks_still_shows_the_result(tmp_path, desk):
    async with running_bot(tmp_path, config(more='tools: [{name: tickets.get, reply: "{{ result.nope.x }}"}]')) as bot:
        assert "title: Printer jam" in (await bot.say("alice", "show ticket T-1")).text


async def test_whoami_and_reset(bot):
    assert "Alice Chen (alice)" in (await bot.say("alice", "Who am I?")).text
    before = await bot.say("alice", "show ticket T-5")
    assert "清空" in (await bot.say("alice", "重置")).text
    after = await bot.say("alice", "close it")
    assert after["session_id"] != before["session_id"] and not after.calls


async def test_health_and_unknown_routes(bot):
    statuses = [(await bot.http.get(bot.url + path)).status for path in ("/healthz", "/readyz", "/metrics")]
    assert statuses == [200] * 3
    for path in ("/nope", "/hooks/acme/nope", "/hooks/nobody/slack", "/hooks/acme/api"):
        assert (await (await bot.http.post(bot.url + path)).json())["error"]["code"] == "not_found"
    assert (await bot.http.get(f"{bot.url}/admin/acme/", allow_redirects=False)).headers["Location"] == "/admin/acme"
    assert "/chat/<tenant>" in await (await bot.http.get(f"{bot.url}/nope")).text()
    assert (await bot.request("GET", "messages"))["error"]["message"] == "This route takes POST."


async def test_a_backlog_is_not_taken_for_a_flood(tmp_path, desk):
    async with running_bot(tmp_path, config(top="limits: {messages_per_user: 1/min}")) as bot:
        for minutes in (10, 8, 6):
            earlier = replace(bot.assistant, clock=lambda minutes=minutes: bot.clock() - 60 * minutes)
            client = InboxClient(earlier, "api", "bob")
            assert (await client.result(await client.send("whoami"))).refusal is None


async def test_a_name_that_is_too_long_is_not_cut_to_someone_elses(tmp_path, desk):
    async with running_bot(tmp_path, config().replace("type: api,", "type: api, default_roles: support,")) as bot:
        assert (await bot.say("x" * 256, "whoami")).status == 200
        assert (await bot.replies("x" * 257)).status == 400


async def upload(bot, content, user="alice", name="ids.csv", **options):
    return await bot.request("POST", "files", params={"user": user, "name": name}, data=content, **options)


async def test_a_file_is_uploaded_whole_and_only_its_owner_can_send_it(bot):
    content = b"x" * LARGEST_FILE
    file_id = (await upload(bot, io.BytesIO(content), name="C:\\tmp\\订单.csv"))["id"]
    assert await bot.assistant.files.load("alice", file_id) == File(
        name="订单.csv", media_type="text/csv", content=content
    )
    small = (await upload(bot, b"%PDF", name="note.pdf"))["id"]
    assert (await bot.say("alice", "", files=[small])).status == 200
    assert "note.pdf" in (await bot.say("alice", "show ticket T-1", files=[small])).text
    assert (await bot.say("bob", "", files=[small])).status == 404
    assert (await bot.say("alice", "", files=[small] * 21)).status == 400


async def test_an_upload_that_cannot_be_kept_is_refused_with_the_reason(bot):
    async def endless():
        for _ in range(21):
            yield b"x" * 2**20

    form = aiohttp.FormData({"file": io.BytesIO(b"a")})
    refused = [
        await upload(bot, io.BytesIO(b"x" * (LARGEST_FILE + 1))),
        await upload(bot, endless()),
        await upload(bot, b""),
        await upload(bot, b"a", name=" "),
        await upload(bot, form),
        await upload(bot, b"a", user="nobody"),
        await upload(bot, b"a", headers={}),
    ]
    assert [(each.status, each["error"]["code"]) for each in refused] == [
        *[(413, "file_too_large")] * 2,
        (400, "file_empty"),
        (400, "file_name"),
        (400, "file_in_form"),
        (403, "no_role"),
        (401, "unauthorized"),
    ]
