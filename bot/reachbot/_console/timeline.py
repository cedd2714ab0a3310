"""One request step by step, with why it was answered as it was, as far as the viewer may see."""

import asyncio
import json
from dataclasses import dataclass

from reachbot._audit.entries import Entry
from reachbot._audit.search import Found, timeline, words_of
from reachbot._calls.requests import lifecycle
from reachbot._console.visibility import ConsoleViewer
from reachbot._turn.explanations import Explanation, excerpt_text, load_explanation
from reachbot._turn.personal.credentials import without_credentials
from reachbot._types.text import Language, localize

MOST_STEPS = 300


@dataclass(frozen=True, slots=True)
class TimelineStep:
    found: Found
    reason: str = ""
    """For a rejection."""
    result: str = ""
    withheld: bool = False
    """There is a result, which is not for this viewer."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    began: float
    turn: Found | None
    message: str | None
    """None once it has expired or was erased."""
    replies: list[str] | None
    """None if they are withheld."""
    explanation: Explanation | None
    sees_prompt: bool
    steps: list[TimelineStep]
    more_steps: int


async def timeline_for(viewer: ConsoleViewer, trace_id: str, language: Language) -> Timeline | None:
    store = viewer.workspace.store
    if not (founds := await timeline(store, trace_id)):
        return None
    turn = next((each for each in founds if each.entry.kind == "turn"), None)
    said = await words_of(store, turn) if turn else None
    explanation = await load_explanation(store, turn.entry.user or "", trace_id) if turn else None
    # The first release kept passwords as they were typed.
    texts = without_credentials(said.message, said.replies) if said else []

    async def step(found: Found) -> TimelineStep:
        entry, shown = found.entry, viewer.entry(found)
        if entry.kind == "decision":
            reason = await words_of(store, found)
            return TimelineStep(shown, reason=reason.message if reason else "")
        result = await _result(viewer, entry, explanation, language) if entry.kind == "call" and explanation else ""
        return (
            TimelineStep(shown, result=result)
            if viewer.sees_result(entry)
            else TimelineStep(shown, withheld=bool(result))
        )

    return Timeline(
        began=min(founds[0].at, turn.at - (turn.entry.latency_ms or 0) / 1000) if turn else founds[0].at,
        turn=turn,
        message=texts[0] if texts else None,
        replies=texts[1:] if viewer.sees_replies(founds) else None,
        explanation=explanation,
        sees_prompt=explanation is not None and viewer.sees_prompt(explanation.roles),
        steps=await asyncio.gather(*map(step, founds[:MOST_STEPS])),
        more_steps=max(0, len(founds) - MOST_STEPS),
    )


async def _result(viewer: ConsoleViewer, entry: Entry, explanation: Explanation, language: Language) -> str:
    """A write runs after its turn, so its result is with the stored request."""
    if entry.status in ("pending", "aborted") or not entry.call_id:
        return ""
    if not (text := explanation.results.get(entry.call_id, "")):
        call, tool = (
            await lifecycle.load(viewer.workspace, entry.call_id),
            viewer.workspace.registry.get(entry.tool or ""),
        )
        # Its result may repeat a sensitive argument.
        if not (call and call.ending and tool and call.arguments == call.audited_arguments):
            return ""
        ending = call.ending
        text = (
            excerpt_text(ending.result, tool.sensitive) if ending.status == "ok" else localize(ending.message, language)
        )
    try:
        return json.dumps(json.loads(text), ensure_ascii=False, indent=2)
    except ValueError:
        return text
