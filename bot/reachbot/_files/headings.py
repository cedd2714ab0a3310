"""Which row holds a table's headings. Only titles stand above it, and a row that may be data is never taken for it."""

import re
from collections import Counter

from reachbot._files.rows import MOST_TITLE_ROWS, SheetRow
from reachbot._types.language_packs import any_of

_SAMPLE = 200
_PROSE = re.compile(r"(?<!\S)[^\W\d_]{4,}:?(?!\S)|[^\W\x00-\u2e7f\uff00-\uffff]{3}")
"""A word that stands alone, or three Chinese characters in a row."""
_SENTENCE = re.compile(r"(?: [^\W\d]+){3}|[^\W\x00-\u2e7f]{5}[，。：]")


def heading_index(rows: list[SheetRow]) -> int | None:
    sample = rows[:_SAMPLE]
    key = _key_column(sample)
    if key is None:
        return _by_its_words(sample)
    shapes = Counter(_shape(row.cell(key).text) for row in sample)
    last_value = max(index for index, row in enumerate(sample) if _is_value(row.cell(key).text))
    best = None
    for index, row in enumerate(sample[: min(last_value, MOST_TITLE_ROWS + 1)]):
        if _is_value(text := row.cell(key).text):
            if shapes[_shape(text)] > 1 or row.filled >= sample[last_value].filled:
                break
        elif 2 * sum(_is_value(cell.text) for cell in row.cells) < row.filled:
            best = index if best is None or _rank(row) >= _rank(sample[best]) else best
    return best


def is_only_notes(rows: list[SheetRow]) -> bool:
    """A few lines of prose, such as the instructions of a template."""
    texts = [cell.text for row in rows[:_SAMPLE] for cell in row.cells if cell.text]
    in_one_column = len(texts) == len(rows) <= MOST_TITLE_ROWS
    return in_one_column and not any(map(_is_value, texts)) and any(map(_SENTENCE.search, texts))


def _rank(row: SheetRow) -> tuple[int, bool]:
    return row.filled, _has_a_usual_heading(row)


def _key_column(rows: list[SheetRow]) -> int | None:
    """The first in which codes, numbers or dates are about as common as in any."""
    counts = Counter(index for row in rows for index, cell in enumerate(row.cells) if _is_value(cell.text))
    most = max(counts.values(), default=0)
    if not most or (most == 1 and len(rows) > 8):
        return None
    return min(index for index, count in counts.items() if 2 * count >= most)


def _by_its_words(rows: list[SheetRow]) -> int | None:
    """In a table of nothing but words, only a usual heading tells its row from the others."""
    widest = max((row.filled for row in rows), default=0)
    for index, row in enumerate(rows[: MOST_TITLE_ROWS + 1]):
        if row.filled == widest:
            return index if _has_a_usual_heading(row) else None
    return None


def _has_a_usual_heading(row: SheetRow) -> bool:
    return any(any_of("sheets.headings").fullmatch(cell.text[:50]) for cell in row.cells)


def _is_value(text: str) -> bool:
    return len(text) <= 80 and bool(re.search(r"\d|\w@\w", text)) and not _PROSE.search(text)


def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text[:80]))
