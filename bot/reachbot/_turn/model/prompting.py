"""What a model is sent: the instructions, as much history as fits, and a shortlist of tools."""

import json
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from reachbot._calls.offered_schema import offered_parameters
from reachbot._memory.compression import FULLEST, oldest_beyond, summarized, summary_text
from reachbot._memory.session import Summary
from reachbot._model.tokens import estimate_tokens
from reachbot._model.tools import tool_definition
from reachbot._observe.secrets import scrub
from reachbot._tools.registry import wire_name
from reachbot._tools.spec import SOURCE, Schema, ToolSpec
from reachbot._turn.model.caller import Prompt
from reachbot._turn.model.intents import CONFIDENCE, CONTINUES, PAGE, SUSPICIOUS
from reachbot._turn.turn import Turn
from reachbot._types.json_schema import map_subschemas
from reachbot._types.language_packs import entry
from reachbot._types.phrases import prompt

FIND_TOOLS = "find_tools"
_ROOMY = 100
"""A limit on length that a name or a number never meets."""

_FINDER = {
    "type": "function",
    "function": {
        "name": FIND_TOOLS,
        "description": "Search for other tools, when none of these fits.",
        "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
    },
}
_FINDER_TOKENS = estimate_tokens([_FINDER])


class Prompter:
    """Builds each prompt of one turn's model loop."""

    def __init__(self, turn: Turn, opening: str, remembered: Sequence[str]) -> None:
        """`opening` is the message to answer, and `remembered` what long-term memory holds of the person."""
        self._turn = turn
        self._opening = {"role": "user", "content": scrub(opening)}
        memories = [prompt("remembered"), *remembered] if remembered else []
        self._notes = [*memories, *turn.session.working.summary_lines()]
        self._definitions: dict[str, tuple[dict[str, Any], int]] = {}
        self._systems: dict[Summary, tuple[dict[str, Any], int]] = {}

    def build(self, offered: Collection[str], messages: Sequence[dict[str, Any]], window: int) -> Prompt:
        turn, session = self._turn, self._turn.session
        for name in offered - self._definitions.keys():
            tool = turn.assistant.registry[name]
            filled = frozenset([SOURCE] if tool.reads_through else turn.bound(name))
            self._definitions[name] = _definition(tool, filled, turn.assistant.guard.hidden_from(tool, turn.person))
        # Providers reuse a prompt's unchanged start, so what is always offered comes first, and nothing is ranked.
        general = {tool.name for tool in turn.assistant.tools_with_parsers}
        defined = [self._definitions[name] for name in sorted(offered, key=lambda name: (name not in general, name))]
        tools, tool_tokens = [each for each, _ in defined], sum(tokens for _, tokens in defined)
        if any(name not in offered and not turn.assistant.registry[name].reads_through for name in turn.allowed):
            tools.insert(0, _FINDER)
            tool_tokens += _FINDER_TOKENS
        current = [self._opening, *messages]
        fixed = tool_tokens + estimate_tokens(current)

        # What does not fit is only left out of this prompt: compressing the session must not delay the reply.
        skipped, summary = 0, session.summary
        while True:
            if summary not in self._systems:
                self._systems[summary] = self._system(summary)
            system, system_tokens = self._systems[summary]
            beyond = oldest_beyond(session.exchanges, window * FULLEST - fixed - system_tokens)
            if beyond <= skipped:
                break
            skipped, summary = beyond, summarized(session.summary, session.exchanges[:beyond], window)
        kept = session.exchanges[skipped:]
        history = [message for exchange in kept for message in exchange.messages]
        tokens = fixed + system_tokens + sum(each.tokens for each in kept)
        return Prompt([system, *history, *current], tools, tokens, tool_tokens + system_tokens)

    def facts(self, messages: Sequence[dict[str, Any]]) -> str:
        """All that the model may have been told, without what it has said in this turn."""
        session = self._turn.session
        history = (message for exchange in session.exchanges for message in exchange.messages)
        results = (message for message in messages if message["role"] == "tool")
        system, _ = self._systems.get(session.summary) or self._system(session.summary)
        told = (system, *history, self._opening, *results)
        return "\n".join(str(message.get("content") or "") for message in told)

    def _system(self, summary: Summary) -> tuple[dict[str, Any], int]:
        turn = self._turn
        text = prompt("assistant").format(
            name=turn.person.name,
            id=turn.person.id,
            today=f"{turn.assistant.now(turn.person):%A %Y-%m-%d}",
            zone=turn.person.timezone.key,
            language=entry(turn.language, "language.name"),
            place="a group chat" if turn.origin.chat.group else "a private chat",
        )
        notes = "\n".join(filter(None, [summary_text(summary), *self._notes])).replace("<", "‹")
        system = {"role": "system", "content": f"{text}\n\n<notes>\n{scrub(notes)}\n</notes>" if notes else text}
        return system, estimate_tokens([system])


@lru_cache(maxsize=2048)
def _definition(tool: ToolSpec, filled: frozenset[str], hidden: frozenset[str]) -> tuple[dict[str, Any], int]:
    parameters = offered_parameters(tool, filled, hidden)
    properties = parameters["properties"]
    properties |= {CONFIDENCE: {"type": "number"}, SUSPICIOUS: {"type": "boolean"}}
    if tool.writes:
        properties[CONTINUES] = {"type": "boolean"}
    elif "page" not in properties:
        properties[PAGE] = {"type": "integer"}
    definition = tool_definition(wire_name(tool.name), tool.description, _brief(parameters))
    return definition, estimate_tokens([definition])


def _brief(schema: Schema) -> dict[str, Any]:
    """Without what costs tokens and tells a model nothing. The arguments are still checked against all of it."""
    needless = {
        "title": "description" in schema,
        "default": schema.get("default") in (None, []),
        "minLength": schema.get("minLength") == 1,
        "maxLength": "pattern" in schema or schema.get("maxLength", 0) >= _ROOMY,
        "maximum": schema.get("maximum", 0) >= _ROOMY**3 and schema.get("type") == "integer",
        "x-values": all(str(value) in schema.get("description", "") for value in schema.get("x-values", ())),
    }
    kept = {key: value for key, value in schema.items() if not needless.get(key)}
    if "$defs" in kept:
        whole = json.dumps(kept, default=str)
        kept["$defs"] = {name: each for name, each in kept["$defs"].items() if f"$defs/{name}" in whole}
    return map_subschemas(kept, _brief)
