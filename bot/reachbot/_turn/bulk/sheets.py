"""The rows of a file as the items. Its cells are only ever values: the write comes from the person's own words."""

import asyncio
import re
from collections import Counter
from secrets import token_hex

from reachbot._calls.plans.judging import MOST_ITEMS, amount_names
from reachbot._calls.requests.lifecycle import LeftOut
from reachbot._files.sheets import Sheet, read_amounts, read_currency, read_sheet
from reachbot._intent import Decision
from reachbot._turn.attachments import file_arguments, kept_sheet, load
from reachbot._turn.bulk.template import WriteTemplate, asks_for_a_write, telling, template_for
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import tidied
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of
from reachbot._types.number_words import is_in_currency
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import LANGUAGES, caseless, localize
from reachbot._types.working import Option, Question, ToolCall

ABOUT_A_COLUMN = "column-"
"""Starts the id of a question whose options choose a column."""
_COLUMNS_TRIED = 12
_MOST_OPTIONS = 5


async def from_a_sheet(turn: Turn, text: str, chosen: Arguments | None = None) -> Decision | None:
    """`chosen` has the columns that the person has picked so far."""
    kept, text = kept_sheet(turn), tidied(text)
    these = any_of("plans.these").search(text)
    before, after = (text[: these.start()], text[these.end() :]) if these else (text, "")
    if not kept or (not these and re.search(r"[A-Za-z]-?\d", text)) or not _asks_for_a_plan(turn, f"{before} {after}"):
        return None
    try:
        sheet = await asyncio.to_thread(read_sheet, await load(turn, kept))
        return await _SheetPlan(turn, sheet, kept.name, text, chosen or {}).decide(before, after)
    except ToolError as error:
        return Decision(kind="tell", text=localize(error.message, turn.language), direct=True)


def _asks_for_a_plan(turn: Turn, words: str) -> bool:
    """It does not, if the likeliest tool takes the file itself."""
    registry = turn.assistant.registry
    likely = turn.assistant.matcher.search(words, allowed=turn.allowed, limit=1)
    return asks_for_a_write(turn, words) and not any(file_arguments(registry[name]) for name in likely)


class _SheetPlan:
    def __init__(self, turn: Turn, sheet: Sheet, name: str, words: str, chosen: Arguments) -> None:
        self._turn = turn
        self._sheet = sheet
        self._name = name
        self._words = words
        self._chosen = chosen

    async def decide(self, before: str, after: str) -> Decision:
        """Raises `ToolError`."""
        turn, found = self._turn, dict[int, WriteTemplate]()
        for at, column in enumerate(self._sheet.columns[:_COLUMNS_TRIED]):
            item = _typical(column.cells)
            template = await template_for(turn, f"{before} {item} {after}", item) if item else None
            if template and template.tool.subject({template.varies: item}) is not None:
                found[at] = template
        if not found:
            return telling(turn, "plans.no_items", name=self._name)
        template = next(iter(found.values()))
        keys = self._pick(template, template.varies, list(found), sure=len(found) == 1)
        if isinstance(keys, Decision):
            return keys
        template = found[keys]
        amount = next((name for name in template.missing(turn) if name in amount_names(template.tool)), None)
        self._chosen = {**self._chosen, template.varies: keys}
        sums = self._amount_column(template, amount, keys) if amount else None
        return sums if isinstance(sums, Decision) else self._plan(template, keys, amount, sums)

    def _amount_column(self, template: WriteTemplate, name: str, keys: int) -> int | Decision:
        columns = self._sheet.columns
        numeric = [at for at, column in enumerate(columns) if at != keys and _mostly_sums(column.cells)]
        if not numeric:
            label = template.tool.argument_label(name, self._turn.language)
            return telling(self._turn, "plans.no_column", name=self._name, label=label)
        # A lone column that is called Total or Quantity may well not be the amount.
        heading = columns[numeric[0]].heading
        return self._pick(
            template,
            name,
            numeric,
            sure=len(numeric) == 1 and (not heading or bool(any_of("plans.an_amount").search(heading))),
        )

    def _pick(self, template: WriteTemplate, name: str, places: list[int], *, sure: bool) -> int | Decision:
        turn, tool, columns = self._turn, template.tool, self._sheet.columns
        if isinstance(picked := self._chosen.get(name), int) and picked in places:
            return picked
        own = {caseless(tool.argument_label(name, language)) for language in LANGUAGES} | {name.replace("_", " ")}
        own |= {tool.name.rpartition(".")[2]} if name in amount_names(tool) else set()
        named = [at for at in places if any(word in caseless(columns[at].heading).replace("_", " ") for word in own)]
        if sure or len(named) == 1:
            return (places if sure else named)[0]
        options = [
            Option(label=self._label(at), tool=tool.name, params={**self._chosen, name: at})
            for at in places[:_MOST_OPTIONS]
        ]
        text = plain(
            "plans.which_column", turn.language, name=self._name, label=tool.argument_label(name, turn.language)
        )
        question = Question(
            id=ABOUT_A_COLUMN + token_hex(8),
            text=text,
            call=ToolCall(tool=tool.name),
            options=options,
            request=self._words,
        )
        labels = tuple(option.label for option in options)
        return Decision(
            kind="ask", tool=tool.name, confidence=1.0, text=text, choices=labels, question=question, direct=True
        )

    def _label(self, at: int) -> str:
        column = self._sheet.columns[at]
        heading = column.heading or plain("plans.column", self._turn.language, letter=at + 1)
        return f"{heading[:35]} ({next(filter(None, column.cells), '')[:20]})"

    def _plan(self, template: WriteTemplate, keys: int, amount: str | None, sums: int | None) -> Decision:
        turn, sheet, tool = self._turn, self._sheet, template.tool
        if len(sheet.lines) > MOST_ITEMS + 1:  # One more may be its row of totals.
            return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
        values = read_amounts(sheet.columns[sums]) if sums is not None else []
        theirs = read_currency(sheet.columns[sums]) if sums is not None else ""
        if theirs and (ours := tool.properties[amount or ""].get("x-currency")) and not is_in_currency(theirs, ours):
            return telling(turn, "plans.other_currency", name=self._name, theirs=theirs, ours=ours)
        items: list[Arguments] = []
        left_out: list[LeftOut] = []
        for at, (line, key) in enumerate(zip(sheet.lines, sheet.columns[keys].cells, strict=True)):
            value = values[at] if amount else None
            if (
                lacking := template.varies
                if not re.search(r"\d", key)
                else amount
                if amount and value is None
                else None
            ):
                why = plain("plans.empty_cell", turn.language, label=tool.argument_label(lacking, turn.language))
                left_out.append(
                    LeftOut(what=f"{plain('plans.line_number', turn.language, line=line)} {key[:40]}".strip(), why=why)
                )
            else:
                items.append({template.varies: key, **({amount: float(value)} if amount and value is not None else {})})
        if sheet.hidden_rows:
            left_out.insert(
                0, LeftOut(what=self._name, why=in_each_language("plans.hidden_rows", count=sheet.hidden_rows))
            )
        return template.repeated(turn, self._words, items, left_out)


def _typical(cells: list[str]) -> str | None:
    """A cell of the column's commonest shape, if that could be an identifier."""
    shapes = Counter(_shape(cell) for cell in cells if cell)
    usual = next(iter(shapes.most_common(1)), ("", 0))[0]
    return next((cell for cell in cells if _shape(cell) == usual and re.fullmatch(r"#?(?=\D*\d)[\w-]+", cell)), None)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", caseless(cell))


def _mostly_sums(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    sums = [
        cell
        for cell in filled
        if re.fullmatch(r"\D{0,5}\d[\d\s.,']*\D{0,5}", cell) and not re.search(r"[A-Za-z]-\d", cell)
    ]
    return 2 * len(sums) > len(filled) > 0
