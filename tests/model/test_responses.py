import pytest

from reachbot._model.tokens import estimate_tokens
from tests.fakes.model import call, garbage
from tests.model.helpers import ASK, TOOLS, failure, talking, with_results

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBORw0K" * 100_000}}
SHOWN = {"role": "user", "content": [{"type": "text", "text": "这是什么？"}, PICTURE]}


@pytest.mark.parametrize(
    ("settings", "refusals"),
    [({"api": "responses"}, 0), ({"name": "gpt-6-astra"}, 0), ({"name": "our-astra", "provider": "generic"}, 2)],
)
async def test_tools_work_through_the_responses_api(settings, refusals):
    async with talking(**settings) as (fake, client):
        fake.calls(call("orders__get", order_id="SO-1"), call("orders__get"), text="Looking.").say("Shipped.")
        first = await client.complete(ASK, TOOLS)
        second = await client.complete(with_results(ASK, first), TOOLS)
    assert [one.arguments for one in first.calls] == [{"order_id": "SO-1"}, {}]
    assert (first.text, second.text, len(fake.violations)) == ("Looking.", "Shipped.", refusals)
    assert fake.paths[refusals:] == ["/v1/responses"] * 2
    assert (fake.requests[-1]["store"], fake.requests[-1]["tools"][0]["strict"]) == (False, False)


async def test_reasoning_goes_back_within_its_turn_and_is_not_stored():
    async with talking(api="responses", max_output_tokens=99, extra_body={"reasoning_effort": "low"}) as (fake, client):
        fake.call("orders__get").say("Shipped.").say("Welcome.")
        history = with_results(ASK, await client.complete(ASK, TOOLS))
        history += [(await client.complete(history, TOOLS)).message, {"role": "user", "content": "Thanks"}]
        await client.complete(history, TOOLS)
    assert ["sealed-thoughts" in str(each) for each in (*fake.requests, history)] == [False, True, False, False]
    assert (fake.requests[0]["reasoning"], fake.requests[0]["max_output_tokens"]) == ({"effort": "low"}, 99)
    async with talking("deepseek") as (other, client):
        other.say("Noted.")
        assert (await client.complete(history, TOOLS)).text == "Noted."


async def test_a_gateway_or_the_config_keeps_such_a_model_on_chat_completions():
    for kind, settings in [("vllm", {"provider": "generic"}), ("openai", {"api": "chat"})]:
        async with talking(kind, name="gpt-6-astra", **settings) as (fake, client):
            fake.say("Hi")
            await client.complete(ASK)
            assert fake.paths == ["/v1/chat/completions"]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ({"choices": []}, "nonsense"),
        ({"output": [None, {"type": "message", "content": [7]}], "usage": []}, "nonsense"),
        ({"output": [{"type": "function_call"}]}, "nonsense"),
        ({"output": [], "incomplete_details": {"reason": "content_filter"}}, "refused"),
    ],
)
async def test_an_unusable_response_is_an_error(answer, kind):
    async with talking(api="responses") as (fake, client):
        fake.script(garbage(answer))
        assert (await failure(client)).kind == kind


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_picture_reaches_the_model(api):
    async with talking(window=10**6, api=api) as (fake, client):
        fake.respond = lambda body: str(body["messages"][-1] == SHOWN)
        assert (await client.complete([ASK[0], SHOWN], TOOLS)).text == "True"


def test_a_picture_is_not_counted_as_its_base64():
    assert 1000 < estimate_tokens(SHOWN) < estimate_tokens([ASK[0], SHOWN]) < 2000
