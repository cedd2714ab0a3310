"""What each person has done: a record of each write that succeeded, with the call that would undo it."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, JsonValue

from reachbot._calls.hiding import without_hidden
from reachbot._calls.replies.wording import call_text
from reachbot._calls.requests.card_content import hidden_on_card
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.tool_context import memo_key
from reachbot._calls.workspace import Workspace
from reachbot._guard.rules import evaluate
from reachbot._observe.logs import tool_log
from reachbot._store.protocol import ABSENT, Commit, Put
from reachbot._tools.spec import UNDOES, Inverse, ToolSpec
from reachbot._tools.templates import expression
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments
from reachbot._types.origin import Origin, personal_key
from reachbot._types.people import Person
from reachbot._types.phrases import each_language, in_each_language
from reachbot._types.text import Language

_END_OF_TIME = 10**17


class UndoCall(BaseModel, frozen=True):
    tool: str
    arguments: Arguments
    concealed: frozenset[str] = frozenset()
    until: float


class ActionRecord(BaseModel, frozen=True):
    key: str
    request_id: str
    """Of its plan, if it was part of one."""
    place: int = 0
    at: float
    origin: Origin
    tool: str
    subject: str | None
    what: dict[Language, str]
    is_an_undo: bool
    undo: UndoCall | None = None


def record_action(
    workspace: Workspace, commit: Commit, call: StoredCall, person: Person, preview: JsonValue, result: JsonValue
) -> None:
    """`preview` and `result` are whole, since an undo may need a field that the person may not see."""
    if not (tool := workspace.registry.get(call.tool)):
        return
    now, shown = workspace.clock(), {name: value for name, value in call.audited_arguments.items() if name != UNDOES}
    # The latest come first in key order.
    key = personal_key(call.requester, "actions", f"{_END_OF_TIME - round(now * 1e6)}~{call.id}")
    known = {"args": {**dict.fromkeys(tool.properties), **call.arguments}, "preview": preview, "result": result}
    undo = _undo_call(workspace, commit, call, tool, person, known) if tool.undo and not call.undoes else None
    record = ActionRecord(
        key=key,
        request_id=call.plan_id or call.id,
        place=int(call.id.partition(".")[2] or 0),
        at=now,
        origin=call.request.origin,
        tool=call.tool,
        subject=tool.subject(shown),
        what=each_language(
            lambda language: (
                call.content(language).headline
                if tool.is_indirect and tool.confirm_text
                else call_text(workspace, call.tool, shown, language)
            )
        ),
        is_an_undo=call.undoes is not None,
        undo=undo,
    )
    life = max(workspace.settings.retention.unresolved, undo.until - now if undo else 0)
    commit.puts.append(Put(key, record.model_dump_json(), life))


async def actions_of(workspace: Workspace, person_id: str, *, limit: int) -> list[ActionRecord]:
    """The latest first."""
    records = await workspace.store.list(personal_key(person_id, "actions"), limit=limit)
    return [ActionRecord.model_validate_json(record.value) for record in records]


async def is_undone(workspace: Workspace, key: str) -> bool:
    return await workspace.store.get(_undone_key(key)) is not None


async def require_undoable(workspace: Workspace, key: str) -> None:
    """Raises `ToolError` if the action has been undone, or its window has closed."""
    record = await workspace.store.get(key)
    undo = ActionRecord.model_validate_json(record.value).undo if record else None
    if await is_undone(workspace, key):
        raise ToolError("ALREADY_UNDONE", in_each_language("undo.already"))
    if undo is None or workspace.clock() >= undo.until:
        raise ToolError("UNDO_TOO_LATE", in_each_language("undo.too_late"))


def mark_undone(workspace: Workspace, commit: Commit, call: StoredCall, *, undone: bool) -> None:
    """Marked in the commit that starts the undo, which fails if another undo of the same action came first."""
    if call.undoes:
        life = workspace.settings.retention.unresolved
        commit.puts.append(Put(_undone_key(call.undoes), call.id if undone else None, life, ABSENT if undone else None))


def _undone_key(key: str) -> str:
    return key.replace("/actions/", "/undone/", 1)


def _undo_call(
    workspace: Workspace, commit: Commit, call: StoredCall, tool: ToolSpec, person: Person, known: dict[str, Any]
) -> UndoCall | None:
    assert tool.undo
    if not (inverse := workspace.registry.get(tool.undo.tool)):
        return None
    until = workspace.clock() + tool.undo.within
    if inverse.companion_of:
        kept = json.dumps({"preview": known["preview"], "result": known["result"]})
        commit.puts.append(Put(memo_key(person, inverse.name, call.id), kept, tool.undo.within + 3600))
        return UndoCall(tool=inverse.name, arguments={**call.arguments, UNDOES: call.id}, until=until)
    try:
        arguments = _evaluated(tool.undo, inverse, known)
    except Exception as error:  # noqa: BLE001 - an expression can raise anything, and the write itself has succeeded
        tool_log.warning("the undo of {} cannot be worked out: {}", tool.name, error)
        return None
    hidden = hidden_on_card(workspace, tool, person)
    visible = known | {name: without_hidden(known[name], hidden) for name in ("preview", "result")}
    sources = tool.undo.args or {}
    concealed = frozenset(
        name for name in arguments if name in sources and _differs(sources[name], visible, arguments[name])
    )
    return UndoCall(tool=inverse.name, arguments=arguments, concealed=concealed, until=until)


def _evaluated(undo: Inverse, inverse: ToolSpec, known: Mapping[str, Any]) -> Arguments:
    if undo.args is None:
        values = {name: value for name, value in known["args"].items() if value is not None}
    else:
        values = {name: evaluate(expression(source), known) for name, source in undo.args.items()}
    arguments: Arguments = json.loads(json.dumps({name: v for name, v in values.items() if name in inverse.properties}))
    return arguments


def _differs(source: str, visible: Mapping[str, Any], value: JsonValue) -> bool:
    try:
        return bool(evaluate(expression(source), visible) != value)
    except Exception:  # noqa: BLE001 - it read a field that is not there
        return True
