"""What a model's words claim beyond what it was given."""

import pytest

from reachbot._turn.model.claims import change_claimed, unfounded

GIVEN = '{"order":"SO-17","balance":1520.75,"sales":1234567,"share":0.125,"counts":[140,250]}'


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("I’ve just refunded it. Anything else?", "i_did"),
        ("Sure, all done!", "i_did"),
        ("好的，已帮您把订单取消了。", "i_did"),
        ("The ticket has been closed, no further steps.", "it_was"),
        ("订单已取消，还有其他需要吗？", "it_was"),
        ("I haven't cancelled it.", None),
        ("Once you confirm, it has been sent.", None),
        ("Has it been sent?", None),
        ("Which status: pending, cancelled, or shipped?", None),
        ("I added up the rows. We refunded 40 USD in May.", None),
        ("- Cancelled\n- Refunded: 0.00", None),
        ("已为您查到 3 个已取消的订单。", None),
    ],
)
def test_a_claim_of_a_change(text, claim):
    assert change_claimed(text) == claim


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("SO-17 has 1,520.75 USD, about 1,521 or 1.5k.", []),
        ("1. Sales are 1.2 million (12.5%) over 3 days, with 140 and 250.", []),
        ("销售额约123万，余额1520.75元。", []),
        ("Do you mean the last 90 days?", []),
        ("SO-71 has 1,250.75 USD, up 15%.", ["SO-71", "1,250.75", "15%"]),
        ("销售额约132万。", ["132万"]),
        ("See travel.pdf.", ["travel.pdf"]),
    ],
)
def test_figures_and_names_that_were_not_given(text, found):
    assert unfounded(text, GIVEN, counts_to=31) == found


def test_a_long_answer_is_read_in_one_pass():
    for text in ("a" * 200_000, "1," * 50_000, "-" * 200_000, "also " * 40_000):
        assert change_claimed(text) is None
        unfounded(text, GIVEN)
