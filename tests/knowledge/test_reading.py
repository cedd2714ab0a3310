"""Folders and formats, read by the real parser process."""

import io
import os
from contextlib import closing
from datetime import date

import docx
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot._documents import parser_process
from reachbot._documents.folder_index import DocumentSource
from reachbot._documents.formats import TextBlock
from reachbot._documents.library import Library
from reachbot._documents.passages import passages_of
from tests.knowledge.office import HANDBOOK, library_of, pdf, write


def saved(document):
    document.save(content := io.BytesIO())
    return content.getvalue()


def best(library, question, roles=()):
    found = library.search_now(question, roles).best
    return found and (found.passage.path, found.passage.location("en"), found.passage.text)


def problems(library):
    return {name: reason for _, name, reason in library.unreadable()}


@pytest.mark.slow
def test_each_format_is_cited_by_its_page_heading_or_row(tmp_path):
    word, book = docx.Document(), openpyxl.Workbook()
    word.add_heading("Office guide", 0)
    word.add_heading("Parking", 1)
    word.add_paragraph("Bicycles go in the basement.")
    word.add_heading("Rooms", 1)
    for row, cells in zip(word.add_table(2, 2).rows, [("Room", "Seats"), ("Orion", "12")], strict=True):
        row.cells[0].text, row.cells[1].text = cells
    book.active.title = "Hotels"
    for row in (["Limits by city"], [], ["City", "Limit", "From"], ["Oslo", 210, date(2026, 3, 1)], ["Rome", 140.5]):
        book.active.append(row)
    hidden = book.create_sheet("Drafts")
    hidden.append(["Zanzibar", 999])
    hidden.sheet_state = "hidden"
    files = {
        "a.pdf": pdf("Welcome.", "Badges are renewed\nat reception.", "食堂每天中午十二\n点开放。"),
        "hr/b.DOCX": saved(word),
        "c.xlsx": saved(book),
        "d.html": "<title>Wiki</title><style>zanzibar{}</style><h2>VPN</h2><p>Use the <b>Wire</b>Guard app &amp; key.",
        "e.md": "---\ntags: zanzibar\n---\n# Tea\n## Kinds\n| Name | Shelf |\n|-|-|\n| Oolong | top |\n",
        "f.txt": "The kettle is descaled on Fridays.",
    }
    with library_of(tmp_path, files) as library:
        assert problems(library) == {}
        assert best(library, "where are badges renewed?") == ("a.pdf", "page 2", "Badges are renewed at reception.")
        assert best(library, "食堂几点开放") == ("a.pdf", "page 3", "食堂每天中午十二点开放。")
        assert best(library, "bicycle parking") == ("hr/b.DOCX", "Parking", "Bicycles go in the basement.")
        assert best(library, "seats in Orion") == ("hr/b.DOCX", "Rooms", "Room: Orion; Seats: 12")
        assert best(library, "Oslo hotel limit") == (
            "c.xlsx",
            "Hotels, row 4",
            "City: Oslo; Limit: 210; From: 2026-03-01",
        )
        assert best(library, "wireguard") == ("d.html", "VPN", "Use the WireGuard app & key.")
        assert best(library, "oolong") == ("e.md", "Kinds", "Name: Oolong; Shelf: top")
        assert best(library, "kettle") == ("f.txt", "", "The kettle is descaled on Fridays.")
        assert best(library, "zanzibar") is None


@pytest.mark.slow
def test_text_is_read_however_windows_saved_it(tmp_path):
    chinese, french = "城市,住宿上限\r\n上海,600\r\n成都,400\r\n", "The café’s crème brûlée costs €5 on Mondays."
    files = {
        "gbk.csv": chinese.encode("gbk"),
        "wide.tsv": chinese.replace("上海", "北京").replace(",", "\t").encode("utf-16"),
        "semi.csv": "Rates, 2026\n\nCity;Limit\nOslo;210,50\nRome;140\n".encode("utf-8-sig"),
        "grouped.csv": "Place,Money,\nTown,Meals,Taxi\nBern,55,30\n",
        "padded.md": "# Lifts\n\nThe lift is serviced\0 in May.\n\nAsk.\n",
        "ansi.txt": french.encode("cp1252"),
    }
    with library_of(tmp_path, files) as library:
        assert best(library, "上海住宿上限") == ("gbk.csv", "row 2", "城市: 上海; 住宿上限: 600")
        assert best(library, "北京") == ("wide.tsv", "row 2", "城市: 北京; 住宿上限: 600")
        assert best(library, "oslo") == ("semi.csv", "row 4", "City: Oslo; Limit: 210,50")
        assert best(library, "bern")[2].endswith("Town: Bern; Meals: 55; Taxi: 30")
        assert list(problems(library)) == ["padded.md"]
        assert best(library, "creme brulee") == ("ansi.txt", "", french)


@pytest.mark.slow
def test_a_file_that_cannot_be_read_is_named_with_the_reason(tmp_path):
    files = {
        "scan.pdf": pdf(None),
        "mixed.pdf": pdf("The lift is serviced in May.", None),
        "locked.pdf": pdf("Secret", locked=True),
        "broken.pdf": b"%PDF-1.4 and no more",
        "broken.docx": b"PK\x03\x04",
        "broken.xlsx": b"PK\x03\x04",
        "binary.txt": bytes(range(256)) * 9,
        "slides.pptx": b"",
        "huge.txt": b"",
        "~$open.docx": b"x",
        "logo.png": b"x",
    }
    write(tmp_path, files)
    os.truncate(tmp_path / "huge.txt", parser_process.LARGEST_DOCUMENT + 1)
    expected = {
        "scan.pdf": "it is a scan",
        "mixed.pdf": "scans (2)",
        "locked.pdf": "password",
        "binary.txt": "UTF-8",
        "broken.pdf": "broken",
        "broken.docx": "broken",
        "broken.xlsx": "broken.xlsx",
        "slides.pptx": "save it as",
        "huge.txt": "50 MB",
    }
    with library_of(tmp_path, {}) as library:
        assert problems(library).keys() == expected.keys()
        assert [name for name, words in expected.items() if words not in problems(library)[name]] == []
        assert best(library, "when is the lift serviced?")[:2] == ("mixed.pdf", "page 1")


@pytest.mark.slow
def test_a_parser_that_hangs_or_fills_its_memory_costs_only_its_file(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe.txt")
    write(tmp_path, {"vast.txt": "", "good.txt": "Fine."})
    os.truncate(tmp_path / "vast.txt", 2 * parser_process.MEMORY)
    with closing(parser_process.ParserProcess()) as parser:
        assert parser.read(tmp_path / "vast.txt", 1) == ([], "reading it takes too much memory")
        with monkeypatch.context() as patch:
            patch.setattr(parser_process, "SECONDS", 0.3)
            assert "0.3 seconds" in parser.read(tmp_path / "pipe.txt", 1)[1]
        assert parser.read(tmp_path / "good.txt", 1) == ([TextBlock("Fine.")], "")


def test_only_what_changed_is_read_again_even_after_a_restart(tmp_path, monkeypatch):
    read, original, folder = [], parser_process.ParserProcess.read, tmp_path / "docs"
    monkeypatch.setattr(
        parser_process.ParserProcess, "read", lambda *args: read.append(args[1].name) or original(*args)
    )
    with library_of(folder, {"a.txt": "Apples", "b.txt": "Bananas", "c.txt": "Cherries"}, tmp_path / "cache"):
        read.clear()
    (folder / "c.txt").unlink()
    with library_of(folder, {"b.txt": "Berries"}, tmp_path / "cache") as library:
        assert read == ["b.txt"]
        assert [bool(best(library, word)) for word in ("apples", "berries", "bananas", "cherries")] == [1, 1, 0, 0]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").write_text("a file, and no folder")
    with library_of(tmp_path / "docs", {"a.txt": "Apples"}, tmp_path / "cache") as library:
        assert best(library, "apples")


def test_a_restricted_folder_is_not_reached_through_an_open_one(tmp_path):
    write(tmp_path, {"docs/pay/bonus.txt": "Bonus", "outside.txt": "Bonus", "docs/.git/x.txt": "Bonus"})
    (tmp_path / "docs/in.txt").symlink_to(tmp_path / "docs/pay/bonus.txt")
    (tmp_path / "docs/out.txt").symlink_to(tmp_path / "outside.txt")
    sources = [DocumentSource(tmp_path / "docs"), DocumentSource(tmp_path / "docs/pay", frozenset(["finance"]))]
    with closing(Library(sources, None)) as library:
        library.refresh()
        assert library.search_now("bonus").passages == []
        assert best(library, "bonus", ["finance"]) == ("bonus.txt", "", "Bonus")


def test_restricted_documents_change_nothing_in_another_persons_results(tmp_path):
    write(tmp_path, {f"pay/{n}.txt": "Annual leave for directors, annual leave." for n in range(80)})
    write(tmp_path, {"pay/bad.pptx": "", "open/handbook.md": HANDBOOK})
    open_to_all, results = DocumentSource(tmp_path / "open"), []
    for sources in ([open_to_all], [DocumentSource(tmp_path / "pay", frozenset(["finance"])), open_to_all]):
        with closing(Library(sources, None)) as library:
            library.refresh()
            found = library.search_now("annual leave for directors", ["staff"])
            results.append(([(p.passage, p.score, p.relevance, p.lacks) for p, _ in found.passages], found.unreadable))
    assert results[0] == results[1] and results[0][0][0][0].heading == "Annual leave"


@settings(max_examples=40)
@given(st.lists(st.tuples(st.text("ab .。退款!\n", max_size=30), st.integers(1, 300)), max_size=4))
def test_cutting_loses_no_text_and_keeps_passages_short(parts):
    blocks = [TextBlock(text * times) for text, times in parts]
    passages = passages_of("a.txt", blocks)
    assert "".join("".join(p.text.split()) for p in passages) == "".join("".join(b.text.split()) for b in blocks)
    assert all(0 < len(each.text.encode()) < 2800 for each in passages)


def test_struck_out_text_bold_headings_and_synonyms(tmp_path):
    document = docx.Document()
    for heading, text in (("Probation", "It lasts 3 months."), ("Travel", "The limit for a hotel is 150 USD.")):
        document.add_paragraph().add_run(heading).bold = True
        document.add_paragraph(text).add_run(" It was 90.").font.strike = True
    files = {
        "rules.docx": saved(document),
        "office.html": "<p>Parking costs <del>20</del> 40 USD.",
        "gifts.md": "Gifts may cost ~~80~~ 50 USD.",
    }
    with library_of(tmp_path, files) as library:
        assert best(library, "how long is probation") == ("rules.docx", "Probation", "It lasts 3 months.")
        assert best(library, "what's the hotel limit on business trips")[1] == "Travel"
        assert best(library, "parking")[2] == "Parking costs 40 USD."
        assert best(library, "gifts")[2] == "Gifts may cost 50 USD."
        assert best(library, "is lodging insured") is None
