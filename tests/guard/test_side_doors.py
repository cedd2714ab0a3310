"""A rule also holds where one tool leads to another: a preview, a fallback, a cache."""

import asyncio
from typing import Annotated

import pytest
from pydantic import Field

from reachbot import BackendError, Domain, ToolContext
from reachbot._config.problems import ConfigError
from tests.desk import TicketId, call, config, plant
from tests.harness import running_bot

BIND = "{tools: [lab.main], for_roles: [support], bind: {region: user.region}}"
REGION = "parameters: {properties: {ticket_id: {type: string}, region: {type: string}}}"


@pytest.fixture
def lab(tmp_path, desk):
    domain = Domain("lab")
    plant(tmp_path, domain)

    @domain.tool(action="query")
    async def everywhere(ctx: ToolContext, ticket_id: str = "", pin: str = ""):
        return "every region"

    return domain


def lab_bot(folder, *rules, tools=""):
    text = config(*rules, more=f"tools: [{tools}]").replace("{tickets: {}}", "{tickets: {}, lab: {}}")
    return running_bot(folder, text.replace('["tickets.*"]', '["tickets.*", "lab.*"]'))


def down():
    raise BackendError("DOWN", "The lab is down.", may_have_run=False)


def sql(name, action, statement, more=""):
    connector = f"sql: {{database: 'sqlite:///x.db', statement: '{statement}'}}"
    return f"{{name: {name}, description: A test., action: {action}, {REGION}, {connector}, {more}}}"


@pytest.mark.parametrize(
    "tools",
    [
        sql("lab.main", "query", "SELECT :ticket_id"),
        sql("lab.main", "delete", "DELETE FROM t", "preview: lab.everywhere"),
        sql("lab.main", "delete", "DELETE FROM t", "preview: lab.look") + "," + sql("lab.look", "query", "SELECT 1"),
        sql("lab.main", "delete", "DELETE FROM t"),
        f"{{name: lab.main, {REGION}}}",
    ],
    ids=["not sent", "preview lacks it", "preview drops it", "own preview lacks it", "function lacks it"],
)
async def test_a_binding_that_would_limit_nothing_is_a_config_error(tmp_path, lab, tools):
    @lab.tool(action="delete")
    async def main(ctx: ToolContext, ticket_id: str): ...

    @main.preview
    async def before(ctx: ToolContext, ticket_id: str): ...

    with pytest.raises(ConfigError, match="would limit nothing"):
        async with lab_bot(tmp_path, BIND, tools=tools):
            pass


async def test_a_binding_may_be_enforced_by_the_preview_alone(tmp_path, lab, desk):
    async with lab_bot(tmp_path, BIND, tools=sql("lab.main", "delete", "DELETE FROM t", "preview: tickets.get")) as bot:
        assert (await call(bot, "alice", "lab.main", ticket_id="T-1", region="West")).status == "pending"
    assert desk.ran == [("get", "T-1", "East")]


@pytest.mark.parametrize(("fallback", "said"), [("lab.everywhere", "The lab is down."), ("tickets.get", "in East")])
async def test_a_fallback_stands_in_only_if_it_takes_the_binding(tmp_path, lab, fallback, said):
    @lab.tool(action="query", retries=0)
    async def main(ctx: ToolContext, ticket_id: str, region: str = ""):
        down()

    async with lab_bot(tmp_path, BIND, tools=f"{{name: lab.main, fallback: {{tool: {fallback}}}}}") as bot:
        assert said in (await call(bot, "alice", "lab.main", ticket_id="T-1")).said
        assert (await call(bot, "erin", "lab.main", ticket_id="T-1")).outcome.stand_in.ending.status == "ok"


@pytest.mark.parametrize("good_previews", [0, 1])
async def test_a_failed_preview_is_no_way_round_an_approval(tmp_path, lab, good_previews):
    left = iter(range(good_previews))

    @lab.tool(action="delete", retries=0)
    async def main(ctx: ToolContext, ticket_id: str): ...

    @main.preview
    async def before(ctx: ToolContext):
        if next(left, None) is None:
            down()

    rule = "{tools: [lab.main], approvers: {roles: [admin]}}"
    async with lab_bot(tmp_path, rule, tools="{name: lab.main, fallback: {tool: tickets.close}}") as bot:
        asked = await call(bot, "alice", "lab.main", ticket_id="T-1")
        said = (await bot.decide("alice", asked.call.id)).text if good_previews else asked.said
    assert "The lab is down." in said and "Close ticket" not in said


@pytest.mark.parametrize("link", ["preview: lab.everywhere", "action: query, fallback: {tool: lab.everywhere}"])
async def test_a_sensitive_argument_stays_masked_in_the_tool_that_it_is_handed_to(tmp_path, lab, link):
    @lab.tool(action="query" if "query" in link else "update", retries=0, sensitive=["pin"])
    async def main(ctx: ToolContext, pin: str):
        down()

    async with lab_bot(tmp_path, tools=f"{{name: lab.main, {link}}}") as bot:
        await call(bot, "alice", "lab.main", pin="4711")
        (entry,) = await bot.audit("tool:lab.everywhere")
    assert entry.arguments["pin"] == "***"


async def test_a_refusal_does_not_quote_a_sensitive_field_inside_an_argument(tmp_path, lab):
    inner = "{type: object, maxProperties: 1, properties: {pin: {type: string, maxLength: 3}}}"
    tool = f"{{name: lab.everywhere, sensitive: [pin], parameters: {{properties: {{pay: {inner}}}}}}}"
    async with lab_bot(tmp_path, tools=tool) as bot:
        for pay in ({"pin": "4711"}, {"pin": "471", "other": 1}):
            refused = await call(bot, "alice", "lab.everywhere", pay=pay)
            assert refused.code == "INVALID_ARGUMENTS" and "471" not in refused.said


async def test_the_cache_carries_nothing_private_into_a_group_and_nothing_past_a_new_mask(tmp_path, lab):
    @lab.tool(action="query", cache=60)
    async def main(ctx: ToolContext):
        return await ctx.read("tickets.get", ticket_id="T-1")

    async with lab_bot(tmp_path, "{tools: [tickets.get], private: true}") as bot:
        assert "Printer jam" in (await call(bot, "alice", "lab.main")).said
        assert (await call(bot, "alice", "lab.main", group=True)).code == "PRIVATE_ONLY"
        await bot.edit("tools: []", "tools: [{name: lab.main, sensitive: [title]}]")
        assert "Printer jam" not in (await call(bot, "alice", "lab.main")).said


async def test_a_binding_that_caps_an_argument_lets_the_capped_write_run(tmp_path, lab, desk):
    async with lab_bot(tmp_path, '{tools: [tickets.credit], when: "args.amount > 50", bind: {amount: "50"}}') as bot:
        asked = await call(bot, "alice", "tickets.credit", ticket_id="T-1", amount=300)
        assert (await bot.decide("alice", asked.call.id)).calls == [("tickets.credit", "ok")]
    assert desk.credited == 50


async def test_a_binding_is_judged_on_what_other_bindings_set(tmp_path, lab, desk):
    rules = (
        """{tools: [tickets.get], when: "'mine' in request", bind: {ticket_id: "'T-9'"}}""",
        """{tools: [tickets.get], when: "args.ticket_id == 'T-9'", bind: {region: user.region}}""",
    )
    async with lab_bot(tmp_path, *rules) as bot:
        await call(bot, "alice", "tickets.get", request="mine", ticket_id="T-1", region="West")
    assert desk.ran == [("get", "T-9", "East")]


@pytest.mark.parametrize(("first", "second"), [(str, str), (TicketId, Annotated[str, Field(pattern="^L-")])])
async def test_calls_under_a_rule_on_the_preview_run_one_at_a_time(tmp_path, lab, first, second):
    paid = []

    @lab.tool(action="update")
    async def main(ctx: ToolContext, ticket_id: first, line: second):
        await asyncio.sleep(0.2)
        paid.append(ticket_id)

    @main.preview
    async def before(ctx: ToolContext):
        return {"paid": len(paid)}

    async with lab_bot(tmp_path, '{tools: [lab.main], when: "preview.paid > 0", deny: true}') as bot:
        cards = {
            "alice": await call(bot, "alice", "lab.main", ticket_id="T-1", line="L-1"),
            "carol": await call(bot, "carol", "lab.main", line="L-1", ticket_id="T-1"),
        }
        await asyncio.gather(*(bot.decide(user, asked.call.id) for user, asked in cards.items()))
    assert paid == ["T-1"]


@pytest.mark.parametrize(
    "http",
    [
        "url: 'http://127.0.0.1/t?region=all'",
        "url: 'http://127.0.0.1/t', query: {region: all}",
        "url: 'http://127.0.0.1/t?region=all', query: {region: '{region}'}",
    ],
)
async def test_a_bound_argument_that_a_fixed_query_overrides_is_a_config_error(tmp_path, lab, http):
    tool = f"{{name: lab.main, description: A test., action: query, {REGION}, http: {{{http}}}}}"
    with pytest.raises(ConfigError, match="would limit nothing"):
        async with lab_bot(tmp_path, BIND, tools=tool):
            pass
