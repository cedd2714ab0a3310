"""Tables as text for a narrow screen, and what the platforms that draw them have in common."""

import re
from statistics import median_high

from rich.cells import cell_len

from reachbot import SendError, Table

PHONE_WIDTH = 36
DOT = " · "

_NUMBER = re.compile(r"[-+]?\D{0,4}\d[\d,.]*\s?\D{0,3}")
_NAMELESS = re.compile(r"[-+]?[\d,.]+%?|[✓✗]")
_MOST_UNLABELLED = 6


def as_grid(rows: list[list[str]], width: int) -> str | None:
    """The header and rows in aligned columns, or None if they are wider than `width`."""
    header, *body = rows
    columns = list(zip(*rows, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    if sum(widths) + 2 * (len(widths) - 1) > width:
        return None
    numeric = [_all_match(_NUMBER, column) for column in columns]
    grid = [header, ["-" * width for width in widths], *body]
    return "\n".join("  ".join(map(_pad, row, widths, numeric)).rstrip() for row in grid)


def as_entries(rows: list[list[str]]) -> tuple[list[str], list[list[list[str]]]]:
    """The lines of a legend, and for each row its lines of cells. Every entry breaks where the legend does.

    A legend names the columns once. One row does not need it and many columns outgrow it, so those label each cell.
    """
    header, *body = rows
    columns = list(zip(*rows, strict=True))
    label_all = len(body) == 1 or len(header) > _MOST_UNLABELLED
    figures = [n for n in range(1, len(header)) if _all_match(_NUMBER, columns[n])]
    # A figure does not say what it is if it has no unit, or stands beside another.
    unclear = {n for n in range(1, len(header)) if _all_match(_NAMELESS, columns[n])}
    unclear |= set(figures) if len(figures) > 1 else set()

    labelled = set(range(len(header))) if label_all else unclear if len(header) > 2 else set()

    def show(n: int, cell: str) -> str:
        if not cell:
            return "" if n in labelled else "–"
        return f"{header[n]}: {cell}" if header[n] and n in labelled else cell

    shown = [[show(n, cell) for n, cell in enumerate(row)] for row in body]
    lines = _lines([median_high(map(cell_len, column)) for column in zip(*shown, strict=True)])
    names = ["" if n in labelled else name for n, name in enumerate(header)]
    legend = [DOT.join(filter(None, names[line])) for line in lines if any(names[line])]
    return legend, [[cells for line in lines if (cells := list(filter(None, row[line])))] for row in shown]


def check_shape(table: Table, *, most_columns: int, most_rows: int | None = None) -> None:
    if not 0 < len(table.columns) <= most_columns:
        raise SendError("bad_content", f"the platform draws tables of 1 to {most_columns} columns")
    if most_rows is not None and len(table.rows) > most_rows:
        raise SendError("bad_content", f"the platform draws tables of up to {most_rows} rows")


def preview(table: Table, above: str) -> str:
    """What a notification says: the plain words above the table, and its first rows."""
    rows = (DOT.join(filter(None, row)) for row in table.cells()[:3])
    return "\n".join([above or DOT.join(column.heading for column in table.columns), *rows])


def _lines(widths: list[int]) -> list[slice]:
    """The columns on each line of an entry. A name and its value stay together."""
    if len(widths) <= 2:
        return [slice(0, 2)]
    starts, used = [0], widths[0]
    for n, width in enumerate(widths[1:], 1):
        used += len(DOT) + width
        if used > PHONE_WIDTH - 2:  # The bullet or the indent takes two.
            starts.append(n)
            used = width
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(widths)], strict=True)]


def _all_match(pattern: re.Pattern[str], column: tuple[str, ...]) -> bool:
    return any(column[1:]) and all(pattern.fullmatch(cell) for cell in column[1:] if cell)


def _pad(cell: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if right else cell + padding
