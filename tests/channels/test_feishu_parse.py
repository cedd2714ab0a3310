import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reachbot._types.text import escape_markdown
from reachbot_channels.feishu import parse, render
from reachbot_channels.feishu.verify import decrypt, unseal
from tests.fakes.feishu import BOT, TENANT, FakeFeishu, view_post

FAKE = FakeFeishu()
MENTIONS = [FAKE.mention(1, BOT, "Reach"), FAKE.mention(10, "ou_bob", "Bob @_user_1")]
KEYS = ["tag", "text", "href", "user_id", "title", "content", "zh_cn", "open_id", "value", "key", "id"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["at", "a", "", "@_user_1"]) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
)
LINES = st.lists(st.text('<>&*_`[]()\\"at 订😀', min_size=1).map("a{}z".format), min_size=1, max_size=4).map("\n".join)


def read(event):
    received = parse.Received.model_validate(event["event"])
    return parse.read_message(received, tenant=TENANT, bot=BOT, external=False)


def text_of(kind, content):
    return read(FAKE.message("ou_alice", kind, content, mentions=MENTIONS)).text


def test_the_published_sample_decrypts():
    # From the Feishu Open Platform's documentation of the Encrypt Key.
    assert decrypt("P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk=", "test key") == b"hello world"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("@_user_1 ask @_user_10 and @_all", "ask @Bob @_user_1 and @all"),
        ("where is @_user_1 SO-1", "where is SO-1"),
        ("@_user_1订单", "订单"),
        ("@_user_2 is no mention", "@_user_2 is no mention"),
        ("mail [a@example.com](mailto:a@example.com)", "mail a@example.com"),
        ("[example.com](http://example.com/)", "example.com"),
        ("[the order](https://example.com/1)", "the order (https://example.com/1)"),
        ("items[0](new)", "items[0](new)"),
    ],
)
def test_mentions_and_links_read_as_they_were_typed(typed, meant):
    assert text_of("text", {"text": typed}) == meant


@pytest.mark.parametrize("wrap", [lambda post: post, lambda post: {"zh_cn": post}])
@pytest.mark.parametrize("bot", ["@_user_1", BOT])
def test_rich_text_reads_like_text(wrap, bot):
    lines = [
        [{"tag": "at", "user_id": bot, "user_name": "Reach"}, {"tag": "text", "text": " cancel ", "style": None}],
        [{"tag": "text", "text": "SO-", "style": ["bold"]}, {"tag": "text", "text": "1"}, {"tag": "img"}],
        [{"tag": "a", "text": "why", "href": "https://example.com"}, {"tag": "at", "user_id": "x", "user_name": "Eve"}],
        [{"tag": "code_block", "language": "GO", "text": "a < b"}],
    ]
    assert (
        text_of("post", wrap({"title": None, "content": lines}))
        == "cancel \nSO-1\nwhy (https://example.com)@Eve\na < b"
    )


@given(st.sampled_from(["text", "post", "sticker"]), ANY_JSON)
def test_a_message_with_any_content_still_reaches_the_core(kind, content):
    assert isinstance(text_of(kind, content), str)


@given(st.text().filter(lambda text: "@_" not in text and "](" not in text))
def test_any_text_arrives_unchanged(text):
    assert text_of("text", {"text": text}) == text.strip()


@given(st.sampled_from(["message_id", "chat_id", "mentions", "create_time", "thread_id", "content"]), ANY_JSON)
def test_a_damaged_field_gives_a_whole_message_or_a_value_error(field, value):
    event = FAKE.message("ou_alice", "text", {"text": "hi"})
    event["event"]["message"][field] = value
    with suppress(ValueError):
        message = read(event)
        assert message.key and message.chat.id and message.account == "ou_alice"


@given(ANY_JSON, ANY_JSON)
def test_a_damaged_click_gives_a_whole_click_or_a_value_error(operator, action):
    with suppress(ValueError):
        click, _ = parse.read_click(parse.Envelope(event={"operator": operator, "action": {"value": action}}))
        assert click.account and click.value


@given(st.integers(min_value=0), st.integers(1, 255))
def test_a_body_with_any_byte_changed_is_refused(position, change):
    body = bytearray(FAKE.seal(json.dumps(FAKE.message("ou_alice", "text", {"text": "hi"})).encode()))
    headers = {name.title(): value for name, value in FAKE.sign(body).items()}
    keys = {"encrypt_key": FAKE.encrypt_key, "token": FAKE.verification_token}
    assert unseal(headers, bytes(body), **keys).header.event_type == parse.MESSAGE
    body[position % len(body)] ^= change
    with pytest.raises(ValueError):
        unseal(headers, bytes(body), **keys)


@given(LINES)
def test_any_value_is_posted_exactly(text):
    [piece] = render.pieces(escape_markdown(text))
    assert view_post(json.loads(render.post(piece))) == {"text": text, "effects": []}


def test_styles_and_code_become_nodes():
    [piece] = render.pieces("**Late:** *two*\n```\nSO-1\nSO-2\n```\n~~none~~")
    blank = [{"tag": "text", "text": ""}]
    assert json.loads(render.post(piece))["zh_cn"]["content"] == [
        [
            {"tag": "text", "text": "Late:", "style": ["bold"]},
            {"tag": "text", "text": " "},
            {"tag": "text", "text": "two", "style": ["italic"]},
        ],
        blank,
        [{"tag": "code_block", "text": "SO-1\nSO-2"}],
        blank,
        [{"tag": "text", "text": "none", "style": ["lineThrough"]}],
    ]


@pytest.mark.parametrize("unit", ['"', "a\n", "**订** "])
def test_a_piece_is_measured_as_the_request_that_carries_it(unit):
    pieces = render.pieces(unit * (9000 if unit == '"' else 2000))
    sizes = [len(json.dumps({"content": render.post(piece)}, ensure_ascii=False).encode()) for piece in pieces]
    assert len(sizes) > 1 and max(sizes) < 29_500
