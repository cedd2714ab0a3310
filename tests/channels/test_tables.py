"""Tables as the platforms draw them, and as text on a phone."""

import json

import pytest
from rich.cells import cell_len

from reachbot import Column, SendError, Table
from reachbot_channels._common.render import Dialect, render
from reachbot_channels.feishu import render as feishu
from reachbot_channels.slack import markup as slack
from reachbot_channels.telegram.render import render_text
from tests.fakes.slack_messages import read_message

RANKING = Table(
    columns=[Column(name="customer"), Column(name="total", type="number", unit="USD")],
    rows=[("Kite Toys", 1204), ("Acme", None)],
)
ORDERS = [
    "Order|Date|Customer|Status|Items|Total",
    "SO-2025-00001|2025-03-01|Kite Toys|shipped|3|1,204.00 USD",
    "SO-2025-00002|2025-03-02|Acme Ltd||12|87.00 USD",
]
ORDERS_ZH = [
    "订单|日期|客户|状态|地区|金额",
    "SO-2025-00001|2025-03-01|风筝玩具|已发货|华东|1,204.00 CNY",
    "SO-2025-00002|2025-03-02|远山贸易|待处理|华南|87.00 CNY",
]


def markdown(header, *rows):
    return "\n".join(f"|{row}|" for row in (header, "|".join("-" * len(header.split("|"))), *rows))


def as_text(*rows):
    [piece] = render(markdown(*rows), Dialect(), limit=10_000, measure=len)
    return piece.replace("\N{EM SPACE}", "  ").splitlines()


def test_an_order_list_fits_a_phone_and_names_its_columns_once():
    assert as_text(*ORDERS_ZH) == [
        "订单 · 日期",
        "  客户 · 状态 · 地区",
        "  金额",
        "• SO-2025-00001 · 2025-03-01",
        "  风筝玩具 · 已发货 · 华东",
        "  1,204.00 CNY",
        "• SO-2025-00002 · 2025-03-02",
        "  远山贸易 · 待处理 · 华南",
        "  87.00 CNY",
    ]
    english = as_text(*ORDERS)
    assert max(map(cell_len, english)) <= 36
    assert english[:2] == ["Order · Date", "  Customer · Status"] and english[2].startswith("•")
    assert english[-2:] == ["  Acme Ltd · – · Items: 12", "  Total: 87.00 USD"]


def test_a_ranking_is_a_narrow_grid_or_a_line_for_each_row():
    rows = ("客户|金额", "风筝玩具|1,204", "Acme|87")
    assert as_text(*rows) == ["客户 · 金额", "• 风筝玩具 · 1,204", "• Acme · 87"]
    assert render_text(markdown(*rows)) == [
        "<pre>客户       金额\n--------  -----\n风筝玩具  1,204\nAcme         87</pre>"
    ]
    assert "<pre>" not in render_text(markdown(*rows, "Northern Lights Trading Company|5"))[0]


def test_one_row_or_many_columns_label_each_cell():
    assert as_text("Order|Owner|Note", "SO-1|Bob|") == ["• Order: SO-1 · Owner: Bob"]
    assert as_text("a|b|c|d|e|f|g", "x||||||y", "z||||||") == ["• a: x · g: y", "• a: z"]


def test_slack_aligns_numbers_and_says_in_the_notification_what_the_table_holds():
    message = slack.table_message(RANKING, "**Top** customers", "")
    assert message["blocks"][1]["column_settings"][1] == {"align": "right"}
    assert message["text"] == "Top customers\nKite Toys · 1,204.00 USD\nAcme"


def test_feishu_aligns_numbers_and_says_in_the_notification_what_the_table_holds():
    card = json.loads(feishu.table_card(RANKING, "", ""))
    assert [column["horizontal_align"] for column in card["body"]["elements"][0]["columns"]] == ["left", "right"]
    assert card["config"]["summary"]["content"] == "customer · total\nKite Toys · 1,204.00 USD\nAcme"


@pytest.mark.parametrize(
    ("fits", "too_large"), [((99, 1, 1), (100, 1, 1)), ((1, 20, 1), (1, 21, 1)), ((1, 1, 9999), (1, 1, 10_000))]
)
def test_slack_gets_every_table_up_to_its_limits(fits, too_large):
    def message(rows, columns, size):
        return slack.table_message(
            Table(columns=[Column(name="c")] * columns, rows=[["订" * size] * columns] * rows), "", ""
        )

    assert "订" in read_message(message(*fits))["text"]
    with pytest.raises(SendError) as refusal:
        message(*too_large)
    assert refusal.value.fate == "bad_content"
