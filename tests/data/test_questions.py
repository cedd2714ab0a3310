"""What the parser makes of questions about the sample company."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

from benchmarks.data import shop
from benchmarks.data.asking import Asker
from reachbot import RowRule, TaskIntent
from reachbot_domains.data.parser import understand

SALES, ORDERS = {"measures": ["lines.sales"]}, {"measures": ["orders.count"]}
CUSTOMERS = {"entity": "customers"}


def where(*filters):
    return {"where": [dict(zip(("field", "op", "value", "per"), each, strict=False)) for each in filters]}


def top(count, group, measure="lines.sales", sign="-"):
    return {"measures": [measure], "by": [group], "sort": sign + measure, "limit": count}


GERMANY, KITE = ("customers.country", "=", "Germany"), ("customers.name", "=", "Kite Toys")
LATE = ("orders.late", "=", True)
BIG = {"entity": "orders", "fields": ["*", "lines.sales"], "sort": "-lines.sales"}
LAST = {"entity": "orders", "fields": ["*", "orders.placed"], "sort": "-orders.placed", "limit": 1}
READINGS = {
    ("how much did we make last month", "last month revenue pls"): SALES | {"period": "last month"},
    ("上个月卖了多少钱",): SALES | {"period": "上个月"},
    ("sales by country", "by country, revnue", "各国销售额"): SALES | {"by": ["customers.country"]},
    ("monthly order count", "# of orders per month", "每月有多少订单"): ORDERS | {"grain": "month"},
    ("sales and orders by rep",): {"measures": ["lines.sales", "orders.count"], "by": ["reps"]},
    ("the three biggest customers", "客户 top3", "销售额前三的客户"): top(3, "customers"),
    ("who sold the most", "谁的业绩最好"): top(1, "reps"),
    ("which customer has the fewest orders", "哪个客户订单最少"): top(1, "customers", "orders.count", ""),
    ("what sells best", "最畅销的产品"): top(1, "products"),
    ("sales to German customers", "德国的销售额", "sales in germnay"): SALES | where(GERMANY),
    ("how much has KITE-TOYS spent", "sales for kite", "Kite Toys花了多少钱"): SALES | where(KITE),
    ("青松的销售额",): SALES | where(("customers.name", "=", "青松文具")),
    ("sales, everything but Germany", "德国以外的销售额"): SALES | where(("customers.country", "!=", "Germany")),
    ("how many orders are overdue", "延误的订单有多少"): ORDERS | where(LATE),
    ("orders over $500", "金额超过五百的订单"): BIG | where(("lines.sales", ">", 500)),
    ("how many orders over 1k",): ORDERS | where(("lines.sales", ">", 1000, "orders")),
    ("customers with at least 40 orders", "下单40次以上的客户"): CUSTOMERS
    | {"fields": ["customers", "orders.count"], "sort": "-orders.count"}
    | where(("orders.count", ">=", 40)),
    ("Kite Toys' last order", "when did kite toys last order", "Kite Toys的最后一笔订单"): LAST | where(KITE),
    ("customers who haven't ordered since March",): CUSTOMERS
    | {"without": {"entity": "orders", "period": "since march"}},
    ("从没下过单的客户", "customers with no orders"): CUSTOMERS | {"without": {"entity": "orders"}},
    ("sales this month vs last month", "sales vs last month"): SALES | {"period": "this month", "compare": "previous"},
    ("上月销售额同比",): SALES | {"period": "上月", "compare": "last_year"},
    ("share of sales by category", "各类别销售额占比"): SALES | {"by": ["products.category"], "share": True},
    ("what percentage of orders are late", "延误订单占多少比例"): ORDERS | {"part": where(LATE)["where"]},
    ("Kite Toys最近的订单", "Kite Toys最近几笔订单", "Kite Toys recent orders"): LAST | where(KITE) | {"limit": 10},
    ("our best seller",): top(1, "products"),
    ("busiest rep",): top(1, "reps", "orders.count"),
    ("cancellation rate", "取消率"): ORDERS | {"part": where(("orders.status", "=", "cancelled"))["where"]},
    ("how many orders had refunds",): ORDERS | where(("orders.refunds", ">", 0, "orders")),
    ("orders under $50",): BIG | where(("lines.sales", "<", 50), ("orders.status", "!=", "cancelled")),
    ("两周没下单的客户", "customers with no orders in over 2 weeks"): CUSTOMERS
    | {"without": {"entity": "orders", "period": "last 2 weeks"}},
    ("average order value", "客单价", "平均每单多少钱"): {"measures": ["lines.average_order"]},
    ("average price by category",): {"measures": ["average(products.price)"], "by": ["products.category"]},
}
FOLLOW_UPS = {
    ("top 5 customers", "just Germany"): top(5, "customers") | where(GERMANY),
    ("top 5 customers", "by product"): top(5, "products"),
    ("top 5 customers", "只要前3个"): top(3, "customers"),
    ("top 5 customers", "by orders"): top(5, "customers", "orders.count"),
    ("sales this year", "and last year?"): SALES | {"period": "last year"},
    ("sales in March 2024", "and April?"): SALES | {"period": "2024-04-01..2024-04-30"},
    ("sales in France", "那德国呢"): SALES | where(GERMANY),
    ("sales in France", "all countries"): SALES,
    ("sales excluding Germany", "include Germany"): SALES,
    ("late orders by rep", "list them"): {"entity": "orders"} | where(LATE),
    ("late orders", "how many?"): ORDERS | where(LATE),
    ("how many late orders", "list them"): {"entity": "orders"} | where(LATE),
    ("orders over $500", "make that 900"): BIG | where(("lines.sales", ">", 900)),
}


def test_questions_in_both_languages_and_any_order(acme):
    for texts, expected in READINGS.items():
        for text in texts:
            understood = acme.read(text)
            assert understood and understood.intent and understood.intent.params == expected, (text, understood)


def test_a_follow_up_changes_one_thing(acme):
    for texts, expected in FOLLOW_UPS.items():
        understood = acme.read(*texts)
        assert (understood.intent.params, understood.continues) == (expected, True), texts


async def test_a_previous_question_that_the_model_no_longer_fits_is_passed_over(acme):
    understood = await understand(acme.ctx, "total sales", TaskIntent(params={"measures": ["gone.total"]}))
    assert understood.intent.params == SALES


def test_a_whole_question_keeps_nothing_of_the_one_before(acme):
    understood = acme.read("sales in Germany last year", "how many orders are overdue")
    assert (understood.intent.params, understood.continues) == (ORDERS | where(LATE), False)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("profit by product", "profit"),
        ("各产品的利润", "利润"),
        ("sales in Atlantis", "Atlantis"),
        ("top product in each country", "top"),
        ("customers who only bought Desk Lamp", "Desk Lamp"),
        ("orders over €500", "500"),
        ("sales next year", "next year"),
        ("average sales per month", "average"),
        ("refund rate by customer", "rate"),
        ("cancelled orders over $500", "cancelled"),
        ("refunds by product", "counted more than once"),
    ],
)
def test_what_no_query_expresses_is_declined_and_named(acme, text, named):
    understood = acme.read(text)
    assert understood.declined
    assert not understood.intent
    assert named in understood.text


def test_other_messages_are_left_alone(acme):
    for text in (
        "hello",
        "cancel SO-2025-00001",
        "refund 50 on SO-2025-00001",
        "where is SO-2025-00003",
        "can you check SO-2025-00017 for me, customer is on the phone",
        "SO-2025-00017 customer called",
        "check SO-2025-00017, please",
        "查一下SO-2025-00017，客户在电话里",
        "取消订单",
        "把SO-2025-00001取消",
        "谢谢",
        "more",
    ):
        assert acme.read(text) is None, text
        assert acme.read("sales by country", text) is None, text


def test_any_jumble_of_words_is_a_query_that_runs_or_no_query(acme):
    random, answered = Random(0), 0
    texts = [text.split() for each in (*READINGS, *FOLLOW_UPS) for text in each]
    for _ in range(120):
        first, second, before = random.choices(texts, k=3)
        jumble = first[: random.randint(1, len(first))] + second[random.randint(0, len(second)) :]
        understood = acme.read(" ".join(before), " ".join(jumble))
        if understood and understood.intent:
            answered += bool(acme.run(understood.intent.params).caption)
    assert answered > 20


def test_a_value_is_found_and_offered_only_among_the_askers_rows(acme):
    assert [label for label, _ in acme.read("sales of Desk").options] == ["Desk Lamp", "Standing Desk"]
    acme.ctx.row_rules = [RowRule(allowed={"customers.rep": (1,)})]
    assert acme.read("sales of Desk").intent.params == SALES | where(("products.name", "=", "Desk Lamp"))
    assert acme.read("sales for Kite").text == acme.read("sales for Kate").text.replace("Kate", "Kite")


def test_what_can_be_asked_leaves_out_what_is_hidden_and_its_examples_work(acme):
    for question in ("what can I ask?", "我可以问什么"):
        examples = [each.split("”")[0] for each in acme.read(question).text.split("“")[1:]]
        assert len(examples) == 5
        assert all(acme.read(each).intent for each in examples)
    assert "refunds" in acme.read("what can I ask?").text
    acme.ctx.hidden_fields = frozenset({"orders.refunds"})
    assert "refunds" not in acme.read("what can I ask?").text
    assert acme.read("refunds by region").text == "You may not see “refunds”."


def test_a_shared_name_and_two_paths_are_asked_about(sqlite_url):
    shop.load(sqlite_url, shop.invent(0))
    with Asker(sqlite_url, shop.MODEL) as asker:
        options = asker.read("sales for Customer 1").options
        assert [intent.params["where"][0]["value"] for _, intent in options] == [1, 14]
        options = asker.read("how many orders by team").options
        assert [intent.params["by"] for _, intent in options] == [["orders.taker.team"], ["orders.customer.rep.team"]]


def test_a_model_of_something_else_is_asked_in_its_own_words(tmp_path):
    with closing(sqlite3.connect(tmp_path / "desk.db")) as connection:
        connection.executescript("""
            CREATE TABLE teams (id INTEGER, title TEXT); INSERT INTO teams VALUES (1, 'Réseau'), (2, 'Desktop');
            CREATE TABLE cases (id INTEGER, team INTEGER, priority TEXT, minutes INTEGER, opened TEXT);
            INSERT INTO cases VALUES (1, 1, 'P1', 30, '2025-01-05'), (2, 1, 'P2', 90, '2025-02-05'),
                                     (3, 2, 'P1', 45, '2025-02-06');""")
    model = """
        entities:
          teams: {key: id, label: title, words: [小组], fields: {title: {}}}
          tickets:
            table: cases
            key: id
            time: opened
            links: {team: {to: teams, by: team}}
            fields: {opened: {}, priority: {values: {P1: [urgent, 紧急]}}}
            measures: {effort: {sum: minutes, words: [time spent, 工时]}}
        default_measure: tickets.effort"""
    with Asker(f"sqlite:///{tmp_path}/desk.db", model) as asker:
        for text, rows in {
            "how many urgent tickets did reseau have in 2025": [(1,)],
            "time spent per team": [("Réseau", 120), ("Desktop", 45)],
            "紧急工单工时最多的小组": [("Desktop", 45)],
            "tickets by month": [("2025-01-01", 1), ("2025-02-01", 2)],
            "teams with no tickets in January 2025": [("Desktop",)],
        }.items():
            assert asker.run(asker.read(text).intent.params).rows == rows, text
