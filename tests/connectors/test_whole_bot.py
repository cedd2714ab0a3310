"""Declared tools behind the real guard, executor and API."""

import asyncio
import re
import sqlite3
import sys
from contextlib import AsyncExitStack, closing
from textwrap import dedent, indent

import psutil
import pytest

from tests.fakes import business_mcp
from tests.fakes.business import Issuer, drop, hang, raw, recipe, status
from tests.fakes.model import FakeModel, call, calls
from tests.harness import TOKEN, running_bot, until

PEOPLE = f"""
channels: {{api: {{type: api, token: {TOKEN}}}}}
roles: {{staff: {{allow: ["*"]}}}}
users: {{alice: {{roles: [staff], attributes: {{region: East}}}}}}
"""
ORDERS = """
domains:
  orders:
    database: sqlite:///../orders.db
    table: orders
    id_pattern: 'SO-\\d+'
    columns: {id: id, total: total, region: region}
guard: [{tools: ["orders.*"], bind: {region: user.region}}]
"""
PARCEL = {"data": {"parcel": {"status": "in transit"}}}


@pytest.fixture
async def start(tmp_path):
    async with AsyncExitStack() as stack:

        async def start(*parts, tenant="acme", top="", people=PEOPLE):
            (folder := tmp_path / tenant).mkdir()
            keys = indent("\n".join(map(dedent, (people, *parts))), "    ")
            return await stack.enter_async_context(running_bot(folder, f"{top}\ntenants:\n  {tenant}:\n{keys}"))

        yield start


@pytest.fixture
def parcels(start, business):
    def parcels(options="retries: 0"):
        entry = "{name: hours, description: Hours., action: query, examples: [when is the shop open], reply: 9 to 5"
        text = recipe("connectors.md", "Connect your systems", business.url)
        business.on("/hours", {})
        return start(text + indent(options, "    ") + f"\n  - {entry}, http: {{url: '{business.url}/hours'}}}}")

    return parcels


async def test_a_refund_goes_to_the_payment_api_once_though_its_first_answer_is_lost(start, business, tmp_path):
    with closing(sqlite3.connect(tmp_path / "orders.db")) as database:
        rows = "('SO-1', 80, 'East'), ('SO-2', 80, 'West')"
        database.executescript(
            f"CREATE TABLE orders (id TEXT, total REAL, region TEXT); INSERT INTO orders VALUES {rows}"
        )
    business.on("/token", issuer := Issuer("payments_secret"))
    business.on("/refunds", drop, issuer.guarding({"id": "RF-1"}), status(402))
    bot = await start(ORDERS, recipe("connectors/recipes.md", "Refunds through a payment API", business.url))

    assert (await bot.say("alice", "refund 500 on order SO-1")).calls == [("orders.refund", "error")]
    assert (await bot.say("alice", "refund 50 on order SO-2")).calls == [("orders.refund", "error")]
    asked = await bot.say("alice", "refund 50 on order SO-1")
    assert "Refund 50.00 on order SO-1?" in asked.text
    assert not business.at("/refunds")

    done = await bot.decide("alice", asked.confirmation)
    assert done.text == "Refunded 50.00 on order SO-1. The provider's reference is RF-1."
    first, second = business.at("/refunds")
    assert first.json == second.json == {"order": "SO-1", "amount": 50, "requested_by": "alice"}
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] == done["calls"][0]["invocation_id"]
    assert re.fullmatch(f"00-0{{16}}{done['trace_id']}-[0-9a-f]{{16}}-01", first.headers["traceparent"])
    assert (await bot.do("alice", "refund 20 on order SO-1")).text == "The payment provider declined this refund."


async def test_an_article_reaches_two_sites_and_the_third_is_reported_as_down(start, business):
    business.on("/posts", {"link": "https://blog.example.com/spring"})
    business.on("/campaigns", status(503))
    business.on("/pages", {"page": 7})
    article, sites = {"title": "Spring sale", "text": "All 20% off"}, ("blog", "newsletter", "intranet")
    async with FakeModel(respond=lambda _: "Noted.") as model:
        model.script(calls(*(call(f"publish__{site}", **article) for site in sites)))
        text = recipe("connectors/recipes.md", "One article to three sites", business.url)
        bot = await start(text, top=f"models: {{main: {model.settings()}}}")
        asked = await bot.say("alice", 'Publish "Spring sale" everywhere: All 20% off')
        cards = [reply["confirmation"]["id"] for reply in asked["replies"] if reply["confirmation"]]
        blog, newsletter, intranet = [await bot.decide("alice", card) for card in cards]

    outcomes = [*blog.calls, *newsletter.calls, *intranet.calls]
    assert outcomes == [("publish.blog", "ok"), ("publish.newsletter", "error"), ("publish.intranet", "ok")]
    assert "https://blog.example.com/spring" in blog.text
    assert "The newsletter service is down" in newsletter.text
    assert "page 7" in intranet.text
    post, campaign, page = business.seen
    assert post.json["content"] == campaign.form["text"] == page.form["file"][2] == "All 20% off"


async def test_a_hung_backend_holds_up_no_other_tool(parcels, business):
    business.on("*", hang)
    bot = await parcels("retries: 0\ntimeout: 10m")
    asking = [asyncio.create_task(bot.say("alice", "track PK-1", conversation=f"c{n}")) for n in range(10)]
    await until(lambda: len(business.seen) == 10)
    assert (await bot.say("alice", "when is the shop open")).text == "9 to 5"

    for seen in business.at("/parcels/PK-1"):
        drop(seen)
    assert {answer["calls"][0]["code"] for answer in await asyncio.gather(*asking)} == {"CONNECTION_LOST"}
    assert len(business.at("/parcels/PK-1")) == 10


async def test_a_timeout_is_worded_as_one_and_has_a_trace_id(parcels, business):
    business.on("*", hang)
    bot = await parcels("retries: 0\ntimeout: 100ms")
    answer = await bot.say("alice", "track PK-2")
    assert answer.calls == [("parcels.track", "timeout")]
    assert "timed out" in answer.text
    assert answer["trace_id"] in answer.text


async def test_a_flapping_backend_is_retried(parcels, business):
    business.on("*", status(503), PARCEL)
    assert (await (await parcels("retries: 1")).say("alice", "track PK-1")).text == "Parcel PK-1 is in transit."


async def test_a_failing_backend_is_rested_and_then_tried_again(parcels, business):
    business.on("*", status(503))
    bot = await parcels()
    codes = [(await bot.say("alice", "track PK-1"))["calls"][0]["code"] for _ in range(6)]
    assert (codes, len(business.seen)) == (["BACKEND_ERROR"] * 5 + ["BREAKER_OPEN"], 5)

    business.on("*", PARCEL)
    bot.clock.ahead += 11
    assert (await bot.say("alice", "track PK-1")).calls == [("parcels.track", "ok")]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (raw(b" " * 11_000_000), "larger than 10 MiB"),
        ({"data": {"shipment": {"status": "drifted"}}}, "whether the system has changed"),
        ({"data": {"parcel": {"state": "drifted"}}}, "a form that I can't trust"),
    ],
)
async def test_an_oversized_or_drifting_answer_is_a_clear_error_and_never_data(parcels, business, answer, words):
    business.on("*", answer)
    reply = await (await parcels()).say("alice", "track PK-1")
    assert reply.calls == [("parcels.track", "error")]
    assert words in reply.text
    assert "drifted" not in reply.text


async def test_a_script_that_writes_is_killed_at_its_timeout(start):
    script = "script: {command: [sleep, '600']}"
    bot = await start(f"tools: [{{name: a, description: x, action: send, timeout: 200ms, examples: [ring], {script}}}]")
    before = set(psutil.Process().children())
    assert (await bot.do("alice", "ring")).calls == [("a", "unknown")]
    await until(lambda: set(psutil.Process().children()) <= before)


def handing_to(bot):
    text = recipe("connectors/agents.md", "agent", bot.url).replace("hr_bot_token", TOKEN)
    return text.replace("/v1/hr", f"/v1/{bot.tenant}")


async def test_another_bot_answers_as_the_same_person_and_its_confirmation_comes_back(start, business):
    business.on("/days", {"days": 12})
    business.on("/book", {"id": "L-1"})
    leave = f"""
    tools:
      - {{name: leave.days, description: Days left., action: query, examples: [how many days of leave do I have],
          reply: "You have **{{{{ result.days }}}}** days.", http: {{url: "{business.url}/days"}}}}
      - {{name: leave.book, description: Book leave., action: create, examples: [book leave for me],
          confirm_text: Book a day off?, reply: "Booked as {{{{ result.id }}}}.", http: {{url: "{business.url}/book"}}}}
    """
    hr = await start(leave, tenant="hr")
    bot = await start(handing_to(hr), people=PEOPLE.replace("users: {", "users: {bob: {roles: [staff]}, "))
    assert await bot.runtime.tenants["acme"].version.declared.check_live() == []

    assert (await bot.say("alice", "how many days of leave do I have")).text == "You have 12 days."
    assert (await bot.say("bob", "how many days of leave do I have")).calls == [("hr.ask", "error")]
    asked = await bot.say("alice", "book leave for me")
    assert "Book a day off?" in asked.text
    assert (await bot.decide("bob", asked.confirmation)).status == 403
    assert not business.at("/book")

    assert (await bot.decide("alice", asked.confirmation)).text == "Booked as L-1."
    assert [(seen.target, seen.headers["X-Reach-User"]) for seen in business.seen] == [
        ("/days", "alice"),
        ("/book", "alice"),
    ]


async def test_bots_that_hand_a_request_to_each_other_stop(start):
    hr = await start("# tools", tenant="hr")
    bot = await start(handing_to(hr))
    await hr.edit("# tools", indent(handing_to(bot), "    ").lstrip())
    assert "too often" in (await bot.say("alice", "how many days of leave do I have")).text


async def test_an_mcp_servers_tools_join_a_running_bot(start):
    command = [sys.executable, "-P", business_mcp.__file__]
    bot = await start(
        f"mcp_servers: {{notes: {{command: {command}, tools: {{add: {{examples: ['note \"buy milk\"']}}}}}}}}"
    )
    await until(lambda: "notes.add" in bot.assistant.registry)
    assert (await bot.do("alice", 'add a note "call Bob"')).calls == [("notes.add", "ok")]


async def test_a_model_clears_a_field_of_a_record_with_a_long_id(start, business):
    business.on("*", {})
    parameters = "{properties: {id: {type: [integer, 'null']}, owner: {type: [string, 'null']}}, required: [id]}"
    http = f"{{method: PATCH, url: '{business.url}/tickets/{{id}}'}}"
    entry = f"{{name: assign, description: Assign a ticket., action: update, parameters: {parameters}, http: {http}}}"
    async with FakeModel() as model:
        model.call("assign", id="9223372036854775807", owner=None).respond = lambda _: "Done."
        bot = await start(f"tools: [{entry}]", top=f"models: {{main: {model.settings()}}}")
        asked = await bot.say("alice", "nobody should own ticket 9223372036854775807 any more")
        assert "owner" in asked.text.lower()
        await bot.decide("alice", asked.confirmation)
    assert [(seen.target, seen.json) for seen in business.seen] == [("/tickets/9223372036854775807", {"owner": None})]
