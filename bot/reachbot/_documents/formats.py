"""Turns a file into blocks of text. `ParserProcess` runs this file as a script.

Each reader imports its own libraries, Agent-Reach's included, so that the script starts at once for plain documents.
It reads one path a line, and writes one line of JSON for each: `{"blocks": [...], "problem": "..."}`.
"""

import io
import json
import re
import resource
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, NamedTuple

MOST_CHARACTERS = 5_000_000
_OLE = b"\xd0\xcf\x11\xe0"
_LOWEST_LEVEL = 11
_SWITCHED_ON = "[not(@w:val='0' or @w:val='false')]"
_NOT_BOLD = f".//w:r[w:t[normalize-space()] and not(w:rPr/w:b{_SWITCHED_ON})]"
_LOCKED = "it is locked with a password"


class TextBlock(NamedTuple):
    """A heading, a paragraph or a table's row."""

    text: str
    level: int = 0
    """Of a heading, from 1."""
    page: int = 0
    row: int = 0
    """In a spreadsheet."""


class UnreadableError(Exception):
    """Says why a file, or the rest of it, cannot be read."""


def _decoded(path: Path) -> str:
    content = path.read_bytes()
    text: str | None = content.decode("utf-8-sig", errors="replace")
    if text and ("\ufffd" in text or "\0" in text):  # Only then is the import worth its time.
        from reachbot._files.text_rows import decoded

        text = decoded(content)
    if text is None or re.search(r"[\x00-\x08]", text):
        raise UnreadableError("it is not text in a known encoding; save it as UTF-8")
    return re.sub(r"\r\n?", "\n", text)


def _plain_text(path: Path) -> Iterator[TextBlock]:
    return map(TextBlock, re.split(r"\n\s*\n", _decoded(path)))


def _markdown(path: Path) -> Iterable[TextBlock]:
    from markdown_it import MarkdownIt

    text = re.sub(r"\A---[ \t]*\n[\w-]+:.*?\n---[ \t]*\n", "", _decoded(path), count=1, flags=re.DOTALL)
    return _HtmlText.blocks_of(MarkdownIt().enable(["table", "strikethrough"]).render(text))


class _HtmlText(HTMLParser):
    _UNSEEN = ("script", "style", "template", "nav", "svg", "noscript", "del", "s", "strike")
    _BREAKS = re.compile(r"h[1-6]|p|div|li|[ou]l|d[ltd]|pre|blockquote|section|article|header|footer|title|caption|hr")

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[TextBlock] = []
        self._text: list[str] = []
        self._level = 0
        self._unseen: list[str] = []
        self._tables: list[list[list[str]]] = []
        self._in_cell = False

    @classmethod
    def blocks_of(cls, html: str) -> list[TextBlock]:
        parser = cls()
        parser.feed(html)
        parser.close()
        while parser._tables:
            parser.handle_endtag("table")
        parser._end_block()
        return parser._blocks

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._UNSEEN:
            self._unseen.append(tag)
        elif tag in ("table", "tr", "td", "th"):
            self._end_block()
            if tag == "table":
                self._tables.append([[]])
            elif self._tables:
                self._tables[-1] += [[]] * (tag == "tr")
                self._in_cell = tag != "tr"
        elif tag == "br" or (self._in_cell and self._BREAKS.fullmatch(tag)):
            self._text.append(" ")
        elif self._BREAKS.fullmatch(tag):
            self._end_block()
            self._level = int(tag[1]) if tag[1:].isdigit() else int(tag == "title")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._unseen:
            self._unseen.remove(tag)
        elif tag == "table" and self._tables:
            self._end_block()
            self._blocks += _table(self._tables.pop())
        elif self._BREAKS.fullmatch(tag) and not self._in_cell:
            self._end_block()

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._text.append(data)

    def _end_block(self) -> None:
        text = "".join(self._text)
        if self._in_cell:
            self._tables[-1][-1].append(text)
        else:
            self._blocks.append(TextBlock(text, self._level))
        self._text, self._level, self._in_cell = [], 0, False


def _pdf(path: Path) -> Iterator[TextBlock]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        raise (UnreadableError(_LOCKED) if "password" in str(error).lower() else error) from None
    scanned = []
    with closing(document):
        for number, page in enumerate(document, 1):
            text = page.get_textpage().get_text_bounded().replace("\x02", "")
            yield from (TextBlock(paragraph, page=number) for paragraph in _paragraphs(text.splitlines()))
            # A scanner may stamp a page number on its picture.
            pictures = page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
            if sum(map(str.isalpha, text)) < 5 and next(pictures, None):
                scanned.append(number)
            page.close()
        whole = len(scanned) == len(document)
    if scanned:
        which = "it is a scan" if whole else f"some pages are scans ({', '.join(map(str, scanned[:10]))})"
        raise UnreadableError(f"{which}, with no text; run OCR on it")


def _paragraphs(lines: Sequence[str]) -> Iterator[str]:
    """A PDF has only lines. One that ends a sentence well before the margin ends a paragraph."""
    width, start = max(map(len, lines), default=0), 0
    for end, line in enumerate(lines, 1):
        if end == len(lines) or (len(line) < 0.85 * width and line.rstrip().endswith(tuple(".!?。！？"))):
            yield "\n".join(lines[start:end])
            start = end


def _word(path: Path) -> Iterator[TextBlock]:
    import docx
    from docx.enum.style import WD_STYLE_TYPE
    from docx.table import Table

    content = path.read_bytes()
    if content.startswith(_OLE):
        raise UnreadableError(f"{_LOCKED}, or is an old .doc file")
    document, has_text = docx.Document(io.BytesIO(content)), False
    # Unlike `text`, these paths take in content controls, text boxes and tracked insertions.
    for element in document.element.body.xpath("(.//w:p | .//w:tbl)[not(ancestor::w:tbl or ancestor::w:p)]"):
        if element.tag.endswith("}tbl"):
            cells = [[_word_text(cell._tc) for cell in row.cells] for row in Table(element, document).rows]
            blocks = _table(cells)
        else:
            style = document.part.get_style(element.style, WD_STYLE_TYPE.PARAGRAPH).name or ""
            heading = re.fullmatch(r"Title|Heading (\d)", style)
            text = _word_text(element)
            blocks = [TextBlock(text, int(heading[1] or 0) + 1 if heading else _level_by_looks(element, text))]
        has_text |= any(block.text.strip() for block in blocks)
        yield from blocks
    if not has_text and document.inline_shapes:
        raise UnreadableError("it has only pictures, and no text; run OCR on it")


def _level_by_looks(paragraph: Any, text: str) -> int:
    """Most people make a heading by putting a short line in bold. Among bold lines, the last one is still text."""
    if not _could_be_a_heading(text) or paragraph.xpath(_NOT_BOLD):
        return 0
    return _LOWEST_LEVEL if paragraph.xpath(f"following-sibling::*[.//w:t][1]/{_NOT_BOLD}") else 0


def _could_be_a_heading(text: str) -> bool:
    text = text.strip()
    return 0 < len(text.encode()) <= 60 and not re.search(r"[.!。！;；,，]$|[:：].", text)


def _word_text(element: Any) -> str:
    struck = f"parent::w:r/w:rPr/*[self::w:strike or self::w:dstrike or self::w:vanish]{_SWITCHED_ON}"
    shown = f"[not(ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'] or {struck})]"
    parts = element.xpath(f"(.//w:t | .//w:noBreakHyphen | .//w:br | .//w:tab | .//w:p){shown}")
    return "".join(str(part) if part.tag.endswith(("}t", "Hyphen")) else " " for part in parts)


def _spreadsheet(path: Path) -> Iterator[TextBlock]:
    """The rows that a person sees, as in a list that is sent in chat."""
    from reachbot._files.rows import MOST_SHEET_ROWS
    from reachbot._files.text_rows import text_rows
    from reachbot._files.workbooks import Worksheet, xls_sheets, xlsx_sheets
    from reachbot._types.context import ToolError
    from reachbot._types.messages import File
    from reachbot._types.text import localize

    file = File(name=path.name, media_type="", content=path.read_bytes())
    reader = (
        xlsx_sheets if file.content.startswith(b"PK\3\4") else xls_sheets if file.content.startswith(_OLE) else None
    )
    try:
        sheets = reader(file) if reader else [Worksheet("", text_rows(file))]
    except ToolError as error:
        raise UnreadableError(_LOCKED if error.code == "FILE_LOCKED" else localize(error.message, "en")) from None
    for sheet in sheets:
        yield TextBlock(sheet.name, level=2)
        yield from _rows({row.line: [f"{c.text} {c.currency}" for c in row.cells] for row in sheet.rows})
    if any(len(sheet.rows) > MOST_SHEET_ROWS for sheet in sheets):
        raise UnreadableError(f"a sheet has more than {MOST_SHEET_ROWS:,} rows, and may be cut short; split it")


def _table(cells: Sequence[Sequence[str]]) -> list[TextBlock]:
    return [TextBlock(block.text) for block in _rows(dict(enumerate(cells)))]


def _rows(table: Mapping[int, Sequence[str]]) -> Iterator[TextBlock]:
    """Each row names its columns, so that it can be read alone. A title may stand above the header."""
    rows = [(number, cells) for number, row in table.items() if any(cells := [" ".join(c.split()) for c in row])]
    filled = [sum(map(bool, cells)) for _, cells in rows[:20]]
    first = next((at for at, count in enumerate(filled) if count > max(1, max(filled) / 2)), len(rows))
    figures = [any(re.match(r"\W?\d(?!\d{3}$)", cell) for cell in cells) for _, cells in rows[: first + 3]][first:]
    if figures == [False, False, True] and first + 1 < len(filled) and filled[first] < filled[first + 1]:
        first += 1  # The row above only groups the columns.
    # A row with figures in it is data, as in a table of names and values.
    has_header = len(figures) > 1 and not figures[0]
    for at, (number, cells) in enumerate(rows):
        if has_header and at == first:
            continue
        names = [*(rows[first][1] if has_header and at > first else ()), *[""] * len(cells)]
        named = (f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell)
        yield TextBlock("; ".join(named), row=number)


READERS: dict[str, Callable[[Path], Iterable[TextBlock]]] = {
    **dict.fromkeys((".md", ".markdown"), _markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), _plain_text),
    **dict.fromkeys((".html", ".htm"), lambda path: _HtmlText.blocks_of(_decoded(path))),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".xlsm", ".xls"), _spreadsheet),
    ".docx": _word,
    ".pdf": _pdf,
}


def _read(path: Path) -> tuple[list[TextBlock], str]:
    """What could be read, and what is wrong with the rest."""
    blocks: list[TextBlock] = []
    size = 0
    try:
        for block in READERS[path.suffix.lower()](path):
            if (size := size + len(block.text)) > MOST_CHARACTERS:
                return [], f"it has more than {MOST_CHARACTERS:,} characters; split it"
            blocks += [block] if block.text.strip() else []
    except UnreadableError as error:
        return blocks, str(error)
    except ModuleNotFoundError:
        return [], "it needs the `documents` extra. In Agent-Reach's folder, run: pip install '.[documents]'"
    except MemoryError:
        return [], "reading it takes too much memory"
    except PermissionError:
        return [], "there is no permission to read it"
    except Exception as error:  # noqa: BLE001 - a parser can raise anything at a broken file
        return [], f"it is broken, or is no {path.suffix} file ({str(error)[:100] or type(error).__name__})"
    return blocks, ""


def _serve(memory: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS refuses this limit, and a lower one may be in force already.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    for line in sys.stdin:
        blocks, problem = _read(Path(json.loads(line)))
        print(json.dumps({"blocks": blocks, "problem": problem}), flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
