"""The sandboxed Jinja of reply templates, card texts and guard expressions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, meta, nodes
from jinja2.environment import TemplateExpression
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from reachbot._tools.rows import inferred_table
from reachbot._types.tables import Table, table_markdown
from reachbot._types.text import Markdown, escape_markdown

_MOST_ROWS = 500


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `result.items` means the field, not the dict's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class Part(Markdown):
    """Markdown that keeps its type on its way out of a template, so that nothing need parse it."""

    def __str__(self) -> str:
        return self


class DrawnTable(Part):
    table: Table


class Money(str):
    """A sum as text, which is a number again in a table."""

    amount: float
    currency: str


LOOP_START, LOOP_END = Part(), Part()
"""What a reply's template yields around each outermost loop."""


def table(rows: Iterable[Mapping[str, Any]], headings: Mapping[str, str] | None = None) -> Markdown:
    """A table of the fields in `headings`, or of all. A field that no row has is left out."""
    rows = list(rows)
    typed = replace(_with_sums(inferred_table(rows[:_MOST_ROWS], headings)), total=len(rows))
    if not typed.columns:
        return Markdown()
    drawn = DrawnTable(table_markdown(typed))
    drawn.table = typed
    return drawn


def money(amount: float | str, currency: str = "") -> str:
    text = Money(f"{Decimal(str(amount)):,.2f} {currency}".rstrip())
    text.amount, text.currency = float(text.partition(" ")[0].replace(",", "")), str(currency)
    return text


def _with_sums(typed: Table) -> Table:
    columns, rows = list(typed.columns), [list(row) for row in typed.rows]
    for at, column in enumerate(columns):
        sums = [row[at] for row in rows if row[at] not in (None, "")]
        if sums and all(isinstance(each, Money) and each.currency == sums[0].currency for each in sums):
            columns[at] = replace(column, type="number", unit=sums[0].currency, decimals=2)
            for row in rows:
                row[at] = row[at].amount if row[at] else None
    return Table(columns=columns, rows=rows)


def _as_text(value: Any) -> str:
    return "" if value is None else str(value)


def _as_markdown(value: Any) -> str:
    return value if isinstance(value, Markdown) else escape_markdown(_as_text(value))


def _sandbox(**options: Any) -> _Sandbox:
    sandbox = _Sandbox(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, **options)
    sandbox.filters.update(table=table, money=money)
    return sandbox


_PLAIN = _sandbox(finalize=_as_text)
_MARKDOWN = _sandbox(finalize=_as_markdown)


@lru_cache(maxsize=4096)
def plain_template(source: str) -> Template:
    return _PLAIN.from_string(source)


@lru_cache(maxsize=4096)
def markdown_template(source: str) -> Template:
    """The template's own text is Markdown, and the values in it stay text."""
    tree = _LoopMarker().visit(_MARKDOWN.parse(source)).set_environment(_MARKDOWN)
    return _MARKDOWN.from_string(tree, globals={"_loop_start": LOOP_START, "_loop_end": LOOP_END})


class _LoopMarker(NodeTransformer):
    def visit_For(self, loop: nodes.For) -> list[nodes.Node]:
        start, end = (nodes.Output([nodes.Name(name, "load")]) for name in ("_loop_start", "_loop_end"))
        return [start.set_lineno(loop.lineno), loop, end.set_lineno(loop.lineno)]


@lru_cache(maxsize=4096)
def expression(source: str) -> TemplateExpression:
    return _PLAIN.compile_expression(source, undefined_to_none=False)


def bare(source: str) -> str:
    """People who know Jinja from templates write the braces here too."""
    return re.sub(r"(?s)^\s*\{\{(.*)\}\}\s*$", r"\1", source)


def parsed(source: str) -> nodes.Template:
    return _PLAIN.parse(source)


@lru_cache(maxsize=4096)
def variables(expression_source: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(parsed("{{ " + expression_source + " }}")))


@lru_cache(maxsize=4096)
def names_in(source: str) -> frozenset[str]:
    """Every field that a template could be reading."""
    tree = parsed(source)
    quoted = (each.value for each in tree.find_all(nodes.Const) if isinstance(each.value, str))
    return frozenset([*(each.attr for each in tree.find_all(nodes.Getattr)), *quoted])


def fields_read(tree: nodes.Node) -> set[tuple[str, str]]:
    """Each `fact.name` that is not called, not tested with `is`, and given no default."""
    careful: list[nodes.Node | None] = [each.node for each in tree.find_all(nodes.Test)]
    careful += [each.node for each in tree.find_all(nodes.Call)]
    careful += [each.node for each in tree.find_all(nodes.Filter) if each.name in ("default", "d")]
    read = {
        (each.node.name, each.attr)
        for each in tree.find_all(nodes.Getattr)
        if isinstance(each.node, nodes.Name) and each not in careful
    }
    asked_for = [each.value for each in tree.find_all(nodes.Const)]  # As in `'note' in args and args.note`.
    return {(fact, name) for fact, name in read if name not in asked_for}
