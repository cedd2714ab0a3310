"""The rows of a file as the items. Its cells are only ever values: the write comes from the person's own words."""

import asyncio
import re
from collections import Counter
from dataclasses import replace

from reachbot._calls.plans.judging import MOST_ITEMS, amount_names
from reachbot._calls.requests.lifecycle import LeftOut
from reachbot._files.sheets import Sheet, read_amounts, read_currency, read_sheet
from reachbot._intent import Decision
from reachbot._turn.attachments import file_arguments, kept_sheet, load
from reachbot._turn.bulk.questions import ABOUT_A_COLUMN, ask_which
from reachbot._turn.bulk.template import EMAIL, WriteTemplate, likely_write, noting, noun_of, telling, template_for
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import tidied
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of
from reachbot._types.messages import File
from reachbot._types.number_words import is_in_currency
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import LANGUAGES, caseless, localize

__all__ = ["ABOUT_A_COLUMN", "from_a_pasted_table", "from_a_sheet"]

_COLUMNS_TRIED = 12
_MOST_OPTIONS = 5
_IDENTIFIER = re.compile(rf"#?(?=\D*\d)[\w-]+|{EMAIL.pattern}")


async def from_a_sheet(turn: Turn, text: str, answers: Arguments) -> Decision | None:
    if not (kept := kept_sheet(turn)):
        return None
    text = re.sub(re.escape(tidied(kept.name)), plain("plans.the_file", turn.language), tidied(text), flags=re.I)
    before, after = _around_these(text)
    if (before == text and re.search(r"[A-Za-z]-?\d", text)) or not _asks_for_a_plan(turn, before, after):
        return None
    if (await turn.afresh().match(text)).kind == "tell":  # As for "don't cancel these".
        return None
    try:
        sheet = await asyncio.to_thread(read_sheet, await load(turn, kept))
        found = await _SheetPlan(turn, sheet, kept.name, text, answers).decide(before, after)
    except ToolError as error:
        found = Decision(kind="tell", text=localize(error.message, turn.language), direct=True)
    if not (found or _is_a_sure_write(turn, await turn.afresh().match(f"{before} {after}"))):
        kept.used = False
        return None
    turn.session.results.clear()  # The file is soon forgotten, and "these" must not then mean an older list.
    return found or telling(turn, "plans.no_items", name=kept.name)


async def from_a_pasted_table(turn: Turn, text: str, answers: Arguments) -> Decision | None:
    """Rows that were copied from a spreadsheet have tabs between their cells."""
    rows = [line for line in text.splitlines() if "\t" in line.strip()]
    if len(rows) < 2:
        return None
    words = tidied(" ".join(line for line in text.splitlines() if "\t" not in line.strip()))
    words = any_of("plans.the_following").sub(" ", words)
    if re.search(r"[A-Za-z]-?\d", words) or not _asks_for_a_plan(turn, words, ""):
        return None
    name = plain("plans.your_table", turn.language)
    try:
        sheet = read_sheet(File(name=name, media_type="text/tab-separated-values", content="\n".join(rows).encode()))
        return await _SheetPlan(turn, sheet, name, words, answers).decide(words, "")
    except ToolError as error:
        return Decision(kind="tell", text=localize(error.message, turn.language), direct=True)


def _is_a_sure_write(turn: Turn, decision: Decision) -> bool:
    tool = turn.assistant.registry.get(decision.tool or "")
    return tool is not None and tool.writes and decision.confidence >= turn.assistant.config.intent.threshold


def _around_these(text: str) -> tuple[str, str]:
    these = any_of("plans.these").search(text)
    return (text[: these.start()], text[these.end() :]) if these else (text, "")


def _asks_for_a_plan(turn: Turn, before: str, after: str) -> bool:
    """It does not, if the likeliest tool takes the file itself."""
    words, registry = f"{before} {after}", turn.assistant.registry
    likely = turn.assistant.matcher.search(words, allowed=turn.allowed, limit=1)
    writes = likely_write(turn, words) or likely_write(turn, before)
    return writes is not None and not any(file_arguments(registry[name]) for name in likely)


class _SheetPlan:
    def __init__(self, turn: Turn, sheet: Sheet, name: str, words: str, answers: Arguments) -> None:
        self._turn = turn
        self._sheet = sheet
        self._name = name
        self._words = words
        self._answers = answers

    async def decide(self, before: str, after: str) -> Decision | None:
        """None if no column has items for these words. Raises `ToolError`."""
        turn, columns, found = self._turn, self._sheet.columns, dict[int, WriteTemplate]()
        for at, column in enumerate(columns[:_COLUMNS_TRIED]):
            item = _typical(column.cells)
            template = await template_for(turn, before, item, after, self._answers) if item else None
            if item and template and template.names_one(item):
                found[at] = template
        if not found:
            return None
        first, template = next(iter(found.items()))
        # Any number passes for an identifier that has no set form: a row's number, or a phone's.
        has_a_form = template.varies in template.tool.identifiers or "@" in str(template.params[template.varies])
        sure = len(found) == 1 and (has_a_form or not columns[first].heading)
        keys = self._pick(template, template.varies, list(found), sure=sure)
        if isinstance(keys, Decision):
            return keys
        self._answers = {**self._answers, template.varies: keys}
        template = replace(found[keys], answers=self._answers)
        amount = next((name for name in template.missing(turn) if name in amount_names(template.tool)), None)
        sums = self._amount_column(template, amount, keys) if amount else None
        if isinstance(sums, Decision):
            return sums
        texts = self._text_columns(template, keys)
        plan = self._plan(template, keys, None if sums is None else amount, sums, texts)
        if amount and sums is None:
            label = template.tool.argument_label(amount, turn.language)
            return noting(plan, plain("plans.no_column", turn.language, name=self._name, label=label))
        # One of them may say "keep" of some rows, or give other amounts than the person's words do.
        unread = [
            self._heading(at)
            for at, each in enumerate(columns)
            if at not in (keys, sums, *texts.values()) and any(each.cells)
        ]
        if unread and plan.intents:
            names = ", ".join(unread[:_COLUMNS_TRIED]) + "…" * (len(unread) > _COLUMNS_TRIED)
            return noting(plan, plain("plans.columns_unread", turn.language, name=self._name, names=names))
        return plan

    def _amount_column(self, template: WriteTemplate, name: str, keys: int) -> int | Decision | None:
        columns = self._sheet.columns
        numeric = [
            at for at, each in enumerate(columns) if at != keys and _mostly_sums(each.cells) and "%" not in each.heading
        ]
        if not numeric:
            return None
        # A lone column that is called Total or Quantity may well not be the amount.
        heading = columns[numeric[0]].heading
        fits = any_of("plans.an_amount").search(heading) and not any_of("plans.another_sum").search(heading)
        return self._pick(template, name, numeric, sure=len(numeric) == 1 and (not heading or bool(fits)))

    def _text_columns(self, template: WriteTemplate, keys: int) -> dict[str, int]:
        """For the other arguments that are needed, and for a reason: the one column that is named after each."""
        tool, places = template.tool, [at for at in range(len(self._sheet.columns)) if at != keys]
        remarks = [name for name in tool.properties if any_of("plans.a_remark").fullmatch(name)]
        wanted = {*template.missing(self._turn), *remarks} - {
            *template.params,
            *amount_names(tool),
            *file_arguments(tool),
        }
        named = {name: self._named_after(template, name, places) for name in tool.properties if name in wanted}
        return {name: found[0] for name, found in named.items() if len(found) == 1}

    def _named_after(self, template: WriteTemplate, name: str, places: list[int]) -> list[int]:
        tool, is_a_sum = template.tool, name in amount_names(template.tool)
        own = {caseless(tool.argument_label(name, language)) for language in LANGUAGES} | {name.replace("_", " ")}
        own |= {tool.name.rpartition(".")[2]} if is_a_sum else set()
        headings = {at: caseless(self._sheet.columns[at].heading).replace("_", " ") for at in places}
        word = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, own))})s?(?![a-z])")
        bare = (noun_of(self._turn, tool, name), "id") if name == template.varies else ()
        return [
            at
            for at, heading in headings.items()
            if heading and (word.search(heading) or heading in bare)
            if not (is_a_sum and any_of("plans.another_sum").search(heading))
        ]

    def _pick(self, template: WriteTemplate, name: str, places: list[int], *, sure: bool) -> int | Decision:
        turn, tool = self._turn, template.tool
        if isinstance(picked := self._answers.get(name), int) and picked in places:
            return picked
        if len(named := places if sure else self._named_after(template, name, places)) == 1:
            return named[0]
        text = plain(
            "plans.which_column", turn.language, name=self._name, label=tool.argument_label(name, turn.language)
        )
        return ask_which(tool, text, [(self._label(at), {**self._answers, name: at}) for at in places[:_MOST_OPTIONS]])

    def _heading(self, at: int) -> str:
        return self._sheet.columns[at].heading[:35] or plain("plans.column", self._turn.language, letter=at + 1)

    def _label(self, at: int) -> str:
        return f"{self._heading(at)} ({next(filter(None, self._sheet.columns[at].cells), '')[:20]})"

    def _plan(
        self, template: WriteTemplate, keys: int, amount: str | None, sums: int | None, texts: dict[str, int]
    ) -> Decision:
        turn, sheet, tool = self._turn, self._sheet, template.tool
        if len(sheet.lines) > MOST_ITEMS + 1:  # One more may be its row of totals.
            return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
        values = read_amounts(sheet.columns[sums]) if sums is not None else []
        theirs = read_currency(sheet.columns[sums]) if sums is not None else ""
        if theirs and (ours := tool.properties[amount or ""].get("x-currency")) and not is_in_currency(theirs, ours):
            return telling(turn, "plans.other_currency", name=self._name, theirs=theirs, ours=ours)
        items: list[Arguments] = []
        left_out: list[LeftOut] = []
        needed = [template.varies, *(name for name in template.missing(turn) if name == amount or name in texts)]
        for at, (line, key) in enumerate(zip(sheet.lines, sheet.columns[keys].cells, strict=True)):
            item: Arguments = {template.varies: key} if re.search(r"[\d@]", key) else {}
            item |= {amount: float(value)} if amount and (value := values[at]) is not None else {}
            item |= {name: cell for name, place in texts.items() if (cell := sheet.columns[place].cells[at])}
            if lacking := next((name for name in needed if name not in item), None):
                why = plain("plans.empty_cell", turn.language, label=tool.argument_label(lacking, turn.language))
                left_out.append(
                    LeftOut(what=f"{plain('plans.line_number', turn.language, line=line)} {key[:40]}".strip(), why=why)
                )
            else:
                items.append(item)
        if sheet.hidden_rows:
            left_out.insert(
                0, LeftOut(what=self._name, why=in_each_language("plans.hidden_rows", count=sheet.hidden_rows))
            )
        return template.repeated(turn, self._words, items, left_out)


def _typical(cells: list[str]) -> str | None:
    """A cell of the column's commonest shape, if that could be an identifier."""
    shapes = Counter(_shape(cell) for cell in cells if cell)
    usual = next(iter(shapes.most_common(1)), ("", 0))[0]
    return next((cell for cell in cells if _shape(cell) == usual and _IDENTIFIER.fullmatch(cell)), None)


def _shape(cell: str) -> str:
    return "@" if EMAIL.fullmatch(cell) else re.sub(r"\d+", "9", caseless(cell))


def _mostly_sums(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    sums = [
        cell
        for cell in filled
        if re.fullmatch(r"\D{0,5}\d[\d\s.,']*\D{0,5}", cell) and not re.search(r"[A-Za-z]-\d|%", cell)
    ]
    return 2 * len(sums) > len(filled) > 0
