import pytest

from reachbot._model.schemas import provider_schema
from reachbot._model.tools import tool_definition
from tests.fakes.model import PROVIDERS, fail
from tests.fakes.model_schemas import schema_faults
from tests.model.helpers import ASK, talking

AWKWARD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "tags": {"type": ["array", "null"]},
        "point": {"type": "array", "prefixItems": [{"type": "number"}, {"type": "array"}], "items": False},
        "id": {"type": "string", "pattern": r"^(?P<kind>SO)-\d+$", "x-label": "order"},
        "name": {"type": "string", "pattern": r"\S", "maxLength": 65535},
        "size": {"oneOf": [{"enum": [1, 2]}, {"const": "big"}, {"type": "null"}]},
        "either": {"type": ["string", "array"]},
        "tree": {"allOf": [{"$ref": "#/$defs/Tree"}]},
        "pattern": {"type": "integer", "exclusiveMinimum": 0},
    },
    "anyOf": [{"required": ["id"]}, {"required": ["name", "size"]}],
    "$defs": {"Tree": {"properties": {"leaves": {"type": "array"}, "left": {"$ref": "#/$defs/Tree"}}}},
}


@pytest.mark.parametrize(
    ("kind", "settings"), [(kind, {}) for kind in PROVIDERS] + [("llama_cpp", {"provider": "generic"})]
)
async def test_every_provider_takes_an_awkward_schema(kind, settings):
    async with talking(kind, **settings) as (fake, client):
        fake.say("OK")
        await client.complete(ASK, [tool_definition("t", "A test.", AWKWARD)])
    sent = fake.requests[0]["tools"][0]["function"]["parameters"]
    assert sent["properties"].keys() == AWKWARD["properties"].keys()
    assert (sent["description"], fake.violations) == ("Give id, or name and size.", [])


@pytest.mark.parametrize("provider", ["openai", "gemini", "llama_cpp"])
def test_the_fake_refuses_it_as_it_stands(provider):
    assert list(schema_faults(AWKWARD, provider))


@pytest.mark.parametrize(
    ("pattern", "sent"),
    [
        (r"^SO-\d{4}$", "^SO-[0-9]{4}$"),
        (r"^(?:A|B)[\dA-F]+\.\d$", r"^(A|B)[0-9A-F]+\.[0-9]$"),
        (r"^[^,]+$", "^[^,]+$"),
        (r"^\w+$", None),
        (r"^a$|^b$", None),
        (r"^(?!0)\d+$", None),
        (r"\d", None),
    ],
)
def test_a_grammar_gets_the_same_pattern_or_only_hears_of_it(pattern, sent):
    schema = provider_schema({"properties": {"a": {"pattern": pattern}}}, "grammar")["properties"]["a"]
    assert schema == ({"pattern": sent} if sent else {"description": f"It matches {pattern}"})


async def test_the_check_offers_every_tool_and_names_the_one_that_is_refused():
    tools = [tool_definition(f"tool_{number}", "A test.", {}) for number in range(200)]
    async with talking() as (fake, client):
        fake.respond = lambda body: fail(400, "Bad schema") if "'tool_7'" in str(body) else "OK"
        assert await client.check(tools) == ["when offered tool_7: HTTP 400: Bad schema"]
    offered = {tool["function"]["name"] for body in fake.requests for tool in body["tools"]}
    assert (len(offered - {"ping"}), fake.violations) == (200, [])
