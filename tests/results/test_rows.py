"""Rows as other people's services send them."""

from reachbot._calls.results.charts import narrowed
from reachbot._tools.rows import inferred_table, says_more, sorted_by, table_of
from reachbot._types.chart import plot_of


def in_order(*cells, name="value"):
    return [row[0] for row in sorted_by(inferred_table([{name: cell} for cell in cells]), name).rows]


def test_money_sent_as_text_is_a_number_and_a_code_is_not():
    assert in_order("100.00", "", "9.50", "-3.25") == [-3.25, 9.5, 100, None]
    assert in_order("1.10", "1.09", name="version") == ["1.09", "1.10"]
    assert in_order("010.10", "002.20") == ["002.20", "010.10"]


def test_digits_in_text_sort_by_size_and_times_by_the_moment():
    assert in_order("10", "9", "100") == ["9", "10", "100"]
    assert in_order("2026-03-01T20:00:00Z", "2026-03-01T23:00:00+08:00")[0].endswith("+08:00")


def test_further_rows_are_noticed_wherever_a_service_mentions_them():
    rows = [{"a": 1}]
    assert table_of({"items": rows, "meta": {"total": 300}}).total == 300
    assert all(
        says_more({"items": rows, **rest})
        for rest in ({"hasMore": True}, {"links": {"next": "/2"}}, {"@odata.nextLink": "/2"})
    )
    assert not says_more({"items": rows, "links": {"next": None}, "next_due": "May"})


def test_an_identifier_is_not_charted_as_a_figure():
    plot = plot_of(narrowed(inferred_table([{"petId": 7, "name": "Rex", "weight": 3}])))
    assert (plot.measure.name, plot.by.name) == ("weight", "name")
