"""One page of a result, as text and tables: from the tool's template, from its `Table`, or from its plain JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from pydantic import JsonValue

from reachbot._calls.replies.excerpts import Excerpt
from reachbot._calls.replies.reply import Block
from reachbot._tools.rows import as_text, inferred_table, is_rows, says_more
from reachbot._tools.templates import LOOP_END, LOOP_START, DrawnTable
from reachbot._types.phrases import say
from reachbot._types.tables import Table
from reachbot._types.text import Language, escape_markdown

_LINES_UNPAGED = 50
_LINES_A_PAGE = 25
_ROWS_UNPAGED = 30


@dataclass(frozen=True, slots=True)
class Page:
    """A page's number is None where nobody could say "more", as in a schedule's run. It then holds more rows."""

    blocks: tuple[Block, ...]
    more: bool = False


def table_page(table: Table, number: int | None, language: Language) -> Page:
    size = table.page_size if number else max(table.page_size, _ROWS_UNPAGED)
    start, total = ((number or 1) - 1) * size, max(table.total or 0, len(table.rows))
    rows = table.rows[start : start + size]
    shown: list[Block] = [Table(columns=table.columns, rows=rows, total=total)] if rows else []
    if rows and total > len(rows):
        shown.append(say("calls.showing", language, first=start + 1, last=start + len(rows), total=total))
    elif not (rows or table.note):
        shown.append(say("calls.nothing", language))
    more = number is not None and start + size < len(table.rows)
    return Page((escape_markdown(table.caption), *shown, escape_markdown(table.note)), more)


def json_page(result: JsonValue, number: int | None, language: Language) -> Page:
    excerpt = Excerpt.of(result, number) if number else Excerpt.of(result, rows=_ROWS_UNPAGED)
    shown, is_cut = excerpt.value, says_more(result)
    if is_cut and isinstance(shown, dict):
        shown = {key: item for key, item in shown.items() if key != "truncated"}
    blocks = _json_blocks(shown)
    if excerpt.total:
        first, last = (excerpt.page - 1) * excerpt.rows + 1, min(excerpt.page * excerpt.rows, excerpt.total)
        blocks.append(say("calls.showing", language, first=first, last=last, total=excerpt.total))
    elif excerpt.more and not number:
        blocks.append(say("calls.cut_short", language))
    if is_cut:
        blocks.append(say("results.has_more", language))
    return Page(tuple(blocks), excerpt.more and number is not None)


def template_page(pieces: Sequence[str], number: int | None) -> Page:
    """A template gets the whole result, so that its counts and sums are right. What it writes is paged."""
    lines = list(_lines(pieces))
    has_code = any(line.text.startswith(("```", "~~~")) for line in lines)
    if number is None or len(lines) <= _LINES_UNPAGED or has_code:
        return Page(tuple(_joined(lines)))
    start, end = (number - 1) * _LINES_A_PAGE, number * _LINES_A_PAGE
    shown = lines[start:end]
    if start and shown and shown[0].lead:
        shown.insert(0, _Line(shown[0].lead))
    return Page(tuple(_joined(shown)), end < len(lines))


class _Line(NamedTuple):
    text: str = ""
    lead: str = ""
    """The paragraph that opens this line's loop, such as a table's heading, which each page repeats."""
    table: Table | None = None
    row: Sequence[object] | None = None


def _lines(pieces: Sequence[str]) -> Iterator[_Line]:
    text, lead = "", ""
    for piece in (*pieces, None):
        if piece is LOOP_START or piece is LOOP_END:
            whole, newline, text = text.rpartition("\n")
            if newline:
                yield from (_Line(line, lead) for line in whole.split("\n"))
            lead = f"{whole}\n".rpartition("\n\n")[2].strip() if piece is LOOP_START else ""
        elif piece is None or isinstance(piece, DrawnTable):
            if text.strip():
                yield from (_Line(line, lead) for line in text.split("\n"))
            if piece:
                yield from (_Line(table=piece.table, row=row) for row in piece.table.rows)
                if left_out := (piece.table.total or 0) - len(piece.table.rows):
                    yield _Line(f"… +{left_out:,}")
            text = ""
        else:
            text += piece


def _joined(lines: Sequence[_Line]) -> Iterator[Block]:
    for _, alike in groupby(lines, lambda line: id(line.table)):
        run = list(alike)
        if table := run[0].table:
            yield replace(table, rows=[line.row or () for line in run])
        elif text := "\n".join(line.text for line in run).strip():
            yield text


def _json_blocks(value: JsonValue) -> list[Block]:
    if is_rows(value):
        assert isinstance(value, list)
        table = inferred_table([row for row in value if isinstance(row, dict)])
        return [table] if table.columns else []
    if not isinstance(value, dict):
        return [escape_markdown(text)] if (text := as_text(value)) else []
    lines = [
        f"- {escape_markdown(key.replace('_', ' '))}: {escape_markdown(as_text(item))}"
        for key, item in value.items()
        if not _holds_rows(item) and item not in (None, [])
    ]
    tables = [block for item in value.values() if _holds_rows(item) for block in _json_blocks(item)]
    return ["\n".join(lines), *tables] if lines else tables


def _holds_rows(value: JsonValue) -> bool:
    return is_rows(value) or (isinstance(value, dict) and any(map(_holds_rows, value.values())))
