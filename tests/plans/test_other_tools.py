"""Plans over tools whose items are bare numbers or addresses, where a column's values do not show what it is."""

from typing import Annotated, Literal

import pytest
from pydantic import Field

from reachbot import Domain, ToolContext
from tests.desk import plant
from tests.plans.stockroom import propose, stockroom, upload

MEMBERS = {1001: ("active", "gold"), 1002: ("expired", "gold"), 1003: ("expired", "basic")}


@pytest.fixture
async def bot(tmp_path):
    plant(tmp_path, gym := Domain("gym"))

    @gym.tool(action="query", examples=["list members", "list expired members", "show gold members"])
    async def members(
        ctx: ToolContext,
        status: Literal["active", "expired"] | None = None,
        plan: Literal["gold", "basic"] | None = None,
    ):
        """List members."""
        return [{"member_id": key} for key, row in MEMBERS.items() if {status, plan} <= {None, *row}]

    @gym.tool(action="update", examples=["freeze member 1001", "freeze the membership of 1002"])
    async def freeze(ctx: ToolContext, member_id: int):
        """Freeze a membership."""

    @gym.tool(action="update", examples=["move member 1001 to the gold plan", "switch member 1002 to basic"])
    async def change_plan(ctx: ToolContext, member_id: int, plan: Literal["gold", "basic"]):
        """Change a member's plan."""

    @gym.tool(action="update", examples=["give member 1001 5 guest passes", "add 2 guest passes to member 1002"])
    async def add_passes(ctx: ToolContext, member_id: int, passes: int):
        """Give a member guest passes."""

    @gym.tool(action="delete", examples=["unsubscribe ann@example.com", "please unsubscribe ben@example.com"])
    async def unsubscribe(ctx: ToolContext, email: Annotated[str, Field(json_schema_extra={"format": "email"})]):
        """Unsubscribe an address."""

    roles = {"staff": {"allow": ["*"]}, "reader": {}, "finance": {}}
    async with stockroom(tmp_path, domains={"gym": {}, "stock": {}}, roles=roles) as running:
        yield running


async def ask(bot, words, sheet=None):
    files = [await upload(bot, "list.csv", sheet.encode())] if sheet else []
    answer = await propose(bot, words, files=files, conversation=f"{hash((words, sheet))}")
    return answer, [set(each["params"].values()) for each in answer["calls"]]


async def test_items_in_words(bot):
    for words, expected in {
        "move members 1001, 1002, 1003 to gold": [{key, "gold"} for key in MEMBERS],
        "give members 1001, 1002 and 1003 10 guest passes each": [{key, 10} for key in MEMBERS],
        "add guest passes\n1001 10\n1002 20": [{1001, 10}, {1002, 20}],
        "move all expired members to basic": [{1002, "basic"}, {1003, "basic"}],
        "freeze the expired members": [{1002}, {1003}],
        "unsubscribe a@example.com and b@example.com": [{"a@example.com"}, {"b@example.com"}],
    }.items():
        assert (await ask(bot, words))[1] == expected, words


async def test_items_in_a_file(bot):
    for words, sheet, expected in (
        ("freeze these members", "No.,Member\n1,1001\n2,1002", [{1001}, {1002}]),
        ("change the plan of these", "member id,plan\n1001,basic\n1002,gold", [{1001, "basic"}, {1002, "gold"}]),
        ("add guest passes to these", "member id,passes\n1001,2\n1002,3", [{1001, 2}, {1002, 3}]),
        ("unsubscribe everyone in list.csv", "name,email\nA,a@example.com", [{"a@example.com"}]),
    ):
        assert (await ask(bot, words, sheet))[1] == expected, words


async def test_a_column_that_may_be_something_else_is_asked_about(bot):
    for words, sheet in (
        ("freeze these", "name,phone\nAnn,5550101\nBen,5550102"),
        ("credit these", "crate,credit %\nCR-1,10\nCR-2,20"),
        ("credit these", "crate,credited\nCR-1,10\nCR-2,20"),
        ("credit these", "crate,订单金额\nCR-1,10\nCR-2,20"),
    ):
        answer, calls = await ask(bot, words, sheet)
        assert not calls and answer.text.endswith("?"), sheet


async def test_a_column_that_was_not_read_is_named(bot):
    answer, _ = await ask(bot, "scrap these", "crate,decision\nCR-1,scrap\nCR-2,keep")
    assert "did not go by these columns of list.csv: decision" in answer.text


async def test_after_a_file_these_are_not_the_rows_of_an_older_list(bot):
    await bot.say("alice", "list crates")
    await propose(bot, "scrap these", files=[await upload(bot, "list.csv", b"CR-1\nCR-2")])
    assert len((await propose(bot, "credit 5 each on these"))["calls"]) <= 2
