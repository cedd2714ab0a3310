"""Other people's schemas, whichever way they come in."""

import json
import sys

import pytest

from reachbot import ToolError
from tests.fakes import business_plain_mcp
from tests.fakes.business_plain_mcp import over_http

BIG = 9223372036854775807
DEFINITIONS = {"Count": {"type": "integer"}, "Line": {"properties": {"count": {"$ref": "#/definitions/Count"}}}}
WRONG = "INVALID_ARGUMENTS"


@pytest.fixture(params=["declared", "mcp"])
def sent(request, declare, business):
    """Offers a write with this schema, and gives a function from arguments to what its system gets."""

    async def sent(schema):
        if request.param == "mcp":
            business.on("/", over_http({"t": {"type": "object", **schema}}))
            tools = await declare(f"mcp_servers: {{s: {{url: '{business.url}/', timeout: 60s}}}}")
            await tools.declared.settled()
        else:
            business.on("/", lambda seen: {"arguments": seen.json})
            entry = {"name": "s.t", "description": "A test.", "action": "update", "http": {"url": f"{business.url}/"}}
            tools = await declare(f"tools: [{json.dumps({**entry, 'parameters': schema})}]")

        async def call(**given):
            try:
                return (await tools.call("s.t", **given))["arguments"]
            except ToolError as error:
                return error.code

        return call

    return sent


@pytest.mark.parametrize(
    ("schema", "given", "final", "refused"),
    [
        ({"type": "string", "pattern": r"^(?<kind>SO)-(?<n>\d)\k<n>$"}, "so-11", "SO-11", "SO-12"),
        (
            {"type": "array", "items": [{"type": "integer"}, {}], "additionalItems": False},
            ["1", "2"],
            [1, "2"],
            [1, 2, 3],
        ),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, "0.5", 0.5, 0),
        ({"type": "number", "maximum": 9, "exclusiveMaximum": False}, 9, 9, 10),
        ({"type": ["integer", "null"]}, "5", 5, "five"),
        ({"type": ["integer", "string"]}, "5", "5", True),
        ({"anyOf": [{"$ref": "#/definitions/Count"}, {"type": "null"}], "default": None}, None, None, "5.5"),
        ({"type": "string", "enum": ["x"], "nullable": True}, None, None, "y"),
        ({"$ref": "#/definitions/Count"}, str(BIG), BIG, float(BIG)),
        ({"type": "string"}, BIG, str(BIG), float(BIG)),
        (
            {"type": "array", "items": {"$ref": "#/definitions/Line"}},
            '[{"count": "2"}]',
            [{"count": 2}],
            [{"count": "x"}],
        ),
        ({"$ref": "#/properties/other/anyOf/0"}, "true", True, 1),
        ({"type": "object", "dependencies": {"x": ["y"]}}, {"y": 1}, {"y": 1}, {"x": 1}),
    ],
)
async def test_an_argument_works_as_its_schema_means(sent, schema, given, final, refused):
    other = {"anyOf": [{"type": "boolean"}, {"type": "null"}]}
    draft = {"$schema": "http://json-schema.org/draft-04/schema#", "definitions": DEFINITIONS}
    call = await sent({**draft, "properties": {"a": schema, "other": other}})
    assert [await call(a=given), await call(a=refused), await call(other=True)] == [
        {"a": final},
        WRONG,
        {"other": True},
    ]


async def test_the_arguments_of_a_top_level_choice_are_the_tools(sent):
    by_id = {"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["by", "id"]}
    by_name = {"properties": {"by": {"const": "name"}, "name": {"default": "x"}}, "required": ["by", "name"]}
    call = await sent({"anyOf": [by_id, {"$ref": "#/$defs/ByName"}], "$defs": {"ByName": by_name}})
    assert await call(by="id", id="7") == {"by": "id", "id": 7}
    assert await call(by="name", name="Ann") == {"by": "name", "name": "Ann"}
    assert await call(by="name", id=7) == WRONG


async def test_a_form_clears_a_field_with_an_empty_value(tool, business):
    business.on("/", {})
    parameters = "parameters: {properties: {a: {type: [string, 'null']}, b: {type: [string, 'null']}}}"
    tools = await tool(f"{parameters}, http: {{url: '{business.url}/', encoding: form}}", "update")
    await tools.call("t", a=None)
    assert business.seen[0].body == b"a="


async def test_a_servers_slips_are_forgiven_and_a_hopeless_tool_takes_no_other_with_it(declare, business):
    slips = {"a": {"type": "String", "pattern": r"\p{L}", "required": True, "description": None}, "b": {"type": "any"}}
    listed = {"slips": {"properties": slips}, "lost": {"properties": {"a": {"$ref": "#/nowhere"}}}}
    business.on("/", over_http({name: {"type": "object", **schema} for name, schema in listed.items()}))
    tools = await declare(f"mcp_servers: {{s: {{url: '{business.url}/', timeout: 60s}}}}")
    await tools.declared.settled()
    assert tools.names == {"s.slips"}
    assert (await tools.call("s.slips", a=1, b=2))["arguments"] == {"a": "1", "b": 2}
    assert (await tools.failure("s.slips", b=2))[0] == WRONG


async def test_definitions_are_what_the_first_release_computed(declare, tmp_path):
    """A card holds its tool's definition, and runs only while that stays. These are from commit d3f6663."""
    properties = {
        "owner": {"anyOf": [{"$ref": "#/$defs/Name"}, {"type": "null"}], "default": None},
        "count": {"type": ["integer", "null"]},
        "note": {"type": "string", "nullable": True},
    }
    schema = {"type": "object", "properties": properties, "$defs": {"Name": {"type": "string"}}}
    schema |= {"$schema": "http://json-schema.org/draft-07/schema#", "anyOf": [{"properties": {"more": {}}}]}
    listed = {
        "stock.set": schema,
        "open": {"type": "object", "properties": {"a": True, "b": False}},
        "restated": schema,
    }
    (tmp_path / "tools.json").write_text(json.dumps(listed))
    (tmp_path / "server").write_text(f"#!/bin/sh\nexec '{sys.executable}' -P '{business_plain_mcp.__file__}'")
    (tmp_path / "server").chmod(0o755)
    entry = {"description": "A test.", "action": "update", "parameters": schema}
    config = {
        "tools": [
            {"name": "web", **entry, "http": {"url": "http://127.0.0.1/tickets"}},
            {"name": "rpc", **entry, "grpc": {"target": "127.0.0.1:1", "method": "shop.Stock/Set"}},
        ],
        "mcp_servers": {
            "s": {
                "command": ["./server"],
                "tools": {"restated": {"parameters": {"properties": {"a": {"type": ["string", "null"]}}}}},
            }
        },
    }
    tools = await declare(json.dumps(config))
    await tools.declared.settled()
    assert {name: tools[name].definition for name in tools.names} == {
        "rpc": "0a6b72524c158b993b9a1f5be43318bf",
        "s.open": "5851140e13b6662f16eeebadfa85eb8e",
        "s.restated": "9bce4d1d801171d35a2ccba0528eed82",
        "s.stock_set": "7e89f4a22cbcc0ed01651ff0b3ce1159",
        "web": "b9fa2af7647988f3b91ef075df4264e5",
    }
