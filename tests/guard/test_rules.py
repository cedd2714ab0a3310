"""Invariant 4: the guard judges the tool and its final arguments, and fails closed."""

import pytest

from reachbot._config.problems import ConfigError
from reachbot._guard.rules import matching
from tests.desk import call, config
from tests.harness import running_bot


def test_a_star_spans_dots_and_nothing_else_is_special():
    names = ["finance.eu.invoice.delete", "finance.delete", "financeXaXdelete", "orders.get", "orders.get_all"]
    assert matching(["finance.*.delete", "orders.get"], names) == {"finance.eu.invoice.delete", "orders.get"}
    assert not matching([], names)


async def test_only_roles_grant(tmp_path, desk):
    async with running_bot(tmp_path, config('{tools: ["*"], confirm: false}')) as bot:
        answer = await bot.say("bob", "close ticket T-1")
        assert answer.calls == [("tickets.close", "denied")]
        assert "permission" in answer.text
        (entry,) = await bot.audit("kind:call")
        assert (entry.user, entry.tool, entry.status) == ("bob", "tickets.close", "denied")
    assert desk.ran == []


async def test_people_are_offered_only_their_own_tools(tmp_path, desk):
    async with running_bot(tmp_path, config("{tools: [tickets.credit], deny: true}")) as bot:
        bob, alice = (await bot.say("bob", "help")).text, (await bot.say("alice", "/help")).text
    assert "tickets.get" in bob and "tickets.close" not in bob
    assert "tickets.close" in alice and "tickets.credit" not in alice


async def test_deny_wins_and_gives_its_message_before_any_preview(tmp_path, desk):
    rules = ("{tools: [tickets.credit], confirm: false}", '{tools: ["*.credit"], deny: true, message: Ask finance.}')
    async with running_bot(tmp_path, config(*rules)) as bot:
        called = await call(bot, "erin", "tickets.credit", ticket_id="T-1")
    assert (called.status, called.said, desk.ran) == ("denied", "Ask finance.", [])


async def test_rules_see_defaults_and_coerced_numbers(tmp_path, desk):
    async with running_bot(tmp_path, config('{tools: [tickets.credit], when: "args.amount >= 10", deny: true}')) as bot:
        assert (await call(bot, "alice", "tickets.credit", ticket_id="T-1")).status == "denied"
        assert (await call(bot, "alice", "tickets.credit", ticket_id="T-1", amount="600")).status == "denied"
        assert (await call(bot, "alice", "tickets.credit", ticket_id="T-1", amount=9)).status == "pending"


@pytest.mark.parametrize(
    "when",
    [
        "user.level > 3",
        "user.level",
        "preview.total > 5",
        "args.region > 5",
        "args.nope == 1",
        "1 / 0",
        "user.__class__",
    ],
)
async def test_a_rule_that_cannot_be_evaluated_denies(tmp_path, desk, when):
    async with running_bot(tmp_path, config(f'{{tools: [tickets.get], when: "{when}", confirm: false}}')) as bot:
        called = await call(bot, "alice", "tickets.get", ticket_id="T-1")
    assert (called.status, called.code, desk.ran) == ("denied", "RULE_FAILED", [])


async def test_now_is_in_the_persons_zone(tmp_path, desk):
    text = config('{tools: [tickets.get], when: "now.utcoffset().seconds == 28800", deny: true}')
    async with running_bot(tmp_path, text.replace("bob: {", "bob: {timezone: Asia/Shanghai, ")) as bot:
        assert (await call(bot, "bob", "tickets.get", ticket_id="T-1")).status == "denied"
        assert (await call(bot, "alice", "tickets.get", ticket_id="T-1")).status == "ok"


async def test_request_holds_the_follow_ups_too_whatever_their_case(tmp_path, desk):
    async with running_bot(tmp_path, config("""{tools: ["*"], when: "'urgent' in request", confirm: true}""")) as bot:
        assert (await bot.say("alice", "show ticket, ＵＲＧＥＮＴ"))["intent"]["status"] == "ask_user"
        asked = await bot.say("alice", "T-7")
        assert asked.calls == [("tickets.get", "pending")] and desk.ran == []
        assert "Printer jam" in (await bot.decide("alice", asked.confirmation)).text
        assert (await bot.say("alice", "show ticket T-8")).calls == [("tickets.get", "ok")]


async def test_a_waiver_holds_unless_another_rule_asks(tmp_path, desk):
    rules = (
        "{tools: [tickets.close], confirm: false}",
        """{tools: ["*"], when: "args.ticket_id == 'T-2'", confirm: true}""",
    )
    async with running_bot(tmp_path, config(*rules)) as bot:
        waived = await bot.say("alice", "close ticket T-1")
        assert (waived.calls, waived.text) == ([("tickets.close", "ok")], "Ticket T-1 is closed.")
        assert (await bot.say("alice", "close ticket T-2")).calls == [("tickets.close", "pending")]
    assert desk.writes == [("close", "T-1", None)]


async def test_a_rate_is_for_each_person(tmp_path, desk):
    async with running_bot(tmp_path, config("{tools: [tickets.get], rate: 2/minute}")) as bot:
        codes = [(await call(bot, "alice", "tickets.get", ticket_id="T-1")).code for _ in range(3)]
        assert codes == [None, None, "RATE_LIMITED"]
        assert (await call(bot, "bob", "tickets.get", ticket_id="T-1")).status == "ok"


async def test_a_private_tool_is_neither_offered_nor_run_in_a_group(tmp_path, desk):
    async with running_bot(tmp_path, config("{tools: [tickets.get], private: true}")) as bot:
        alice = bot.assistant.directory.people["alice"]
        assert bot.assistant.guard.offered(alice, group=True) == {"tickets.close", "tickets.credit"}
        assert (await call(bot, "alice", "tickets.get", group=True, ticket_id="T-1")).code == "PRIVATE_ONLY"
        assert (await call(bot, "alice", "tickets.get", ticket_id="T-1")).status == "ok"


async def test_a_bound_argument_is_overwritten_for_inherited_roles_too(tmp_path, desk):
    async with running_bot(
        tmp_path, config('{tools: ["tickets.*"], for_roles: staff, bind: {region: user.region}}')
    ) as bot:
        await call(bot, "alice", "tickets.get", ticket_id="T-1", region="West")
        await call(bot, "erin", "tickets.get", ticket_id="T-1", region="West")
        assert (await call(bot, "carol", "tickets.get", ticket_id="T-1")).status == "denied"
    assert desk.ran == [("get", "T-1", "East"), ("get", "T-1", "West")]


@pytest.mark.parametrize("values", [["''"], ["none"], ["' '"], ["'East'", "'West'"]])
async def test_an_empty_or_conflicting_binding_denies(tmp_path, desk, values):
    rules = [f'{{tools: [tickets.get], bind: {{region: "{value}"}}}}' for value in values]
    async with running_bot(tmp_path, config(*rules)) as bot:
        assert (await call(bot, "alice", "tickets.get", ticket_id="T-1")).code == "UNBOUND"


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("{tools: [tickets.get], bind: {team: user.team}}", "tickets.get has no argument team"),
        ('{tools: [tickets.get], when: "args.amount >", deny: true}', "cannot be read"),
        ('{tools: [tickets.get], when: "arg.amount > 1", deny: true}', "did you mean args?"),
        ("{tools: [tickets.get], bind: {region: East}}", "quote it if it is text"),
        ('{tools: [tickets.credit], when: "preview.credited", bind: {region: user.region}}', "cannot use preview"),
    ],
)
async def test_a_rule_that_could_never_work_is_a_config_error(tmp_path, desk, rule, says):
    with pytest.raises(ConfigError) as raised:
        async with running_bot(tmp_path, config(rule)):
            pass
    assert says in str(raised.value)
    assert raised.value.problems[0].path[:4] == ("tenants", "acme", "guard", 0)


async def test_someone_who_asks_beyond_their_binding_is_told(tmp_path, desk):
    async with running_bot(tmp_path, config("{tools: [tickets.get], bind: {region: user.region}}")) as bot:
        said = [
            (await call(bot, "alice", "tickets.get", ticket_id="T-1", region=each)).said
            for each in ("West", "east", None)
        ]
    assert ["limited to region East" in each for each in said] == [True, False, False]
