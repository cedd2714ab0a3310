import pytest

from tests.fakes.business import recipe, status

ASK, DECIDE = "/v1/hr/messages", "/v1/hr/confirmations/c1"


@pytest.fixture
async def tools(declare, business):
    return await declare(recipe("connectors/agents.md", "agent", business.url))


async def test_the_other_bots_markdown_comes_back_as_plain_text(tools, business):
    text = "**12** days\\_left, see [the rules](https://example.com/r)\n\n| a | b |\n| - | - |\n| 1 | 2 |"
    business.on(ASK, {"replies": [{"text": text}]})

    result = await tools.call("hr.ask", request="leave?")
    assert result == {"text": "12 days_left, see the rules (https://example.com/r)\na | b\n1 | 2"}
    assert business.seen[0].json == {"user": "alice", "text": "leave?", "id": "call-1", "conversation": "acme.hr.ask.0"}
    assert business.seen[0].headers["X-Reach-Hops"] == "1"


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (status(410), ("CONFIRMATION_GONE", "refused")),
        (status(202, {"cursor": "1"}), ("STILL_WORKING", "unknown")),
        ({"replies": [{"text": "No days left."}], "calls": [{"status": "error"}]}, ("AGENT_REFUSED", "refused")),
        ({"replies": [{"text": "It may have run."}], "calls": [{"status": "unknown"}]}, ("AGENT_UNKNOWN", "unknown")),
        ({"something": "else"}, ("UNEXPECTED_RESPONSE", "unknown")),
    ],
)
async def test_a_remote_write_that_did_not_succeed_is_not_reported_as_done(tools, business, answer, verdict):
    business.on(DECIDE, answer)
    assert await tools.failure("hr.ask_confirm", confirmation="c1", text="Book leave?") == verdict
