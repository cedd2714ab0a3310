import pytest

from tests.fakes.business import recipe, status


def error(code):
    return {"errors": [{"message": "It failed", "extensions": {"code": code}}]}


async def test_the_recipe_sends_arguments_as_variables_and_errors_inside_a_200_are_errors(declare, business):
    found = {"data": {"customer": {"name": "Birch Books", "plan": "gold"}}}
    business.on("/graphql", found, {"data": {"customer": None}}, found | error("FORBIDDEN"), {"ok": True})
    tools = await declare(recipe("connectors/web.md", "graphql", business.url))

    assert await tools.reply("customers.find", id="C-7") == "Birch Books is on the gold plan."
    assert business.seen[0].json["variables"] == {"id": "C-7"}
    assert await tools.failure("customers.find", id="C-8") == ("NOT_FOUND", "refused")
    assert await tools.failure("customers.find", id="C-9") == ("REFUSED", "refused")
    assert tools.message == "This customer belongs to another team."
    assert await tools.failure("customers.find", id="C-9") == ("UNEXPECTED_RESPONSE", "unknown")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (status(400, error("GRAPHQL_VALIDATION_FAILED")), "refused"),
        ({"data": None, **error("OTHER")}, "unknown"),
        ({"data": None, **error("LOCKED")}, "refused"),
        (status(500, error("OTHER")), "unknown"),
    ],
)
async def test_a_mutation_that_failed_after_it_began_is_unknown_unless_the_admin_knows_the_code(
    tool, business, answer, outcome
):
    business.on("/", answer)
    keys = f"graphql: {{url: '{business.url}', query: 'mutation {{ close }}', errors: {{LOCKED: It is locked.}}}}"
    assert (await (await tool(keys, "update")).failure("t"))[1] == outcome
