"""Tool functions as people write them."""

import functools
from contextlib import AsyncExitStack
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import Field

from reachbot import Domain, File, ToolError
from reachbot._tools.arguments import settle
from reachbot._tools.instances import open_domain
from reachbot._tools.registry import schema_validator


@pytest.fixture
async def declare():
    async with AsyncExitStack() as stack:

        async def declare(function, preview=None):
            domain = Domain("shop")
            domain.tool(action="update", name="t")(function).preview(preview)
            return (await stack.enter_async_context(open_domain(domain, "shop", None))).tools["shop.t"]

        yield declare


async def call(tool, **given):
    validator = schema_validator(tool.parameters)
    return await tool.run(None, settle(tool, given, validator, today=date(2026, 3, 11), find_recipient=None))


async def test_a_field_may_stand_in_place_of_a_default(declare):
    def order(
        ctx,
        sku: str = Field(description="Its code.", pattern=r"^A\d$"),
        count: int = Field(2, le=5),
        tags: list[str] = Field(default_factory=list),  # noqa: B008 - the style under test
    ):
        return [sku, count, tags]

    tool = await declare(order)
    assert (tool.parameters["required"], tool.properties["sku"]["description"]) == (["sku"], "Its code.")
    assert await call(tool, sku="a1") == ["A1", 2, []]
    with pytest.raises(ToolError, match="count"):
        await call(tool, sku="A1", count=6)


async def test_a_default_gives_the_type_where_there_is_no_annotation(declare):
    tool = await declare(lambda ctx, words, limit=10, share=0.5, force=False: [words, limit, share, force])
    assert await call(tool, words=7) == ["7", 10, 0.5, False]
    assert await call(tool, words="x", limit="3", force="false") == ["x", 3, 0.5, False]


async def test_a_decimal_may_have_a_default(declare):
    def charge(ctx, fee: Decimal = Decimal("1.10")):
        return fee == Decimal("1.10")

    assert await call(await declare(charge)) is True


async def test_types_that_only_a_type_checker_imports_may_annotate_the_context_and_the_result(declare):
    def due(ctx: "ToolContext", day: "date") -> "Invoice":  # noqa: F821 - as under TYPE_CHECKING
        return day.year

    assert await call(await declare(due), day="2026-01-31") == 2026


async def test_a_coroutine_under_a_plain_decorator_is_awaited(declare):
    async def close(ctx, day: "date"):
        return day.year

    @functools.wraps(close)
    def logged(*args, **kwargs):
        return close(*args, **kwargs)

    assert await call(await declare(logged), day="2026-01-31") == 2026


def forgetful(ticket_id: str, reason: str): ...
def forgetful_in_quotes(ticket_id: "int"): ...
def forgetful_with_a_field(ticket_id: Annotated[str, Field(min_length=1)]): ...


@pytest.mark.parametrize("function", [forgetful, forgetful_in_quotes, forgetful_with_a_field, lambda ctx, a, /: a])
async def test_a_function_that_could_not_be_called_rightly_is_refused_at_the_start(declare, function):
    with pytest.raises(ValueError, match="must take the context first"):
        await declare(function)


async def test_a_preview_takes_only_the_arguments_of_its_tool(declare):
    with pytest.raises(ValueError, match="takes ticket, which its tool does not"):
        await declare(lambda ctx, ticket_id: None, preview=lambda ctx, ticket: None)


async def test_free_text_with_a_pattern_is_not_respelt_as_an_identifier_is(declare):
    def comment(ctx, text: Annotated[str, Field(pattern=r"\S")]):
        return text

    assert await call(await declare(comment), text="面积：10m²，已核对") == "面积：10m²，已核对"


async def test_an_argument_typed_as_a_file_arrives_loaded(declare):
    def report(ctx, shot: Annotated[File, Field(description="The screen.")], log: File | None = None):
        """Report a fault."""
        return [shot.content.decode(), log and log.name]

    async def load(argument):
        return File(name=argument.partition("/")[2], media_type="text/plain", content=b"bytes")

    tool, context = await declare(report), SimpleNamespace(file=load)
    assert tool.properties == {
        "shot": {"type": "string", "format": "file", "description": "The screen."},
        "log": {"type": "string", "format": "file"},
    }
    assert await tool.run(context, {"shot": "1/a.png"}) == ["bytes", None]
    assert await tool.run(context, {"shot": "1/a.png", "log": "2/b.log"}) == ["bytes", "b.log"]
