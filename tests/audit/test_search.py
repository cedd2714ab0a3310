import csv
import io
import json
import time

import pytest

from reachbot._audit.entries import Entry
from reachbot._audit.export import as_csv, as_json_lines
from reachbot._audit.search import Found, Query, pages, search, timeline
from tests.audit.helpers import call, sql, write


async def seqs(store, before=None, limit=50, **query):
    return [found.seq for found in await search(store, Query(**query), before=before, limit=limit)]


async def test_filters_combine_and_pages_go_back_in_time(acme, store):
    await write(acme, call(user="alice", trace_id="t1"), call(user="bob", status="error", code="NOT_FOUND"))
    await write(acme, call("orders.list", user="alice"), Entry(kind="turn", status="resolved", trace_id="t1"))
    await write(store.tenant("globex"), call(user="alice"))
    later = (await search(acme, Query()))[0].at

    assert await seqs(acme, user="alice") == [3, 1]
    assert await seqs(acme, user="alice", tool="orders.get") == [1]
    assert await seqs(acme, status="error") == await seqs(acme, code="NOT_FOUND") == [2]
    assert await seqs(acme, kind="call", before=3, limit=1) == [2]
    assert await seqs(acme, since=later) == [4, 3]
    assert await seqs(acme, until=later) == await seqs(acme, until=time.time() + 1, before=3) == [2, 1]
    assert [found.seq for found in await timeline(acme, "t1")] == [1, 4]


@pytest.mark.parametrize(("limit", "count"), [(None, 2000), (1001, 1001), (5000, 2000)])
async def test_an_export_has_each_match_once(acme, limit, count):
    await write(acme, *[call()] * 2000)
    found = [each.seq async for page in pages(acme, Query(), limit=limit) for each in page]
    assert found == list(range(2000, 2000 - count, -1))


async def test_a_damaged_entry_hides_no_other(acme, tmp_path):
    await write(acme, call(), call())
    sql(tmp_path, "UPDATE entries SET body = 'junk' WHERE AUDIT AND seq = 1")
    assert [found.entry.status for found in await search(acme, Query())] == ["ok", "unreadable"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1", "＝1"])
def test_in_csv_text_is_never_a_formula(text):
    (row,) = csv.DictReader(io.StringIO(as_csv([Found(1, 0, call(user=text))]), newline=""))
    assert row["user"] == f"'{text}"


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "text", ["a;=1+1;", "a; @A1;", 'a;"=1";', "a\t+1\t", "a\n=1", "a\r-1", "a,=1,", "\t=1", "\r=1"]
)
def test_csv_holds_no_formula_whatever_a_spreadsheet_splits_it_on(text, separator):
    exported = as_csv([Found(1, 0, call(user=text, arguments={"note": text}))])
    cells = [cell for row in csv.reader(io.StringIO(exported, newline=""), delimiter=separator) for cell in row]
    assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))] == []


def test_exports_keep_what_the_entry_holds():
    arguments = {"note": 'a "b",;=1\n王\u2028', "amount": -5}
    founds = [Found(7, 86400.5, call(user="王芳", arguments=arguments, approved_by=("carol",)))]
    (row,) = csv.DictReader(io.StringIO(as_csv(founds).encode().decode("utf-8-sig")))
    assert (row["seq"], row["user"], json.loads(row["arguments"])) == ("7", "王芳", arguments)
    (line,) = map(json.loads, as_json_lines(founds).splitlines())
    assert (line["at"], line["arguments"]) == ("1970-01-02T00:00:00.500+00:00", arguments)
    assert line["approved_by"] == ["carol"]
