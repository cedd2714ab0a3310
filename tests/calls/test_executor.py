"""Every kind of tool runs under the same timeout, retries, breaker, cap, cache and checks."""

import asyncio
import json
import threading
from decimal import Decimal

import pytest

from reachbot import BackendError, Domain, File, ToolContext, ToolError
from reachbot._calls.execution import executor
from reachbot._calls.execution.breaker import Breaker
from reachbot._calls.replies.excerpts import Excerpt
from tests.desk import call, config, plant
from tests.harness import running_bot, until


@pytest.fixture
def lab(tmp_path, desk, monkeypatch):
    """A domain for the test to fill, which only erin may use."""
    monkeypatch.setattr(executor, "_LONGEST_BACKOFF", 0.001)
    domain = Domain("lab")
    plant(tmp_path, domain)
    return domain


def lab_bot(folder, *rules, more=""):
    return running_bot(folder, config(*rules, more=more).replace("{tickets: {}}", "{tickets: {}, lab: {}}"))


async def confirmed(bot, tool, **arguments):
    return await bot.decide("erin", (await call(bot, "erin", tool, **arguments)).call.id)


async def test_a_timeout_is_worded_as_one_with_its_trace_id(tmp_path, lab):
    @lab.tool(action="query", timeout=0.05, examples=["weather in the lab"])
    async def weather(ctx: ToolContext):
        await asyncio.Event().wait()

    async with lab_bot(tmp_path) as bot:
        answer = await bot.say("erin", "weather in the lab")
    assert answer.calls == [("lab.weather", "timeout")]
    assert "timed out" in answer.text and answer["trace_id"] in answer.text and "not found" not in answer.text


async def test_a_blocking_tool_holds_up_neither_the_loop_nor_other_tools(tmp_path, lab):
    """Invariant 10."""
    entered, release = [], threading.Event()

    @lab.tool(action="query", timeout=60, concurrency=3)
    def block(ctx: ToolContext):
        entered.append(threading.current_thread())
        release.wait()

    async with lab_bot(tmp_path) as bot:
        blocked = [asyncio.create_task(call(bot, "erin", "lab.block")) for _ in range(10)]
        try:
            await until(lambda: len(entered) == 3)
            assert (await bot.do("alice", "close ticket T-1")).calls == [("tickets.close", "ok")]
            assert len(entered) == 3 and threading.main_thread() not in entered
        finally:
            release.set()
        assert {called.status for called in await asyncio.gather(*blocked)} == {"ok"}


@pytest.mark.parametrize(
    ("action", "idempotent", "error", "tries", "status"),
    [
        ("query", False, BackendError("DOWN", "down", may_have_run=True), 2, "ok"),
        ("query", False, ToolError("NO", "no"), 1, "error"),
        ("update", False, BackendError("DOWN", "down", may_have_run=False), 1, "error"),
        ("update", False, BackendError("DROPPED", "dropped", may_have_run=True), 1, "unknown"),
        ("update", False, KeyError("bug"), 1, "unknown"),
        ("update", False, SystemExit(1), 1, "unknown"),
        ("update", True, BackendError("DROPPED", "dropped", may_have_run=True), 2, "ok"),
    ],
)
async def test_only_idempotent_calls_are_retried(tmp_path, lab, action, idempotent, error, tries, status):
    ids = []

    @lab.tool(action=action, idempotent=idempotent)
    async def flaky(ctx: ToolContext):
        ids.append(ctx.invocation_id)
        if len(ids) == 1:
            raise error

    async with lab_bot(tmp_path, "{tools: [lab.flaky], confirm: true}") as bot:
        assert (await confirmed(bot, "lab.flaky")).calls == [("lab.flaky", status)]
    assert ids == ids[:1] * tries


async def test_a_refusal_after_a_doubtful_try_leaves_the_outcome_unknown(tmp_path, lab):
    errors = [ToolError("ALREADY", "It is already paid."), BackendError("DROPPED", "dropped", may_have_run=True)]

    @lab.tool(action="update", idempotent=True)
    async def pay(ctx: ToolContext):
        raise errors.pop()

    async with lab_bot(tmp_path) as bot:
        assert (await confirmed(bot, "lab.pay")).calls == [("lab.pay", "unknown")]


def test_the_breaker_opens_above_half_and_lets_one_probe_through():
    now = [100.0]
    breaker = Breaker(lambda: now[0])
    for failed in (False, False, False, True, True, True):
        breaker.record(failed=failed)
    assert breaker.admits()
    breaker.record(failed=True)
    assert not breaker.admits()
    now[0] += 10
    assert [breaker.admits(), breaker.admits()] == [True, False]
    breaker.record(failed=True)
    now[0] += 10
    assert breaker.admits()
    breaker.record(failed=False)
    assert breaker.admits() and not breaker.is_open


def test_the_breaker_forgets_failures_after_thirty_seconds():
    now = [100.0]
    breaker = Breaker(lambda: now[0])
    for _ in range(20):
        now[0] += 10
        breaker.record(failed=True)
    assert not breaker.is_open


async def test_faults_open_the_breaker_and_refusals_do_not(tmp_path, lab, desk):
    tries = []

    @lab.tool(action="query", retries=0)
    async def broken(ctx: ToolContext):
        tries.append(1)
        raise RuntimeError("its words are not for the person")

    async with lab_bot(tmp_path) as bot:
        calls = [await call(bot, "erin", "lab.broken") for _ in range(7)]
        assert [each.code for each in calls] == ["TOOL_FAILED"] * 5 + ["BREAKER_OPEN"] * 2
        assert len(tries) == 5 and "its words" not in calls[0].said
        assert {(await call(bot, "erin", "tickets.get", ticket_id="T-404")).code for _ in range(7)} == {"NOT_FOUND"}


async def test_the_cache_is_for_each_person_and_a_related_write_clears_it(tmp_path, desk):
    async with running_bot(tmp_path, config(more="tools: [{name: tickets.get, cache: 1m}]")) as bot:

        async def reads_after(user):
            await call(bot, user, "tickets.get", ticket_id="T-1")
            return sum(each[0] == "get" for each in desk.ran)

        assert [await reads_after(user) for user in ("alice", "alice", "bob")] == [1, 1, 2]
        await bot.do("carol", "close ticket T-1")
        assert [await reads_after("alice"), await reads_after("alice")] == [3, 3]
        bot.clock.ahead = 61
        assert await reads_after("alice") == 4


async def test_a_fallback_passes_the_guard_itself(tmp_path, lab, desk):
    @lab.tool(action="query", retries=0)
    async def lookup(ctx: ToolContext, ticket_id: str):
        raise BackendError("DOWN", "The lab is down.", may_have_run=False)

    rule = """{tools: [tickets.get], when: "args.ticket_id == 'T-2'", deny: true}"""
    async with lab_bot(tmp_path, rule, more="tools: [{name: lab.lookup, fallback: {tool: tickets.get}}]") as bot:
        assert "Printer jam" in (await call(bot, "erin", "lab.lookup", ticket_id="T-1")).said
        assert "The lab is down." in (await call(bot, "erin", "lab.lookup", ticket_id="T-2")).said
    assert desk.ran == [("get", "T-1", None)]


async def test_a_tool_reads_through_the_guard_and_can_only_propose_a_write(tmp_path, lab, desk):
    @lab.tool(action="query")
    async def relay(ctx: ToolContext, tool: str, ticket_id: str, propose: bool = False):
        return ctx.propose(tool, ticket_id=ticket_id) if propose else await ctx.read(tool, ticket_id=ticket_id)

    rules = (
        '{tools: ["*"], confirm: false}',
        """{tools: [tickets.get], when: "args.ticket_id == 'T-2'", deny: true}""",
    )
    async with lab_bot(tmp_path, *rules) as bot:
        assert (await call(bot, "erin", "lab.relay", tool="tickets.get", ticket_id="T-1")).result[
            "title"
        ] == "Printer jam"
        assert (await call(bot, "erin", "lab.relay", tool="tickets.get", ticket_id="T-2")).code == "DENIED"
        assert (await call(bot, "erin", "lab.relay", tool="tickets.close", ticket_id="T-1")).code == "NEEDS_PERSON"
        proposed = await call(bot, "erin", "lab.relay", tool="tickets.close", ticket_id="T-1", propose=True)
        assert proposed.outcome.follow_ups[0].call.state == "pending"
    assert desk.ran == [("get", "T-1", None)]


@pytest.mark.parametrize(
    ("action", "fails", "arrives"), [("send", False, True), ("send", True, False), ("query", False, False)]
)
async def test_a_message_leaves_only_from_a_write_that_succeeded(tmp_path, lab, action, fails, arrives):
    @lab.tool(action=action)
    def note(ctx: ToolContext):
        ctx.send(ctx.recipient("bob"), "*hello*", files=[File(name="a b.txt", media_type="text/plain", content=b"hi")])
        if fails:
            raise ToolError("NO", "no")

    async with lab_bot(tmp_path, "{tools: [lab.note], confirm: true}") as bot:
        await confirmed(bot, "lab.note")
        replies = (await bot.replies("bob"))["replies"]
        assert [reply["text"] for reply in replies] == [r"\*hello\*"] * arrives
        for reply in replies:
            url, headers = bot.url + reply["files"][0]["url"], {"Authorization": f"Bearer {bot.token}"}
            assert await (await bot.http.get(url, headers=headers)).read() == b"hi"
            assert (await bot.http.get(url.replace("bob", "alice"), headers=headers)).status == 404


@pytest.mark.parametrize(
    "result",
    [{"total": "many"}, {"total": float("nan")}, {"total": 1, "note": "x" * 11_000_000}],
    ids=["drift", "nan", "huge"],
)
async def test_a_bad_result_is_an_error_and_never_data(tmp_path, lab, result):
    @lab.tool(action="query")
    async def count(ctx: ToolContext):
        return result

    tool = "tools: [{name: lab.count, returns: {type: object, properties: {total: {type: number}}}}]"
    async with lab_bot(tmp_path, more=tool) as bot:
        called = await call(bot, "erin", "lab.count")
    assert (called.status, called.result) == ("error", None) and "many" not in called.said


async def test_a_long_result_is_cut_to_its_fields_masked_and_paged(tmp_path, lab):
    @lab.tool(action="query", examples=["list the lab samples"], sensitive=["card"])
    async def samples(ctx: ToolContext):
        return {
            "data": {
                "rows": [{"id": f"S{n}", "card": "4111", "cost": Decimal("1.5"), "junk": "j"} for n in range(1, 13)]
            }
        }

    async with lab_bot(tmp_path, more="tools: [{name: lab.samples, fields: [id, card, cost]}]") as bot:
        pages = [(await bot.say("erin", text)).text for text in ("list the lab samples", "more", "下一页")]
    assert "| S5 | \\*\\*\\* | 1.5 |" in pages[0] and "S6" not in pages[0] and "1–5 of 12" in pages[0]
    assert "S6" in pages[1] and "S12" in pages[2] and "更多" not in pages[2]
    assert not any("4111" in page or "junk" in page for page in pages)


@pytest.mark.parametrize(
    "result",
    [
        [{"id": n, "text": "word " * 50} for n in range(200)],
        {"rows": [{f"field{k}": "值" * 40 for k in range(40)} for _ in range(12)]},
        {f"key{n}": "v" * 100 for n in range(500)},
        {"body": "文" * 50_000},
        {"a": "x" * 25_000, "b": "y" * 25_000},
    ],
    ids=["many rows", "wide rows", "many keys", "long text", "two texts"],
)
def test_fifty_kilobytes_become_under_two(result):
    assert len(json.dumps(result, ensure_ascii=False).encode()) > 50_000
    assert len(json.dumps(Excerpt.of(result).value, ensure_ascii=False, separators=(",", ":")).encode()) < 2000


async def test_a_large_result_is_not_cached(tmp_path, lab):
    runs = []

    @lab.tool(action="query", cache=60)
    async def dump(ctx: ToolContext, size: int):
        runs.append(size)
        return "x" * size

    async with lab_bot(tmp_path) as bot:
        for size in (10, 10, 200_000, 200_000):
            await call(bot, "erin", "lab.dump", size=size)
    assert runs == [10, 200_000, 200_000]


async def test_an_unknown_tool_draws_only_permitted_neighbours(tmp_path, desk):
    async with running_bot(tmp_path, config()) as bot:
        called = await call(bot, "bob", "tickets.clos")
    assert called.code == "UNKNOWN_TOOL" and called.said.endswith("may use: tickets.get")


async def test_a_background_tool_gets_ten_minutes_unless_it_says_otherwise(tmp_path, lab):
    @lab.tool(action="query", background=True)
    async def long(ctx: ToolContext): ...

    tools = "tools: [{name: tickets.get, background: true}, {name: tickets.close, background: true, timeout: 5s}]"
    async with lab_bot(tmp_path, more=tools) as bot:
        timeouts = [
            bot.assistant.registry[name].timeout
            for name in ("lab.long", "tickets.get", "tickets.close", "tickets.credit")
        ]
    assert timeouts == [600, 600, 5, 10]
