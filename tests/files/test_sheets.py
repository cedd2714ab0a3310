"""Lists and spreadsheets as people save them."""

import random
from datetime import date
from decimal import Decimal
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlwt
from openpyxl import Workbook

from reachbot import File, ToolError
from reachbot._files.sheets import SheetColumn, is_sheet, read_amounts, read_currency, read_sheet

CLEAN = {"Order": ["SO-1", "SO-2"], "Amount": ["12.5", "1300"]}
ROWS = [["Order", "Amount"], ["SO-1", 12.5], ["SO-2", 1300.0]]
PADDED = b"<row/>" * 9000 + b'<row><c r="IV9004"><v>1</v></c></row></sheetData>'


def read(content):
    return read_sheet(
        File(name="list", media_type="", content=content.encode() if isinstance(content, str) else content)
    )


def table(content):
    return {column.heading: column.cells for column in read(content).columns}


def refusal(reading, content):
    with pytest.raises(ToolError) as caught:
        reading(content)
    assert caught.value.message["zh"] != caught.value.message["en"]
    return f"{caught.value.code}: {caught.value}"


def saved(book):
    book.save(content := BytesIO())
    return content.getvalue()


def xlsx(rows=ROWS, change=lambda sheet: None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    return saved(book)


def xls(rows=ROWS, change=lambda sheet: None):
    book = xlwt.Workbook()
    book.add_sheet("Empty")
    sheet = book.add_sheet("Refunds")
    for line, row in enumerate(rows):
        for place, value in enumerate(row):
            sheet.write(line, place, value)
    change(sheet)
    return saved(book)


def repacked(content, name, change):
    with ZipFile(BytesIO(content)) as old, ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part.endswith(name) else old.read(part))
    return packed.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "Order,Amount\nSO-1,12.5\nSO-2,1300\n",
        "\ufeffOrder;Amount\r\nSO-1;12.5\r\n;\r\nSO-2;1300\r\n;\r\n",
        "Order\tAmount\rSO-1\t12.5\rSO-2\t1300",
        "sep=|\nOrder|Amount\nSO-1|12.5\nSO-2|1300",
        '"Order", "Amount"\n SO-1\u200b , "12.5"\n="SO-2",\'1300',
        "Refunds for March 2026\nExported,2026-03-01\n\nOrder,Amount\nSO-1,12.5\nSO-2,1300",
        "2026年3月退款清单,,\n,,\n,Order,Amount\n,SO-1,12.5\n,Order,Amount\n,SO-2,1300",
        "Order，Amount\nSO-1，12.5\nSO-2，1300",
    ],
)
def test_text_gives_the_same_table_however_it_was_saved(text):
    assert table(text) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("heading", ["订单号", "订单", "单号", "退款订单编号"])
def test_chinese_in_each_encoding(encoding, heading):
    assert table(f"{heading},金额\nSO-1,5\nSO-2,6\n".encode(encoding)) == {
        heading: ["SO-1", "SO-2"],
        "金额": ["5", "6"],
    }


def test_western_windows_text():
    assert table("Order;Reason;Sum\nSO-1;Café fermé;5 €\nSO-2;Müller;£6\n".encode("cp1252"))["Sum"] == ["5 €", "£6"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("SO-1\n\nSO-2\n", [["SO-1", "SO-2"]]),
        ("SO-1, SO-2, SO-30", [["SO-1", "SO-2", "SO-30"]]),
        ("1001,25", [["1001"], ["25"]]),
        ("12345\noops\nSO-1\nSO-2", [["12345", "oops", "SO-1", "SO-2"]]),
        ("Alice,East\nBob,West", [["Alice", "Bob"], ["East", "West"]]),
        ("SO-1;12,50\nSO-2;3,00", [["SO-1", "SO-2"], ["12,50", "3,00"]]),
        ("SO-1 1,234.50\nSO-2  2,000.00", [["SO-1", "SO-2"], ["1,234.50", "2,000.00"]]),
    ],
)
def test_no_row_of_a_list_without_headings_is_lost(text, columns):
    assert read(text).columns == [SheetColumn("", cells) for cells in columns]


def test_rows_keep_their_lines_and_a_total_stays():
    sheet = read('To refund\n\nOrder,Note\nSO-1,"two\nlines"\n\nSO-2,\nTotal,2')
    assert (sheet.columns[0].cells, sheet.lines) == (["SO-1", "SO-2", "Total"], [4, 7, 8])
    assert table("Name,Team\nAlice,East") == {"Name": ["Alice"], "Team": ["East"]}


@pytest.mark.parametrize("make", [xlsx, xls])
def test_a_workbooks_numbers_are_plain_digits(make):
    assert table(make([["Refunds 2026"], [], *ROWS])) == CLEAN
    assert table(make([["Id"], [202500004000000.0], [0.1 + 0.2], [1e-7]])) == {
        "Id": ["202500004000000", "0.3", "0.0000001"]
    }
    assert read_amounts(read(make([["Sum"], [1.234]])).columns[0]) == [Decimal("1.234")]


def test_what_a_cells_format_shows_is_kept():
    def formats(sheet):
        for place, shown in {"A2": "00000", "B2": "0%", "C2": "#,##0.00 [$€-407]"}.items():
            sheet[place].number_format = shown

    sheet = read(xlsx([["Id", "Part", "Sum", "Day", "Twice"], [42, 0.15, 9.5, date(2026, 3, 1), "=C2*2"]], formats))
    assert [column.cells[0] for column in sheet.columns] == ["00042", "15%", "9.5", "2026-03-01", "=C2*2"]
    assert read_currency(sheet.columns[2]) == "€"


def test_hidden_rows_are_left_out_and_counted():
    def hide(sheet):
        sheet.row_dimensions[2].hidden = sheet.column_dimensions["B"].hidden = True

    def hide_old(sheet):
        sheet.row(1).hidden = sheet.col(1).hidden = True

    for sheet in map(read, (xlsx(change=hide), xls(change=hide_old))):
        assert (sheet.columns, sheet.lines, sheet.hidden_rows) == ([SheetColumn("Order", ["SO-2"])], [3], 1)
    assert refusal(read, xlsx(ROWS[:2], hide)).startswith("ROWS_HIDDEN")


def test_the_one_visible_sheet_with_data_is_read():
    def others(sheet, state="hidden"):
        sheet.parent.create_sheet("Blank")
        sheet.parent.create_sheet("Read me", 0).append(["Fill in one row for each refund."])
        (lists := sheet.parent.create_sheet("April")).append(["SO-9"])
        lists.sheet_state = state

    assert table(xlsx(change=others)) == CLEAN
    assert "sheets with data: Sheet, April" in refusal(read, xlsx(change=lambda sheet: others(sheet, "visible")))


def test_a_wrongly_stated_size_loses_no_row():
    assert table(repacked(xlsx(), "sheet1.xml", lambda xml: xml.replace(b'ref="A1:B3"', b'ref="A1"'))) == CLEAN


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b"", "FILE_EMPTY"),
        (lambda: "Order,Amount\n", "FILE_EMPTY"),
        (lambda: xlsx()[:900], "FILE_BROKEN"),
        (lambda: xls()[:700], "FILE_BROKEN"),
        (lambda: b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1", "FILE_BROKEN"),
        (lambda: "<html><table><tr><td>SO-1", "FILE_BROKEN"),
        (lambda: xls()[:512] + "EncryptedPackage".encode("utf-16-le"), "FILE_LOCKED"),
        (lambda: b"1" * (20 * 2**20 + 1), "over 20 MiB"),
        (lambda: repacked(xlsx(), "sheet1.xml", lambda xml: xml + b" " * 51 * 2**20), "UNPACKS_TOO_LARGE"),
        (lambda: repacked(xlsx(), "styles.xml", lambda xml: b"<xf/>" * 200_000), "UNPACKS_TOO_LARGE"),
        (lambda: "Order\n" + "SO-1\n" * 5001, "over 5,000 rows"),
        (lambda: repacked(xlsx(), "sheet1.xml", lambda xml: xml.replace(b"</sheetData>", PADDED)), "TOO_MANY_ROWS"),
        (lambda: 'Order,Note\nSO-1,"oops\nSO-2,fine', "On line 2"),
        (lambda: "Order,Amount\nSO-1,5\nSO-2,1,234.50", "EXTRA_CELLS: Line 3"),
        (lambda: "Order,Amount\nSO-1,1,234.50\nSO-2,1,234.50", "EXTRA_CELLS: Line 2"),
        (lambda: "Order,Amount,Note\nSO-1,5,\nSO-2,1,234.50,", "EXTRA_CELLS: Line 3"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(make, said):
    assert said in refusal(read, make())


def test_the_limit_itself_is_read():
    assert len(read("Title\nOrder\n" + "SO-1\n" * 5000).lines) == 5000


@pytest.mark.parametrize("sample", [xlsx, xls, lambda: b'Order;Sum\n"SO-1";1.234,50\nSO-2;5\n'])
def test_a_damaged_file_is_read_or_refused(sample):
    chance, whole, refused = random.Random(1), sample(), 0
    for _ in range(40):
        content = bytearray(whole)
        for _ in range(3):
            content[chance.randrange(len(content))] = chance.randrange(256)
        try:
            sheet = read(bytes(content))
            assert {len(column.cells) for column in sheet.columns} == {len(sheet.lines)}
        except ToolError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("cells", "sums", "currency"),
    [
        (["1,234.50", "1,234", "", "n/a", "5%"], ["1234.50", "1234", None, None, None], ""),
        (["1.234,50 €", "1.234", "EUR 7"], ["1234.50", "1234", "7"], "€"),
        (["1\u202f234,5", "12"], ["1234.5", "12"], ""),
        (["$5", "USD 1'234.50", "(3.00)", "-$2", "4-"], ["5", "1234.50", "-3", "-2", "-4"], "usd"),
        (["￥１２．５", "30元", "1.5万"], ["12.5", "30", None], "¥"),
        (["1.2345E+03", "1E+400"], ["1234.5", None], ""),
        (["0.125", "1,23,456.00", "SO-1", "2026-03-01", "1.2.3"], ["0.125", "123456", None, None, None], ""),
    ],
)
def test_a_column_of_sums_is_read_in_one_convention(cells, sums, currency):
    column = SheetColumn("Amount", cells)
    assert read_amounts(column) == [each and Decimal(each) for each in sums]
    assert read_currency(column) == currency


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Sum\nSO-1;5\nSO-2;1.234", "1.234 on line 3 could mean 1234 or 1.234"),
        ("Sum\nSO-1;5.50\nSO-2;6,50", "5.50 on line 2 and 6,50 on line 3"),
        ("Sum\nSO-1;$5\nSO-2;€6", "line 3 is in €"),
        ("Sum (EUR)\nSO-1;$5", "line 2 is in $"),
        ("金额（万元）\nSO-1;5", "SCALED_AMOUNTS"),
    ],
)
def test_sums_with_two_readings_are_refused(text, said):
    assert said in refusal(read_amounts, read(f"Order;{text}").columns[1])


def test_a_sheet_is_known_by_its_name_or_else_its_type():
    files = [
        ("A.CSV", "application/octet-stream"),
        ("", "text/csv; charset=gbk"),
        ("a.py", "text/plain"),
        ("a.png", ""),
    ]
    assert [is_sheet(File(name=name, media_type=kind, content=b"")) for name, kind in files] == [
        True,
        True,
        False,
        False,
    ]
