"""Turns any call's outcome into replies: the one place that pages, formats and translates a result."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from reachbot._calls.authorizer import CallAuthorizer
from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.replies.citations import quoted
from reachbot._calls.replies.pages import Page, json_page, table_page, template_page
from reachbot._calls.replies.reply import Reply
from reachbot._calls.replies.wording import failure_text, rendered
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._documents.answers import DocumentAnswer, is_document_tool
from reachbot._tools.rows import declared_table, says_more, table_of
from reachbot._tools.spec import ToolSpec, wordings
from reachbot._tools.templates import markdown_template, names_in
from reachbot._types.chart import chart_file, chartable
from reachbot._types.phrases import say
from reachbot._types.tables import Column, Table
from reachbot._types.text import escape_markdown, localize

_DATA_ROWS = 500


@dataclass(frozen=True, slots=True)
class Presented:
    replies: list[Reply]
    more: bool = False
    """ "More" brings a further page of the same result."""
    columns: tuple[Column, ...] = ()
    """Of the result's rows, as the person saw them."""


class Presenter:
    def __init__(self, workspace: Workspace, request: RequestContext) -> None:
        self._workspace = workspace
        self._request = request
        self._language = request.language

    async def present(self, outcome: CallOutcome, *, page: int | None = None, worded: bool = False) -> Presented:
        """What to tell the person. `page` is given by a caller that can answer "more".

        If a model has `worded` the answer, only what it must not be trusted to say: faults, cards and, given a `page`,
        the table of figures.
        """
        own = await self._own(outcome, page, worded)
        stand_in = await self.present(outcome.stand_in, page=page, worded=worded) if outcome.stand_in else None
        replies = [*own.replies, *outcome.notices, *(stand_in.replies if stand_in else ())]
        for follow_up in outcome.follow_ups:
            replies += (await self.present(follow_up)).replies
        return replace(stand_in or own, replies=replies)

    def present_table(self, table: Table, page: int | None) -> Presented:
        return self._presented(table_page(table, page, self._language), None)

    async def _own(self, outcome: CallOutcome, page: int | None, worded: bool) -> Presented:
        ending, language, registry = outcome.ending, self._language, self._workspace.registry
        tool, text = registry.get(outcome.tool), ""
        if tool and outcome.stand_in and outcome.went_ahead:
            text = say("calls.fell_back", language, tool=tool.name, other=outcome.stand_in.tool)
        elif ending.fault or (ending.status not in ("ok", "pending") and not worded):
            text = failure_text(ending, language, self._request.trace_id)
            if tool and tool.fallback_message and ending.fault:
                text = f"{escape_markdown(localize(tool.fallback_message, language))}\n\n{text}"
        elif ending.status == "ok" and tool and (page or not worded):
            return await self._result(tool, outcome, None if tool.writes else page, worded)
        return Presented([Reply.of(text)])

    async def _result(self, tool: ToolSpec, outcome: CallOutcome, page: int | None, worded: bool) -> Presented:
        result = outcome.ending.result
        if is_document_tool(tool, "ask"):
            return Presented([Reply() if worded else quoted(DocumentAnswer.of(result), self._language)])
        whole, shown = table_of(result, paged=tool.first_page is not None), self._page(tool, outcome, page)
        if worded and not declared_table(result):
            shown = self._figures_only(tool, shown, whole, page)
            if shown.blocks and whole and says_more(result) and whole.total == len(whole.rows):
                shown = replace(shown, blocks=(*shown.blocks, say("results.has_more", self._language)))
        presented = self._presented(shown, whole and _named_by_template(tool, whole))
        if whole and whole.chart and (page or 1) == 1 and self._may_chart() and chartable(whole):
            presented.replies.append(Reply(files=(await asyncio.to_thread(chart_file, whole, tool.target),)))
        return presented

    def _page(self, tool: ToolSpec, outcome: CallOutcome, page: int | None) -> Page:
        result, language = outcome.ending.result, self._language
        known = CallAuthorizer(self._workspace, self._request).known(tool, outcome.arguments, result=result)
        pieces = rendered(tool, tool.reply, language, markdown_template, known)
        if pieces is not None and (not tool.writes or "".join(pieces).strip()):
            return template_page(pieces, page)
        shown = self._untemplated(result, page)
        if tool.writes:
            return replace(shown, blocks=(say("calls.done", language, title=tool.label(language)), *shown.blocks))
        return shown if shown.blocks else Page((say("calls.nothing", language),))

    def _untemplated(self, result: JsonValue, page: int | None) -> Page:
        table = declared_table(result)
        return table_page(table, page, self._language) if table else json_page(result, page, self._language)

    def _figures_only(self, tool: ToolSpec, shown: Page, whole: Table | None, page: int | None) -> Page:
        """The tables, with a word on how many rows there are. A model can only have read those that were returned."""
        tables = [block for block in shown.blocks if isinstance(block, Table)]
        if not (whole and whole.rows):
            return Page(())
        if not tables:
            return table_page(_named_by_template(tool, whole), page, self._language)
        rows, total = len(tables[0].rows), whole.total or 0
        count = [say("calls.some_rows", self._language, count=rows, total=total)] if total > rows else []
        return Page((*tables, *count), shown.more)

    def _presented(self, page: Page, whole: Table | None) -> Presented:
        blocks = [_with_total(block, whole) if isinstance(block, Table) else block for block in page.blocks]
        reply = Reply.of(*blocks, say("calls.more", self._language) if page.more else "")
        if whole and whole.columns and not reply.tables:
            data = Table(columns=whole.columns, rows=whole.rows[:_DATA_ROWS], total=whole.total)
            reply = replace(reply, data=(data,))
        main = max((*reply.tables, *reply.data), key=lambda table: table.total or 0, default=None)
        return Presented([reply], page.more, tuple(main.columns) if main else ())

    def _may_chart(self) -> bool:
        origin, workspace = self._request.origin, self._workspace
        return "results.chart" in workspace.guard.offered(workspace.directory.identify(origin), group=origin.chat.group)


def _with_total(drawn: Table, whole: Table | None) -> Table:
    """A page of the result's own rows counts them all."""
    own = whole is not None and _names(drawn.columns) <= _names(whole.columns)
    total = drawn.total or len(drawn.rows)
    if whole and own and (drawn.total is None or drawn.total == len(whole.rows)):
        total = max(total, whole.total or 0)
    return replace(drawn, total=total)


def _named_by_template(tool: ToolSpec, table: Table) -> Table:
    """A field that the tool's own wording leaves out is not shown beside it."""
    if not tool.reply:
        return table
    named = frozenset[str]().union(*map(names_in, wordings(tool.reply)))
    kept = [at for at, column in enumerate(table.columns) if column.name in named]
    rows = [[row[at] for at in kept] for row in table.rows] if kept else []
    return replace(table, columns=[table.columns[at] for at in kept], rows=rows)


def _names(columns: Sequence[Column]) -> set[str]:
    return {column.name for column in columns}
