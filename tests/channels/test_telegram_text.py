"""Reading Telegram's updates and writing its HTML, with no server."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot import Card
from reachbot_channels.telegram.parse import Update, parse_message
from reachbot_channels.telegram.render import render_card, render_text
from tests.fakes.telegram import BOT, read_text, units

GROUP = {"id": -5, "type": "supergroup"}
FROM_BOT = {"message_id": 1, "from": BOT}
MENTION = [{"type": "mention", "offset": 0, "length": 10}]
BITS = ["@", "/", "alice", "reset", " ", "\n", "**", "*", "`", "<", ">", "&", "</b>", "订", "😀", "_", "\\", "-", "."]
awkward = st.lists(st.sampled_from(BITS), max_size=40).map("".join)


def heard(update_id=1, **fields):
    post = {"message_id": 9, "from": {"id": 5}, "chat": {"id": 5, "type": "private"}, **fields}
    update = Update.parse(json.dumps({"update_id": update_id, "message": post}))
    return parse_message(update_id, update.message, BOT["id"], BOT["username"])


def shown(piece):
    return read_text({"text": piece, "parse_mode": "HTML", "link_preview_options": '{"is_disabled": true}'})


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"text": "/help@reach_bot"}, "/help"),
        ({"text": "/WhoAmI"}, "/whoami"),
        ({"text": "/start cancel-SO-1"}, "/start"),
        ({"text": "/ask@Reach_Bot where is\nSO-1"}, "where is\nSO-1"),
        ({"text": "/ask订单到哪了"}, "订单到哪了"),
        ({"text": "/ask"}, "/help"),
        ({"text": "/orders@reach_bot late"}, "/orders late"),
        ({"text": "/help@reach_bot2"}, None),
        ({"text": "/help@other_bot", "reply_to_message": FROM_BOT}, None),
        ({"text": "/weather"}, None),
        ({"text": "/help/index.html is down"}, None),
        ({"text": "@reach_bot hello", "entities": MENTION}, "hello"),
        ({"text": "@reach_bot", "entities": MENTION}, "/help"),
        ({"text": "@other_bot hello", "entities": MENTION}, None),
        ({"text": "@reach_bot hello", "entities": [{**MENTION[0], "type": "code"}]}, None),
        ({"text": "Reach hi", "entities": [{"type": "text_mention", "offset": 0, "length": 5, "user": BOT}]}, "hi"),
        ({"caption": "@reach_bot this one", "caption_entities": MENTION, "photo": []}, "this one"),
        ({"text": "the second", "reply_to_message": {**FROM_BOT, "text": "cancel all"}}, "the second"),
        ({"text": "lunch?", "reply_to_message": {**FROM_BOT, "forum_topic_created": {}}}, None),
        ({"text": "@reach_bot cancel SO-1", "entities": MENTION, "forward_origin": {"type": "user"}}, None),
        ({"migrate_to_chat_id": -1005}, None),
        ({"text": "/help", "caption": None, "entities": None, "is_topic_message": None}, "/help"),
        ({"photo": None, "reply_to_message": FROM_BOT}, None),
        ({"live_photo": {}, "reply_to_message": FROM_BOT}, ""),
    ],
)
def test_what_counts_as_a_request_in_a_group(fields, text):
    message = heard(chat=GROUP, **fields)
    assert (message and message.text) == text


@pytest.mark.parametrize("origin", [{"forward_origin": {"type": "user"}}, {"via_bot": {"id": 7}}])
def test_someone_elses_words_are_not_the_senders_order(origin):
    assert heard(text="cancel SO-1", **origin).text == ""


def test_a_chain_of_replies_is_no_topic_but_a_private_chat_can_have_one():
    assert heard(chat=GROUP, text="/help", message_thread_id=8).chat.thread is None
    assert heard(text="hello", message_thread_id=8, is_topic_message=True).chat.thread == "8"


def test_a_public_group_is_shared():
    assert heard(chat={**GROUP, "username": "open_group"}, text="/help").chat.shared
    assert not heard(chat={"id": 5, "type": "private", "username": "alice"}, text="/help").chat.shared


@given(st.text().filter(lambda text: not text.lstrip().startswith("/")), st.text())
def test_a_mention_is_found_and_removed_after_any_text(before, after):
    entity = {"type": "mention", "offset": units(before), "length": 10}
    message = heard(chat=GROUP, text=f"{before}@reach_bot {after}", entities=[entity])
    assert message.text == ((before + after).strip() or "/help")


@given(
    awkward.map("hi{}".format),
    st.lists(st.fixed_dictionaries({"offset": st.integers(0, 60), "length": st.integers(0, 2**70)}), max_size=3),
)
def test_entities_that_point_anywhere_leave_text_that_can_be_stored(text, spans):
    message = heard(text=text, entities=[{"type": "text_mention", "user": BOT, **span} for span in spans])
    assert message.text.encode() and len(message.text) <= max(len(text) + 2 * len(spans), len("/help"))


@settings(max_examples=200)
@given(awkward)
def test_no_markdown_becomes_a_mention_or_a_command(markdown):
    for piece in render_text(f"start {markdown} **@**alice **/**reset"):
        assert shown(piece)["effects"] == []


def test_mentions_stay_inert_past_the_hundredth_entity():
    pieces = [shown(piece) for piece in render_text("@alice **b** " * 200)]
    assert [effect for piece in pieces for effect in piece["effects"]] == []
    assert " ".join(piece["text"] for piece in pieces) == ("@alice b " * 200).strip()


def test_length_is_counted_in_utf16_units_after_the_markup_is_gone():
    assert [len(render_text(text)) for text in ("&" * 4096, "&" * 4097, "😀" * 2048, "😀" * 2049)] == [1, 2, 1, 2]


@settings(max_examples=40)
@given(awkward, awkward, st.sampled_from([1, 150]))
def test_any_card_fits_and_shows_its_values_as_text(title, value, times):
    card = Card(id="c", title=f"T{title}", text="", facts=(("Name", f"v{value}v"),) * times, note=title)
    lead, last = render_card(card)
    pieces = [shown(piece) for piece in (*lead, last)]
    assert not any(piece["effects"] for piece in pieces)
    whole = "".join(piece["text"] for piece in pieces[: len(lead) or 1])
    assert "".join(whole.split()) == "".join(f"T{title}{f'Name:v{value}v' * times}{title}".split())
