from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field

from reachbot import Domain, Period, ToolContext, ToolError
from reachbot._tools.arguments import settle
from reachbot._tools.instances import open_domain
from reachbot._tools.registry import Registry, wire_name


class Colour(Enum):
    RED = "red"


class Line(BaseModel):
    sku: str


def even(number):
    if number % 2:
        raise ValueError("it must be even")
    return number


domain = Domain("shop")


@domain.tool(action="update")
async def order(
    ctx: ToolContext,
    code: Annotated[str, Field(pattern=r"^SO-\d{3}$", description="Its number.")],
    note: str | None = None,
    price: Decimal | None = None,
    pairs: Annotated[int, AfterValidator(even)] = 2,
    speed: Literal["slow", "fast"] = "slow",
    colour: Colour | None = None,
    period: Period | None = None,
    lines: list[Line] | None = None,
    json: bool = False,
):
    """Place an order."""
    return {
        "price": price,
        "colour": colour,
        "first": period and period.first,
        "skus": [line.sku for line in lines or ()],
    }


@pytest.fixture
async def tool():
    async with open_domain(domain, "shop", None) as instance:
        yield instance.tools["shop.order"]


def settled(tool, **given):
    return settle(tool, given, Registry([tool]).validator(tool.name), today=date(2026, 3, 11), find_recipient=None)


def test_the_signature_is_the_schema(tool):
    assert (tool.description, tool.parameters["required"]) == ("Place an order.", ["code"])
    assert tool.properties["code"] == {"type": "string", "pattern": r"^SO-\d{3}$", "description": "Its number."}
    assert [tool.properties[name]["type"] for name in ("note", "price", "colour")] == ["string", "number", "string"]


async def test_a_tool_gets_python_values_and_returns_json(tool):
    arguments = settled(tool, code="SO-001", price="1.50", colour="RED", period="last week", lines='[{"sku": "a"}]')
    assert arguments["period"] == "2026-03-02..2026-03-08"
    assert await tool.run(None, arguments) == {"price": 1.5, "colour": "red", "first": "2026-03-02", "skus": ["a"]}


@pytest.mark.parametrize(
    ("name", "given", "final"),
    [
        ("code", "ｓｏ－００１\n", "SO-001"),
        ("note", 12, "12"),
        ("pairs", "4", 4),
        ("pairs", 4.0, 4),
        ("pairs", None, 2),
        ("json", "True", True),
    ],
)
def test_what_has_one_reading_is_respelt(tool, name, given, final):
    assert settled(tool, **{"code": "SO-001", name: given})[name] == final


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("code", "SO-0011"),
        ("code", "SO-001\nx"),
        ("code", None),
        ("pairs", 3),
        ("pairs", 2.5),
        ("pairs", True),
        ("price", "1,200"),
        ("price", float("inf")),
        ("speed", "quick"),
        ("period", "soonish"),
        ("note", "\ud800"),
        ("invented", 1),
    ],
)
def test_anything_else_is_refused_by_name(tool, name, given):
    with pytest.raises(ToolError, match=name):
        settled(tool, **{"code": "SO-001", name: given})


@pytest.mark.parametrize("name", ["orders.get", "a." + "b" * 100, "订单.查询"])
def test_wire_names_fit_every_model_api(name):
    assert wire_name(name).isascii() and wire_name(name).replace("_", "").isalnum() and len(wire_name(name)) <= 64
