"""Whether a table says what a gold query's rows do."""

from datetime import date
from decimal import Decimal
from itertools import product


def _same(gold, cell, column, names):
    if gold is None or cell is None:
        return gold is cell
    if isinstance(gold, date):
        return str(gold)[:10] == str(cell)[:10]
    if isinstance(gold, int | float | Decimal):
        if column.type == "time":  # A year, which the answer gives as its first day.
            return cell == f"{gold:.0f}-01-01"
        tolerance = 0.1 if column.unit == "%" else 0.01
        return isinstance(cell, int | float) and abs(float(gold) - cell) <= tolerance + 1e-9
    return str(gold) == str(cell) or (gold in names and gold in str(cell))


def agrees(gold_rows, table, *, ordered, names=()):
    """It has as many rows, and each gold column is one of its columns. A cell may hold one of `names` and more."""
    if len(gold_rows) != len(table.rows):
        return False

    def fits(pairs):
        def same(gold, row):
            return all(_same(gold[ours], row[theirs], table.columns[theirs], names) for ours, theirs in pairs)

        if ordered:
            return all(map(same, gold_rows, table.rows))
        left = list(table.rows)
        for gold in gold_rows:
            if (match := next((row for row in left if same(gold, row)), None)) is None:
                return False
            left.remove(match)
        return True

    width = len(gold_rows[0]) if gold_rows else 0
    options = [[(ours, at) for at in range(len(table.columns)) if fits([(ours, at)])] for ours in range(width)]
    return any(map(fits, product(*options)))
