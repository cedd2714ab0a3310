"""Whatever schema comes in, it goes out in a form that each provider takes."""

from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot._connectors.schemas import normalize_parameters
from reachbot._model.schemas import provider_schema
from reachbot._model.tools import tool_definition
from tests.fakes.model_schemas import schema_faults

KINDS = st.sampled_from(["string", "integer", "array", "object", "null"])
PLAIN = {
    "type": KINDS | st.lists(KINDS, min_size=1, max_size=3, unique=True),
    "nullable": st.booleans(),
    "enum": st.lists(st.sampled_from(["a", 1, None]), min_size=1, max_size=3, unique=True),
    "pattern": st.sampled_from([r"^\d+$", r"(?<x>a)", r"\p{L}"]),
    "exclusiveMinimum": st.booleans(),
    "$ref": st.sampled_from(["#/definitions/D", "#/properties/a", "#"]),
}


def nested(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    holders = {"items": inner | several, "properties": st.fixed_dictionaries({"p": inner | st.booleans()})}
    return st.fixed_dictionaries(
        {}, optional={**PLAIN, **holders, **dict.fromkeys(["anyOf", "oneOf", "allOf"], several)}
    )


SCHEMAS = st.recursive(st.fixed_dictionaries({}, optional=PLAIN), nested, max_leaves=4)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SCHEMAS, SCHEMAS)
def test_every_provider_takes_what_was_let_in(argument, shared):
    schema = {"type": "object", "properties": {"a": argument}, "definitions": {"D": shared}}
    offered = tool_definition("t", "A test.", normalize_parameters(schema, lenient=True))["function"]["parameters"]
    for provider, dialect in {"openai": "openai", "gemini": "gemini", "llama_cpp": "grammar"}.items():
        assert list(schema_faults(provider_schema(offered, dialect), provider)) == []
