"""Reading DingTalk's frames and filling its cards, with no server."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot import Card, Chat
from reachbot_channels.dingtalk.parse import (
    DingTalkPost,
    DingTalkPress,
    is_group,
    parse_click,
    parse_message,
    staff_chat,
)
from reachbot_channels.dingtalk.render import card_lead, card_variables

PICTURE = {"type": "picture", "downloadCode": "code"}
ids = st.sampled_from([None, "", "a", "b"])


def heard(**fields):
    least = {"msgId": "m", "conversationId": "cid1", "conversationType": "2", "senderStaffId": "007"}
    return parse_message(DingTalkPost.parse(json.dumps(least | fields)))


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"text": {"content": " ask @bob"}}, "ask @bob"),
        ({"content": {"richText": [{"text": "@Reach where is"}, PICTURE, {"text": " SO-1"}]}}, "where is SO-1"),
        ({"content": {"richText": [{"text": "tell "}, {"text": "@小助手"}, {"text": "a@b.cn"}]}}, "tell a@b.cn"),
        ({"content": {"richText": [{"text": "@bob is who"}]}, "conversationType": 1}, "@bob is who"),
        ({"content": {"richText": [{"text": "@Reach"}, PICTURE]}}, ""),
        ({"content": {"recognition": "订单到哪了"}}, "订单到哪了"),
        ({"content": {"fileName": "a.pdf"}, "text": None}, ""),
        ({"text": {"content": "lunch?"}, "isInAtList": False}, None),
        ({"text": {"content": "hello"}, "senderStaffId": ""}, None),
    ],
)
def test_what_is_read_from_each_kind_of_message(fields, text):
    message = heard(**fields)
    assert (message and message.text) == text


def test_a_person_whose_id_looks_like_a_conversations_is_written_to_directly():
    assert is_group(Chat(id="cidney")) and not is_group(staff_chat("cidney"))


@given(st.text(), ids, ids, ids)
def test_only_a_staff_id_of_the_robots_company_makes_a_member(text, staff, corp, own):
    message = heard(text={"content": text}, senderId="$:x", senderStaffId=staff, senderCorpId=corp, chatbotCorpId=own)
    member = bool(staff) and {corp, own} != {"a", "b"}
    assert (message.text, message.member, message.anonymous) == (text.strip(), member, not member)
    assert message.account == (staff if member else "$:x")


@given(st.text(min_size=1))
def test_a_buttons_value_survives_json_within_json(value):
    content = json.dumps({"cardPrivateData": {"params": {"value": value}}})
    assert parse_click(DingTalkPress.parse(json.dumps({"userId": "1", "content": content})), None).value == value


@settings(max_examples=50)
@given(st.text('a单😀"\\', min_size=1), st.integers(1, 700))
def test_a_card_of_any_length_fits_its_variables_and_is_shown_whole(text, times):
    card = Card(id="c", title="T", text=text * times)
    variables = card_variables(card)
    assert all(len(value.encode()) <= 1024 for value in variables.values())
    assert card.text in ("".join(card_lead(card)) or variables["text"])
