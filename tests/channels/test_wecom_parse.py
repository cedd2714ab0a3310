import unicodedata
from contextlib import suppress
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reachbot import Button, Card
from reachbot._types.text import escape_markdown
from reachbot_channels.wecom import parse, render
from reachbot_channels.wecom.settings import AppSettings
from reachbot_channels.wecom.verify import unseal
from tests.fakes.wecom import FakeWeCom, view_card
from tests.fakes.wecom_robot import view_markdown

FAKE = FakeWeCom()
SETTINGS = AppSettings(
    corp_id=FAKE.corp_id, agent_id=1, secret="s", token=FAKE.token, encoding_aes_key=FAKE.encoding_aes_key
)
# The sample values that Tencent publishes in WeCom's documentation and in weworkapi_python.
SAMPLE = AppSettings(
    corp_id="wx5823bf96d3bd56c7",
    agent_id=218,
    secret="unused",
    token="QDG6eK",
    encoding_aes_key="jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C",
)
SAMPLE_ECHO = "P9nAzCzyDtyTWESHep1vC5X9xho/qYX3Zpb4yKa9SKld1DsH3Iyt3tP3zNdtp+4RPcs8TgAE7OaBO+FZXvnaqQ=="
SAMPLE_MESSAGE = (
    "RypEvHKD8QQKFhvQ6QleEB4J58tiPdvo+rtK1I9qca6aM/wvqnLSV5zEPeusUiX5L5X/0lWfrf0QADHHhGd3QczcdCUpj911L3vg3W/sYYvu"
    "JTs3TUUkSUXxaccAS0qhxchrRYt66wiSpGLYL42aM6A8dTT+6k4aSknmPj48kzJs8qLjvd4Xgpue06DOdnLxAUHzM6+kDZ+HMZfJYuR+LtwG"
    "c2hgf5gsijff0ekUNXZiqATP7PF5mZxZ3Izoun1s4zG4LUMnvw2r+KqCKIw+3IQH03v+BCA9nMELNqbSf6tiWSrXJB3LAVGUcallcrw8V2t9"
    "EL4EhzJWrQUax5wLVMNS0+rUPA3k22Ncx4XXZS9o0MBH27Bo6BpNelZpS+/uh9KsNlY6bHCmJU9p8g7m3fVKn28H3KDYA5Pl/T8Z1ptDAVe0"
    "lXdQ2YoyyH2uyPIGHBZZIs2pDBS8R07+qN+E7Q=="
)
KEYS = ["userid", "content", "text", "voice", "msg_item", "template_card_event", "event_key", "task_id"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["group", "single", ""]) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=10,
)
MARKS = st.lists(st.sampled_from([*"<>&*_`~[]()|\\#!@:-= a1订", "&lt;", "](", "<a ", "http://"]), max_size=12).map(
    "".join
)
WORDS = st.text("ab 订", max_size=150).map("x{}y".format)


def robot_hears(bot_name=None, **body):
    frame = parse.RobotFrame(cmd="aibot_msg_callback", body={"msgid": "1", "from": {"userid": "Alice"}} | body)
    return parse.robot_message(frame, bot_name)


def test_the_published_url_check_decrypts():
    query = {"msg_signature": "5c45ff5e21c57e6ad56bac8758b79b1d9ac89fd3", "timestamp": "1409659589"}
    assert unseal(SAMPLE_ECHO, query | {"nonce": "263014780"}, SAMPLE) == b"1616140317555161061"


def test_the_published_message_decrypts_with_its_30_bytes_of_padding():
    query = {"msg_signature": "477715d11cdb4164915debcba66cb864d751f3e6", "timestamp": "1409659813"}
    fields = parse.xml_fields(unseal(SAMPLE_MESSAGE, query | {"nonce": "1372623149"}, SAMPLE))
    message = parse.AppCallback.model_validate(fields).message()
    assert (message.key, message.account, message.text) == ("4561255354251345929", "mycreate", "hello")


@given(st.binary(max_size=80))
def test_a_message_of_any_length_decrypts(plain):
    sealed = FAKE.seal(plain)
    assert unseal(sealed, FAKE.sign(sealed), SETTINGS) == plain


@given(st.text() | st.text("AZaz09+/", min_size=64, max_size=64))
def test_signed_rubbish_is_refused(sealed):
    with pytest.raises(ValueError):
        unseal(sealed, FAKE.sign(sealed), SETTINGS)


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]) | st.sampled_from("]>&<\n")))
def test_any_text_reaches_the_app_unchanged(text):
    fields = parse.xml_fields(FAKE.xml("Alice", MsgType="text", Content=text, MsgId=1))
    assert parse.AppCallback.model_validate(fields).message().text == text.strip()


@given(st.integers(0, 250), st.binary(max_size=6))
def test_damaged_xml_gives_a_whole_message_or_a_value_error(position, damage):
    xml = FAKE.xml("Alice", MsgType="text", Content="hi", MsgId=1)
    with suppress(ValueError):
        message = parse.AppCallback.model_validate(parse.xml_fields(xml[:position] + damage + xml[position:])).message()
        assert message is None or (message.key and message.account)


@given(st.dictionaries(st.sampled_from(["msgid", "from", "chattype", "chatid", "text", "mixed", "event"]), ANY_JSON))
def test_a_damaged_robot_callback_is_whole_or_a_value_error(body):
    with suppress(ValueError):
        message = robot_hears(**body)
        assert message.key and message.account and message.chat.id
    with suppress(ValueError):
        click, task_id = parse.robot_click(parse.RobotFrame(body={"from": {"userid": "Alice"}} | body))
        assert click.value and task_id


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        (None, "@Reach\u2005where is SO-1", "where is SO-1"),
        (None, "SO-1 到哪了@小助手 ", "SO-1 到哪了"),
        (None, "@Reach tell @Bob", "tell @Bob"),
        (None, "hi @Reach mail a@example.com", "hi @Reach mail a@example.com"),
        ("Order Bot", "@Bob look, @Order Bot where is SO-1", "@Bob look, where is SO-1"),
        ("小助手", "@小助手查订单", "查订单"),
        ("Reach", "@Reach tell @Reacher", "tell @Reacher"),
        ("Old name", "@Reach hello", "hello"),
    ],
)
def test_the_robots_mention_is_taken_out_of_a_group_message(name, typed, meant):
    assert robot_hears(name, chattype="group", chatid="wr1", text={"content": typed}).text == meant


def test_a_direct_message_keeps_a_mention_of_a_colleague():
    assert robot_hears(chattype="single", text={"content": "@Bob needs SO-1"}).text == "@Bob needs SO-1"


def test_a_transcript_and_the_words_beside_a_picture_are_read():
    items = [{"msgtype": "image", "image": {}}, {"msgtype": "text", "text": {"content": "is this SO-1?"}}]
    assert robot_hears(msgtype="mixed", mixed={"msg_item": items}).text == "is this SO-1?"
    assert robot_hears(msgtype="voice", voice={"content": "查订单"}).text == "查订单"


@given(st.lists(MARKS.map("a{}z".format), min_size=1, max_size=3).map("\n".join))
def test_the_robot_shows_any_value_with_only_the_width_of_its_marks_changed(text):
    [piece] = render.ROBOT.pieces(escape_markdown(text))
    shown = view_markdown(piece)
    assert (unquote(unicodedata.normalize("NFKC", shown["text"])), shown["effects"]) == (text, [])


@given(st.lists(MARKS, max_size=4).map("\n".join))
def test_no_markdown_makes_the_robot_draw_a_link_or_a_tag(markdown):
    assert [effect for piece in render.ROBOT.pieces(markdown) for effect in view_markdown(piece)["effects"]] == []


def test_identifiers_and_addresses_stay_usable():
    text = "order_no a@example.com 1 < 2 https://example.com/f/a_b-_c?x=1&y=2"
    assert render.APP.pieces(escape_markdown(text)) == [text]
    assert render.ROBOT.pieces(escape_markdown(text)) == [text.replace("-_", "-%5F")]


@given(WORDS, WORDS, WORDS, st.lists(st.tuples(WORDS, WORDS), max_size=8), st.lists(WORDS, min_size=1, max_size=6))
def test_every_word_of_a_card_is_on_it_or_ahead_of_it(title, text, note, facts, labels):
    buttons = tuple(Button(label=label, value=str(number)) for number, label in enumerate(labels))
    card = Card(id="c", title=title, text=text, note=note, facts=tuple(facts), buttons=buttons)
    shown = view_card(render.template_card(card, "1"))
    seen = "\n".join([render.overflow(card), shown["text"], *shown["buttons"]])
    assert all(part in seen for part in (title, text, note, *labels, *map(": ".join, facts)))


def test_an_everyday_card_needs_no_message_ahead_of_it():
    facts, buttons = (("Customer name", "Alice Chen"), ("Total", "1,204.50")), (Button(label="Confirm", value="1"),)
    card = Card(id="c", title="Cancel order SO-2025-00001?", text="It cannot be undone.", facts=facts, buttons=buttons)
    assert render.overflow(card) == ""


def test_a_settled_card_never_loses_its_outcome_to_its_text():
    card = Card(
        id="c", title="Refund", text="x" * 200, note="Approved by Alice Chen and Bob Li at 10:30 on 25 December"
    )
    assert card.note in view_card(render.template_card(card, "1"))["text"]
