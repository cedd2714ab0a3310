"""The tools `results.export`, `results.chart` and `results.send`, which roles grant like any other."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import JsonValue

from reachbot._calls.execution.tool_result import OutgoingMessage, ToolResult
from reachbot._calls.presenter import Presenter
from reachbot._calls.relative_dates import for_today
from reachbot._calls.replies.wording import call_text
from reachbot._calls.results.charts import named_column
from reachbot._calls.results.files import chart_of, table_file
from reachbot._calls.results.reading import ResultSource, read_all_rows
from reachbot._calls.tool_context import CallContext, within_limit
from reachbot._calls.tool_dispatcher import ToolDispatcher, result_of
from reachbot._guard.guard import DeniedError
from reachbot._tools.arguments import sensitive_names
from reachbot._tools.rows import sorted_by, table_of
from reachbot._tools.spec import SOURCE, Handler, ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Action, Arguments
from reachbot._types.messages import Chat, File
from reachbot._types.people import Recipient
from reachbot._types.phrases import each_language, in_each_language, plain
from reachbot._types.tables import Table
from reachbot._types.text import LANGUAGES, Language

EXPORT, CHART, SEND = "results.export", "results.chart", "results.send"

_SOURCE_SCHEMA = {
    "type": "object",
    "properties": {
        "tool": {"type": "string"},
        "arguments": {"type": "object"},
        "sort": {"type": "string"},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    },
    "required": ["tool"],
}


class _SourceDeniedError(DeniedError):
    """The guard's refusal of the read, as the refusal of the tool that needed it."""

    def __init__(self, ending: ToolResult) -> None:
        ToolError.__init__(self, ending.code or "", ending.message)


def result_tools(others: Iterable[ToolSpec]) -> list[ToolSpec]:
    sensitive = {name for tool in others for name in sensitive_names(tool)} - {"said", *LANGUAGES}

    def tool(name: str, action: Action, run: Handler, description: str, **own: Any) -> ToolSpec:
        required = [SOURCE, *own.keys() & {"to"}]
        return ToolSpec(
            name=name,
            title=in_each_language(name),
            description=description,
            action=action,
            parameters={"type": "object", "properties": {**own, SOURCE: _SOURCE_SCHEMA}, "required": required},
            run=run,
            reply="{{ result.said }}",
            definition=name,
            sensitive=tuple(sorted(sensitive)),
            timeout=180,
            retries=0,
            concurrency=4,
            reads_through=True,
        )

    def kinds(*names: str) -> dict[str, Any]:
        return {"type": "string", "enum": list(names), "x-label": in_each_language("results.format")}

    to = {"type": "string", "format": "recipient", "x-label": in_each_language("results.to")}
    drawn = {
        name: {"type": "string", "x-label": in_each_language(f"results.{name}")} for name in ("shape", "measure", "by")
    }
    drawn["shape"] = {**kinds("bar", "line", "pie"), **drawn["shape"]}
    sort = {
        "type": "string",
        "description": "A column; -column for largest first",
        "x-label": in_each_language("results.sort"),
    }
    sending = "Send the latest result to a colleague or destination, in chat."
    send = tool(SEND, "send", _send, sending, to=to, format=kinds("xlsx", "csv", "chart"), sort=sort, **drawn)
    return [
        tool(
            EXPORT,
            "query",
            _export,
            "Give every row of the latest result as a file.",
            format=kinds("xlsx", "csv"),
            sort=sort,
        ),
        tool(
            CHART, "query", _chart, "Draw the latest result as a chart. `measure` and `by` name its columns.", **drawn
        ),
        replace(send, preview=_preview_send, confirm_text="{{ preview[language] }}"),
    ]


async def _export(context: ToolContext, arguments: Arguments) -> JsonValue:
    table, stem = await _rows(context, arguments)
    context.attach(await table_file(table, str(arguments.get("format", "xlsx")), stem))
    said = plain("results.exported", context.language, what=table.caption.rstrip(".。"), count=f"{len(table.rows):,}")
    return {"said": f"{said} {table.note}".strip()}


async def _chart(context: ToolContext, arguments: Arguments) -> JsonValue:
    table, stem = await _rows(context, arguments)
    file, words = await chart_of(table, arguments, stem, context.language)
    context.attach(file)
    return {"said": f"{words} {table.note}".strip()}


async def _preview_send(context: ToolContext, arguments: Arguments) -> JsonValue:
    to, source = _reachable(context, arguments), ResultSource.model_validate(arguments[SOURCE])
    dispatcher = _dispatcher(context, to)
    given = for_today(dispatcher.workspace.registry.get(source.tool), source.arguments, context.now.date())
    outcome = await dispatcher.read(source.tool, given)
    _require(outcome.ending)

    def card(language: Language) -> str:
        table = table_of(outcome.ending.result)
        what = (table and table.caption) or call_text(dispatcher.workspace, source.tool, outcome.arguments, language)
        name = dispatcher.workspace.directory.name_of(to.id)
        return plain(f"results.card_{to.kind}", language, name=name, what=what)

    return dict(each_language(card).items())


async def _send(context: ToolContext, arguments: Arguments) -> JsonValue:
    assert isinstance(context, CallContext)
    to, source = _reachable(context, arguments), ResultSource.model_validate(arguments[SOURCE])
    dispatcher = _dispatcher(context, to)
    try:
        blocks, files = await _contents(dispatcher, source, arguments, context)
    except ToolError as error:
        # Nothing is sent until this returns, so even a failed read leaves no doubt.
        raise error if isinstance(error, DeniedError) else ToolError(error.code, error.message) from None
    note = plain("results.cover_note", to.language, name=context.user.name)
    context.effects.sent.append(OutgoingMessage(to.id, note, files, blocks))
    return {"said": plain("results.sent", context.language, name=to.name)}


async def _contents(
    dispatcher: ToolDispatcher, source: ResultSource, arguments: Arguments, context: ToolContext
) -> tuple[tuple[str | Table, ...], tuple[File, ...]]:
    found, presenter = await read_all_rows(dispatcher, source), Presenter(dispatcher.workspace, dispatcher.request)
    _require(found.outcome.ending)
    kind, stem = str(arguments.get("format", "")), _stem(context, source)
    if not found.table or not (kind or table_of(found.outcome.ending.result)):
        return (await presenter.present(found.outcome)).replies[0].body, ()
    table = _in_order(found.table, arguments)
    if kind == "chart":
        file, _ = await chart_of(table, arguments, stem, context.language)
    else:
        file = await table_file(table, kind or "xlsx", stem)
    shown = len([column for column in table.columns if column.name in source.labels]) or len(table.columns)
    glimpse = replace(
        table, columns=table.columns[:shown], rows=[row[:shown] for row in table.rows[:10]], total=len(table.rows)
    )
    return presenter.present_table(glimpse, None).replies[0].body, (within_limit(file),)


async def _rows(context: ToolContext, arguments: Arguments) -> tuple[Table, str]:
    """The table, and the stem of its file's name."""
    dispatcher, source = _dispatcher(context), ResultSource.model_validate(arguments[SOURCE])
    found = await read_all_rows(dispatcher, source)
    _require(found.outcome.ending)
    if not (found.table and found.table.rows):
        raise ToolError("NO_ROWS", in_each_language("results.no_rows"))
    return _in_order(found.table, arguments), _stem(context, source)


def _in_order(table: Table, arguments: Arguments) -> Table:
    if not (sort := str(arguments.get("sort", ""))):
        return table
    return sorted_by(table, "-" * sort.startswith("-") + named_column(sort.removeprefix("-"), table).name)


def _stem(context: ToolContext, source: ResultSource) -> str:
    return f"{source.tool.replace('.', '-')}-{context.now:%Y-%m-%d}"


def _dispatcher(context: ToolContext, to: Recipient | None = None) -> ToolDispatcher:
    """For the read. A destination counts as a group, so what may not be shown in one is not sent to one."""
    assert isinstance(context, CallContext)
    request = context.request
    if to and to.kind == "destination":
        chat = Chat(id=context.workspace.addresses_of(to.id)[0].chat.id, group=True)
        request = replace(request, origin=replace(request.origin, chat=chat))
    return ToolDispatcher(context.workspace, request, context.commit)


def _reachable(context: ToolContext, arguments: Arguments) -> Recipient:
    if not (to := context.recipient(str(arguments["to"]))).in_chat:
        raise ToolError("UNREACHABLE", in_each_language("calls.unreachable", name=to.name))
    return to


def _require(ending: ToolResult) -> None:
    if ending.status == "denied":
        raise _SourceDeniedError(ending)
    result_of(ending)
