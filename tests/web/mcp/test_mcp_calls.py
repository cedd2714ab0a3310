"""A person's tools through the SDK's own client."""

import asyncio
import base64
import json

import pytest

from reachbot import File, ToolContext
from reachbot._cli.review_mcp import mcp_warnings
from reachbot._turn.client import InboxClient
from tests.desk import TicketId
from tests.harness import running_bot, until
from tests.web.mcp.clients import call, client_of, config

pytestmark = pytest.mark.usefixtures("desk")


async def cards(bot, user="alice"):
    """Those that were sent to the web chat, without their redraws."""
    messages, _ = await InboxClient(bot.assistant, "web", user).inbox.read(0)
    return [message for _, message in messages if message.card and not message.redraw]


async def outcome(client, asked):
    async def ended():
        answer = await call(client, "reach.status", id=asked["id"])
        return answer["status"] != "waiting" and answer

    return await until(ended)


@pytest.mark.parametrize(("mode", "era"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_client_gets_the_tools_of_its_persons_roles(tmp_path, desk, mode, era):
    async with running_bot(tmp_path, config()) as bot:
        async with client_of(bot, "bob", mode) as bob:
            assert bob.protocol_version == era
            assert [tool.name for tool in (await bob.list_tools()).tools] == ["tickets.get", "reach.status"]
            read = await bob.call_tool("tickets.get", {"ticket_id": "T-1"})
            assert read.structured_content["result"] == {"title": "Printer jam", "tenant": "acme"}
            assert json.loads(read.content[0].text) == read.structured_content
            assert (await call(bob, "tickets.close", ticket_id="T-1"))["code"] == "NOT_PERMITTED"
            assert (await call(bob, "tickets.get", ticket_id="nine"))["code"] == "INVALID_ARGUMENTS"
            assert (await call(bob, "tickets.get", ticket_id="T-404"))["message"] == "There is no such ticket."
            assert (await call(bob, "no.such"))["code"] == "UNKNOWN_TOOL"
        async with client_of(bot, "erin", mode) as erin:
            tools = {tool.name: tool.annotations for tool in (await erin.list_tools()).tools}
            assert list(tools) == ["tickets.close", "tickets.credit", "tickets.get", "reach.status"]
            assert (tools["tickets.get"].read_only_hint, tools["tickets.close"].destructive_hint) == (True, True)
            source = {"tool": "tickets.get", "arguments": {"ticket_id": "T-1"}}
            assert (await call(erin, "results.export", source=source))["code"] == "NOT_PERMITTED"
        entries = await bot.audit("kind:call")
        assert [(each.user, each.channel, each.status) for each in entries[:2]] == [
            ("bob", "mcp", "ok"),
            ("bob", "mcp", "denied"),
        ]


async def test_bound_arguments_and_hidden_fields_are_neither_named_nor_shown(tmp_path, desk):
    @desk.domain.tool(action="query")
    async def search(ctx: ToolContext, phone: str | None = None, region: str | None = None, text: str = ""):
        """Find tickets."""
        ctx.attach(File(name="all.csv", media_type="text/csv", content=b"555-0100"))
        return [{"region": region, "phone": "555-0100"}]

    rule = {"tools": ["tickets.*"], "for_roles": ["support"], "bind": {"region": "user.region"}, "hide": ["phone"]}
    async with running_bot(tmp_path, config(rule)) as bot:
        async with client_of(bot, "alice") as alice:
            listed = {tool.name: tool for tool in (await alice.list_tools()).tools}["tickets.search"]
            assert list(listed.input_schema["properties"]) == ["text"]
            found = await alice.call_tool("tickets.search", {"region": "West"})
            assert (found.structured_content["result"], len(found.content)) == ([{"region": "East"}], 1)
            assert "East" in found.structured_content["message"]
            assert (await call(alice, "tickets.search", phone="555"))["code"] == "HIDDEN_FIELD"
        async with client_of(bot, "erin") as erin:
            _, attached = (await erin.call_tool("tickets.search", {})).content
            assert base64.b64decode(attached.resource.blob) == b"555-0100"


async def test_a_write_waits_for_one_card_whatever_is_waived_and_runs_once(tmp_path, desk):
    waiver = {"tools": ["tickets.close"], "confirm": False}
    async with running_bot(tmp_path, config(waiver)) as bot, client_of(bot, "alice") as alice:
        assert (await call(alice, "tickets.close", ticket_id="T-1", confirm=True))["code"] == "INVALID_ARGUMENTS"
        asked, *repeats = await asyncio.gather(*(call(alice, "tickets.close", ticket_id="t-1") for _ in range(4)))
        assert (asked["status"], asked["link"]) == ("waiting", f"{bot.url}/chat/acme")
        assert {each["id"] for each in repeats} == {asked["id"]}
        (card,) = await cards(bot)
        assert desk.writes == []
        async with client_of(bot, "erin") as erin:
            assert (await call(erin, "reach.status", id=asked["id"]))["code"] == "NOT_FOUND"

        await InboxClient(bot.assistant, "web", "alice").click(card.card.buttons[0].value)
        assert (await outcome(alice, asked))["status"] == "ok"
        await bot.heard("alice", "T-1 is closed")

        assert (await call(alice, "tickets.close", ticket_id="T-1"))["id"] != asked["id"]
        assert "already done once" in (await cards(bot))[1].text
        assert desk.writes == [("close", "T-1", None)]


@pytest.mark.parametrize("when", ["'urgent' in request", "{{ request | length > 9 }}", "chat.channel == 'mcp'"])
async def test_a_rule_about_the_words_or_the_channel_still_holds_after_the_click(tmp_path, desk, when):
    rule = {"tools": ["tickets.close"], "when": when, "approvers": {"roles": ["admin"]}}
    async with running_bot(tmp_path, config(rule)) as bot, client_of(bot, "alice") as alice:
        asked = await call(alice, "tickets.close", ticket_id="T-1")
        await bot.decide("alice", asked["id"])
        (approval,) = await until(lambda: cards(bot, "erin"))
        again = await call(alice, "tickets.close", ticket_id="T-1")
        assert (again["id"], again["waiting_for"], len(await cards(bot))) == (asked["id"], "approval", 1)

        await InboxClient(bot.assistant, "web", "erin").click(approval.card.buttons[1].value, reason="Not yet")
        rejected = await outcome(alice, asked)
        assert (rejected["status"], "Not yet" in rejected["message"], desk.writes) == ("aborted", True, [])


async def test_a_request_is_followed_to_its_new_card_when_its_facts_change(tmp_path, desk):
    async with running_bot(tmp_path, config()) as bot, client_of(bot, "alice") as alice:
        asked = await call(alice, "tickets.credit", ticket_id="T-1")
        desk.credited = 77
        await bot.decide("alice", asked["id"])
        renewed = (await cards(bot))[-1].card.id
        assert renewed != asked["id"]
        assert (await call(alice, "reach.status", id=asked["id"]))["id"] == renewed
        assert (await call(alice, "tickets.credit", ticket_id="T-1"))["id"] == renewed
        assert desk.writes == []


async def test_a_write_that_a_read_proposes_waits_too(tmp_path, desk):
    @desk.domain.tool(action="query")
    async def triage(ctx: ToolContext, ticket_id: TicketId):
        """Look at a ticket, and offer to close it."""
        ctx.propose("tickets.close", ticket_id=ticket_id)
        return {"stale": True}

    waiver = {"tools": ["*"], "confirm": False}
    async with running_bot(tmp_path, config(waiver)) as bot, client_of(bot, "alice") as alice:
        answers = await asyncio.gather(*(call(alice, "tickets.triage", ticket_id="T-1") for _ in range(3)))
        (card,) = await cards(bot)
        assert [(each["result"], each["proposed"][0]["id"]) for each in answers] == [
            ({"stale": True}, card.card.id)
        ] * 3
        assert desk.writes == []


async def test_calls_count_toward_the_persons_limits(tmp_path):
    limited = {**json.loads(config({"tools": ["tickets.get"], "rate": "1/h"})), "limits": {"messages_per_user": "3/h"}}
    async with running_bot(tmp_path, json.dumps(limited)) as bot, client_of(bot, "bob") as bob:
        codes = [(await call(bob, tool, ticket_id="T-1")).get("code") for tool in ["tickets.get"] * 2 + ["no.such"] * 2]
        assert codes == [None, "RATE_LIMITED", "UNKNOWN_TOOL", "RATE_LIMITED"]
        assert (await bot.say("bob", "show ticket T-1")).status == 429


async def test_a_read_that_a_rule_about_the_words_covers_waits_and_check_says_so(tmp_path, desk):
    rule = {"tools": ["tickets.*"], "when": "'purge' in request", "confirm": True}
    async with running_bot(tmp_path, config(rule)) as bot, client_of(bot, "alice") as alice:
        assert ["even tickets.get waits" in each.message for each in mcp_warnings(bot.assistant)] == [True]
        assert (await bot.say("alice", "show ticket T-2")).calls == [("tickets.get", "ok")]
        asked = await call(alice, "tickets.get", ticket_id="T-1")
        assert asked["status"] == "waiting"
        await bot.decide("alice", asked["id"])
        assert (await outcome(alice, asked))["result"]["title"] == "Printer jam"

        await bot.edit('"confirm": true}', '"confirm": true}, {"tools": ["tickets.get"], "hide": ["title"]}')
        assert (await outcome(alice, asked))["result"] == {"tenant": "acme"}
