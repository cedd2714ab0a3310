"""What a plan's card says: the count, any sums, the first rows and what was left out. The whole list is a file."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

from reachbot._audit.entries import masked_arguments
from reachbot._calls.authorizer import CallAuthorizer
from reachbot._calls.hiding import is_hidden, without_hidden
from reachbot._calls.plans.judging import amount_names
from reachbot._calls.replies.wording import argument_text
from reachbot._calls.requests.card_content import describe, hidden_on_card
from reachbot._calls.requests.lifecycle import CardContent, LeftOut
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.requests.stale_cards import stated
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.spec import UNDOES
from reachbot._tools.templates import money
from reachbot._types.messages import File
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.spreadsheet import XLSX, workbook
from reachbot._types.tables import Column, Table
from reachbot._types.text import Language, localize

ROWS_SHOWN = 5
_LONGEST_ROW = 300


class PlanView:
    """A plan as one person may see it, in one language."""

    def __init__(
        self,
        authorizer: CallAuthorizer,
        calls: Sequence[JudgedCall],
        left_out: Sequence[LeftOut],
        language: Language,
        viewer: Person | None = None,
    ) -> None:
        self._authorizer = authorizer
        self._calls = calls
        # Why something was left out was worded for the requester, and may quote what an approver may not see.
        self._left_out = () if viewer else left_out
        self._language = language
        self._viewer = viewer

    def card(self, warnings: Sequence[str] = ()) -> CardContent:
        language, calls = self._language, self._calls
        counts = Counter(call.admitted.tool.label(language) for call in calls)
        each = [plain("plans.times", language, title=title, count=f"{count:,}") for title, count in counts.items()]
        lines = [plain("plans.heading", language, count=f"{len(calls):,}", what=", ".join(each)), *self._sums()]
        lines += [f"{number}. {self._row(call)}" for number, call in enumerate(calls[:ROWS_SHOWN], 1)]
        if len(calls) > ROWS_SHOWN:
            lines.append(plain("plans.and_more", language, count=f"{len(calls) - ROWS_SHOWN:,}"))
        if self._left_out:
            lines.append(plain("plans.left_out", language, count=f"{len(self._left_out):,}"))
            lines += [
                f"• {one.what}: {localize(one.why, language)}"[:_LONGEST_ROW] for one in self._left_out[:ROWS_SHOWN]
            ]
        if len(self._left_out) > ROWS_SHOWN:
            lines.append(plain("plans.and_more", language, count=f"{len(self._left_out) - ROWS_SHOWN:,}"))
        title = each[0] if len(each) == 1 else plain("plans.title", language, count=len(calls))
        return CardContent(title=title, text="\n".join([*lines, *warnings]), facts=())

    def files(self) -> tuple[File, ...]:
        """The whole list, unless the card has it. It blocks."""
        language = self._language
        if len(self._calls) <= ROWS_SHOWN and len(self._left_out) <= ROWS_SHOWN:
            return ()
        rows = [
            [number, call.admitted.tool.label(language), self._about(call), stated([self._content(call)])]
            for number, call in enumerate(self._calls, 1)
        ]
        sheets = {plain("plans.sheet", language): list_table(language, ("number", "action", "item", "details"), rows)}
        if self._left_out:
            rows = [[each.what, localize(each.why, language)] for each in self._left_out]
            sheets[plain("plans.sheet_left_out", language)] = list_table(language, ("item", "reason"), rows)
        return (File(name="plan.xlsx", media_type=XLSX, content=workbook(sheets)),)

    def _content(self, call: JudgedCall) -> CardContent:
        return describe(self._authorizer, call.admitted, call.preview, self._language, self._viewer)

    def _hidden(self, call: JudgedCall) -> frozenset[str]:
        return hidden_on_card(self._authorizer.workspace, call.admitted.tool, self._viewer or self._authorizer.person)

    def _about(self, call: JudgedCall) -> str:
        tool, hidden, directory = call.admitted.tool, self._hidden(call), self._authorizer.workspace.directory
        shown = {
            name: v
            for name, v in call.admitted.shown_arguments.items()
            if not is_hidden(name, hidden) and name != UNDOES
        }
        texts = (argument_text(tool, name, value, directory, self._language) for name, value in shown.items())
        return tool.subject(masked_arguments(shown, sensitive_names(tool))) or ", ".join(texts)

    def _row(self, call: JudgedCall) -> str:
        """All that its own card would say, on one line. A few rows are never cut, since no file has the rest."""
        row = " · ".join(filter(None, stated([self._content(call)]).split("\n")))
        return row if len(row) <= _LONGEST_ROW or len(self._calls) <= ROWS_SHOWN else f"{row[:_LONGEST_ROW]}…"

    def _sums(self) -> list[str]:
        """Of each amount or, where a tool takes none, of the totals of the things that it is about."""
        sums: dict[tuple[str, str], Decimal] = {}
        counts: Counter[tuple[str, str]] = Counter()
        for call in self._calls:
            tool, hidden = call.admitted.tool, self._hidden(call) | sensitive_names(call.admitted.tool)
            preview = without_hidden(call.preview, hidden)
            facts = preview if isinstance(preview, dict) else {}
            amounts = {name: call.admitted.shown_arguments.get(name) for name in amount_names(tool)}
            for name, value in (amounts or {"total": facts.get("total")}).items():
                if isinstance(value, int | float) and not isinstance(value, bool) and not is_hidden(name, hidden):
                    label = (
                        tool.argument_label(name, self._language)
                        if amounts
                        else plain("plans.their_value", self._language)
                    )
                    currency = tool.properties.get(name, {}).get("x-currency") or facts.get("currency") or ""
                    key = (f"{tool.label(self._language)}, {label}" if self._is_mixed else label, str(currency))
                    sums[key], counts[key] = sums.get(key, Decimal()) + Decimal(str(value)), counts[key] + 1
        return [
            plain("plans.sum", self._language, label=label[:1].upper() + label[1:], sum=_amount(total, currency))
            for (label, currency), total in sums.items()
            if counts[label, currency] > 1
        ]

    @cached_property
    def _is_mixed(self) -> bool:
        return len({call.admitted.tool.name for call in self._calls}) > 1


def list_table(language: Language, names: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    return Table(
        columns=[Column(name=name, label=plain(f"plans.column_{name}", language)) for name in names], rows=rows
    )


def _amount(total: Decimal, currency: str) -> str:
    return money(str(total), currency) if currency else f"{total.normalize():,f}"
