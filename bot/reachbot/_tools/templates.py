"""The sandboxed Jinja of reply templates, card texts and guard expressions."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, meta, nodes
from jinja2.environment import TemplateExpression
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reachbot._types.text import Markdown, escape_markdown

_MOST_ROWS = 500


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `result.items` means the field, not the dict's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def table(rows: Iterable[Mapping[str, Any]], headings: Mapping[str, str] | None = None) -> Markdown:
    """A Markdown table of the fields in `headings`, or of all. A field that no row has is left out."""
    rows = list(rows)
    rows, left_out = rows[:_MOST_ROWS], len(rows) - _MOST_ROWS
    present = {name: name for row in rows for name in row}
    columns = {name: heading for name, heading in (headings or present).items() if name in present}
    if not columns:
        return Markdown()

    def line(cells: Iterable[Any]) -> str:
        return "| " + " | ".join(_as_markdown(" ".join(_as_text(cell).split())) for cell in cells) + " |"

    body = [line(row.get(name) for name in columns) for row in rows]
    body += [line([f"… +{left_out:,}"])] if left_out > 0 else []
    return Markdown("\n".join([line(columns.values()), "|" + " --- |" * len(columns), *body]))


def money(amount: float | str, currency: str = "") -> str:
    return f"{Decimal(str(amount)):,.2f} {currency}".rstrip()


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
    return _MARKDOWN.from_string(source)


def expression(source: str) -> TemplateExpression:
    return _PLAIN.compile_expression(source, undefined_to_none=False)


def parsed(source: str) -> nodes.Template:
    return _PLAIN.parse(source)


def variables(expression_source: str) -> set[str]:
    return meta.find_undeclared_variables(parsed("{{ " + expression_source + " }}"))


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
