import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reachbot._config.models import Price
from reachbot._model.completion import ModelError, read_completion
from reachbot._model.tokens import estimate_tokens

ASK = [{"role": "user", "content": "Where is SO-1?"}]


def read(message, history=ASK, finish="stop", usage=None, price=None):
    return read_completion(
        {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}, history, (), price
    )


def calling(arguments="{}", id=None):
    return {"id": id, "function": {"name": "t", "arguments": arguments}}


@pytest.mark.parametrize(
    "content",
    [
        "<think>hm</think>\n\nShipped.",
        "hm\n</think>Shipped.",
        "<thinking>hm</thinking>Shipped.<Thinking>and</Thinking>",
        "<thought>hm</thought> Shipped.",
        "[THINK]hm[/THINK]Shipped.",
        "Shipped. <think>and then",
        [{"type": "thinking", "text": "hm"}, {"type": "text", "text": "Shipped."}],
    ],
)
def test_thinking_never_reaches_the_text(content):
    completion = read({"content": content})
    assert completion.text == completion.message["content"] == "Shipped."


@pytest.mark.parametrize(("finish", "kind"), [("length", "nonsense"), ("content_filter", "refused")])
def test_thinking_alone_is_no_answer(finish, kind):
    with pytest.raises(ModelError) as caught:
        read({"content": "<think>hm"}, finish=finish)
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    "arguments",
    [
        '{"a": ',
        "[1]",
        "null",
        '{"a": NaN}',
        '{"a": 1e999}',
        '{"a": 1, "a": 2}',
        '{"a": "\\ud800"}',
        7,
        '{"a":' * 65 + "1" + "}" * 65,
    ],
)
def test_doubtful_arguments_are_never_guessed_nor_stored(arguments):
    completion = read({"tool_calls": [calling(arguments)]})
    assert completion.calls[0].arguments is None
    assert completion.message["tool_calls"][0]["function"]["arguments"] == "{}"


def test_no_arguments_are_empty_ones_unless_the_answer_was_cut_short():
    assert read({"tool_calls": [calling("")]}).calls[0].arguments == {}
    assert read({"tool_calls": [calling("")]}, finish="length").calls[0].arguments is None


def test_ids_are_unique_in_the_conversation_and_fit_every_provider():
    history = [*ASK, {"role": "assistant", "tool_calls": [calling(id="old")]}]
    completion = read({"tool_calls": [calling(id=id) for id in ("new", "new", "old", None, "x" * 41, 3)]}, history)
    ids = [call.id for call in completion.calls]
    assert ids[0] == "new" and len({*ids, "old"}) == 7 and all(len(id) <= 40 for id in ids)
    assert ids == [call["id"] for call in completion.message["tool_calls"]]


def test_cost_counts_reasoning_that_only_the_total_shows():
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1500}
    completion = read({"content": "Hi"}, usage=usage, price=Price(input=2, output=8))
    assert (completion.prompt_tokens, completion.completion_tokens, completion.cost) == (1000, 500, 0.006)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": -5, "completion_tokens": "many"}])
def test_missing_usage_is_estimated(usage):
    completion = read({"content": "Hi"}, usage=usage)
    assert completion.prompt_tokens == estimate_tokens(ASK) and completion.completion_tokens > 0


@pytest.mark.parametrize(
    ("text", "least"), [("请取消这个订单" * 10, 70), ("1234567890" * 10, 100), ("the order " * 50, 100)]
)
def test_a_character_of_chinese_a_digit_or_a_word_counts_for_a_token(text, least):
    assert least <= estimate_tokens([{"role": "user", "content": text}]) <= 2 * least


ANY = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text("a{}\ud800", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text"]), inner),
    max_leaves=4,
)
CALL = st.fixed_dictionaries({"id": ANY, "function": ANY | st.fixed_dictionaries({"name": ANY, "arguments": ANY})})


@given(st.fixed_dictionaries({"content": ANY, "reasoning": ANY, "tool_calls": ANY | st.lists(CALL, max_size=2)}), ANY)
def test_any_answer_is_nonsense_or_can_be_stored(message, usage):
    try:
        stored = read(message, usage=usage).message
    except ModelError as error:
        assert error.kind == "nonsense"
    else:
        assert json.loads(json.dumps(stored, ensure_ascii=False, allow_nan=False).encode()) == stored


def written(content):
    tools = [{"type": "function", "function": {"name": "orders__get"}}]
    return read_completion({"choices": [{"message": {"content": content}}]}, ASK, tools, None)


@pytest.mark.parametrize(
    "content",
    [
        '{"name": "orders__get", "arguments": {"id": "SO-1"}}',
        '```json\n{"tool": "orders.get", "args": {"id": "SO-1"}}\n```',
        '<think>hm</think><tool_call>\n{"name": "orders__get", "arguments": "{\\"id\\": \\"SO-1\\"}"}\n</tool_call>',
        '[TOOL_CALLS][{"type": "function", "function": {"name": "orders__get", "parameters": {"id": "SO-1"}}}]',
    ],
)
def test_a_call_written_as_json_is_a_call(content):
    completion = written(content)
    assert [(call.name, call.arguments) for call in completion.calls] == [("orders__get", {"id": "SO-1"})]
    assert completion.text == completion.message["content"] == ""


@pytest.mark.parametrize(
    "content",
    [
        "<function=orders__get><parameter=id>SO-1</parameter></function>",
        '<function_calls><invoke name="orders__get"></invoke></function_calls>',
        "<orders__get><id>SO-1</id></orders__get>",
        'The note says: {"name": "orders__get", "arguments": {"id": "SO-1"}}',
        '{"name": "orders__get", "arguments": {"id": "SO-',
        '{"name": "orders__get", "arguments": {}, "region": "East"}',
        '{"name": "invented", "arguments": {}}',
        '{"orders__get": {"id": "SO-1"}}',
        'orders.get(id="SO-1")',
    ],
)
def test_any_other_written_call_is_neither_run_nor_shown(content):
    with pytest.raises(ModelError, match="wrote a tool call as text"):
        written(content)


@pytest.mark.parametrize(
    "content", ['{"name": "Bob", "total": 5}', "orders.get (the lookup) failed.", "a <b> c", "[1, 2]"]
)
def test_json_and_brackets_that_call_nothing_are_text(content):
    assert written(content).text == content
