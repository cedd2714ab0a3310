"""The rows of a CSV, a TSV or a plain list."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice

from reachbot._files.rows import (
    MOST_CELLS,
    MOST_COLUMNS,
    MOST_SHEET_ROWS,
    SheetCell,
    SheetRow,
    file_error,
    filled_rows,
    trimmed,
)
from reachbot._types.messages import File

_SEPARATORS = "\t;|,，；"
"""The earlier wins a tie, since a comma also stands inside sums."""
_NAMED_SEPARATOR = re.compile(r'"?sep=([^\w\s"]|\t)"?[^\w\r\n]*(?=[\r\n])', re.IGNORECASE)
_CODE_AND_SUM = re.compile(r"(?m)^ *([^\s,;|\"]{0,40}\d[^\s,;|\"]{0,40}) +([^\w\s,;|\"]?\d[\d.,]{0,20}) *\r?$")
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'([-=+@\d][^']*)""")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r"\s*<(?:[?!]|html|table|meta|head)", re.IGNORECASE)
_WITH_TEXT = re.compile(r'[^\s,;|"][^\r\n]*')
_MOST_LINES = 100_000
_SAMPLE = 64 * 1024


def text_rows(file: File, most: int = MOST_SHEET_ROWS) -> list[SheetRow]:
    text = decoded(file.content)
    if text is None or _NOT_TEXT.search(text) or _MARKUP.match(text):
        raise file_error("file_broken", name=file.name)
    # Excel pads a sheet that was once formatted to its end with a million empty rows.
    text = text[: _end_of_line(text, len(text.rstrip(" \t\r\n,;")))]
    if max(text.count("\n"), text.count("\r")) > _MOST_LINES:
        raise file_error("too_many_rows", name=file.name)
    if named := _NAMED_SEPARATOR.match(text):
        return filled_rows(_rows(text[named.end() :], named[1], file.name), most)
    if _is_codes_and_sums(text[:_SAMPLE]):
        return filled_rows(_rows(_CODE_AND_SUM.sub("\\1\t\\2", text), "\t", file.name), most)
    return filled_rows(_rows(text, _separator(text[:_SAMPLE]), file.name), most)


def decoded(content: bytes) -> str | None:
    """In what Excel and Notepad save. charset-normalizer takes short lists in UTF-8 or GBK for something else."""
    encodings, start = ["utf-8", "cp1252"], content[:_SAMPLE]
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in start.rstrip(b"\0") and 2 * len(re.findall(rb"\0\n|\n\0", start)) >= start.count(b"\n"):
        encodings = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    elif 4 * len(re.findall(rb"[\x81-\xfe]{2}", start)) > len(re.findall(rb"[\x80-\xff]", start)):
        encodings.insert(1, "gb18030")  # Its bytes above ASCII mostly come in pairs, and accented letters alone.
    for encoding in encodings:
        with suppress(UnicodeDecodeError):
            return content.decode(encoding).lstrip("\ufeff").rstrip("\0")
    return None


def _end_of_line(text: str, start: int) -> int:
    found = re.compile(r"[\r\n]").search(text, start)
    return found.start() if found else len(text)


def _is_codes_and_sums(sample: str) -> bool:
    """Typed as `SO-1 1,234.50`, in which the comma separates nothing."""
    return 2 * len(_CODE_AND_SUM.findall(sample)) > len(_WITH_TEXT.findall(sample))


def _separator(sample: str) -> str:
    """The one that gives the most rows of one width. A tab, if the file has a single column."""
    best, most = "\t", 0
    for separator in _SEPARATORS:
        widths: list[int] = []
        with suppress(csv.Error):
            reader = csv.reader(StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
            widths += islice((len(row) for row in reader if "".join(row).strip()), 200)
        split = Counter(width for width in widths if width > 1)
        alike = max(split.values(), default=0)
        if alike > most and (alike > 1 or 2 * split.total() >= len(widths)):
            best, most = separator, alike
    return best


def _rows(text: str, separator: str, name: str) -> Iterator[SheetRow]:
    if text.count(separator) > MOST_CELLS:
        entry = "too_many_rows" if text.count("\n") > MOST_SHEET_ROWS else "too_many_columns"
        raise file_error(entry, name=name, most=MOST_COLUMNS)
    # A quote that is never closed would swallow the rest of the file, and this last line with it.
    reader = csv.reader(StringIO(f"{text}\n\x01", newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row == ["\x01"]:
                return
            if row and row[-1].endswith("\x01"):
                break
            if "".join(row[MOST_COLUMNS:]).strip():
                raise file_error("too_many_columns", name=name, most=MOST_COLUMNS)
            if "".join(row).strip():
                yield SheetRow(line, [SheetCell(_plain(cell)) for cell in row[:MOST_COLUMNS]])
            line = reader.line_num + 1
    except csv.Error:
        pass  # A cell of over 128 kB, which is most likely the same fault.
    raise file_error("open_quote", name=name, line=line)


def _plain(cell: str) -> str:
    """Exports write `="007"` or `'007`, so that Excel keeps the zeros."""
    kept = _KEPT_AS_TEXT.fullmatch(cell := trimmed(cell))
    return (kept[1] or kept[2] or "") if kept else cell
