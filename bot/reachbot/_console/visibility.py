"""What an admin or an auditor may see of someone else's request. The console is no way round the guard."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue

from reachbot._audit.entries import Entry
from reachbot._audit.search import Found
from reachbot._calls.hiding import without_hidden
from reachbot._calls.requests.card_content import hidden_on_card
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.scheduled.schedules import ScheduledCall
from reachbot._calls.workspace import Workspace
from reachbot._documents.library import Library
from reachbot._tools.spec import ToolSpec
from reachbot._types.intent import Arguments
from reachbot._types.people import Person
from reachbot._types.text import Language


@dataclass(frozen=True, slots=True)
class ConsoleViewer:
    """Everyone in the console sees who asked for what, and how it ended. Data takes the viewer's own permissions."""

    workspace: Workspace
    person: Person

    def entry(self, found: Found) -> Found:
        """Without the arguments that are hidden from them, and the passages that they lack the roles for."""
        entry, changes = found.entry, dict[str, Any]()
        if entry.arguments and (arguments := self.arguments(entry.tool, entry.arguments)) != entry.arguments:
            changes["arguments"] = arguments
        if "passages" in entry.detail:
            shown = [each for each in _passages(entry) if self._opens(each)]
            changes["detail"] = {**entry.detail, "passages": shown}
        return replace(found, entry=entry.model_copy(update=changes)) if changes else found

    def arguments(self, tool: str | None, arguments: Arguments) -> JsonValue:
        """Those of an export or a schedule hold another call's, and a watch holds a value from its result."""
        shown = {
            name: self.arguments(None, value) if isinstance(value, dict) else value for name, value in arguments.items()
        }
        inner, given = arguments.get("tool"), arguments.get("arguments")
        if isinstance(inner, str) and isinstance(given, dict):
            shown["arguments"] = self.arguments(inner, given)
            if self._keeps_back(inner):
                shown.pop("watch", None)
        return without_hidden(shown, self._hidden(tool))

    def schedule(self, plan: ScheduledCall, language: Language) -> tuple[str, str]:
        """What it does, and when."""
        shown = plan.model_copy(update={"arguments": self.arguments(plan.tool, plan.arguments)})
        if any(map(self._keeps_back, plan.tools)):
            shown = shown.model_copy(update={"watch": None})
        return shown.what(self.workspace, language), shown.when(language)

    @property
    def sees_any_reply(self) -> bool:
        """No rule and no source keeps anything from them."""
        narrowed = any(map(self._keeps_back, self.workspace.registry))
        return not (narrowed or self._lacks_documents(self.workspace.settings.roles))

    def headline(self, call: StoredCall, language: Language) -> str:
        content = call.content(language)
        return content.title if any(map(self._hides_from_card, _tools_of(call))) else content.headline

    def sees_replies(self, entries: Sequence[Found]) -> bool:
        """A reply is text, so it cannot be masked: it is withheld if it may hold what a rule or a source keeps back."""
        turn = next((each.entry for each in entries if each.entry.kind == "turn"), None)
        if turn is None or turn.user == self.person.id:
            return True
        tools = {tool for each in entries for tool in (each.entry.tool or "", *_inner_tools(each.entry.arguments))}
        if turn.detail.get("brain") == "model":  # It can repeat anything from earlier in the conversation.
            asker = self.workspace.directory.people.get(turn.user or "")
            roles = asker.roles if asker and asker.roles else self.workspace.settings.roles
            if self._lacks_documents(roles):
                return False
            tools |= self._offered(roles)
        elif turn.detail.get("brain") == "command":  # `pending` and the like repeat cards, and call no tool.
            tools |= {name for name, tool in self.workspace.registry.items() if tool.writes or self._hidden(name)}
        opened = all(self._opens(passage) for each in entries for passage in _passages(each.entry))
        return opened and not any(map(self._keeps_back, tools))

    def sees_result(self, call: Entry) -> bool:
        tool = self.workspace.registry.get(call.tool or "")
        whole = tool is not None and not tool.is_indirect and self._sees_all_of(tool.name)
        return whole and all(map(self._opens, _passages(call)))

    def sees_prompt(self, asker_roles: Collection[str]) -> bool:
        """It can hold the result of any tool that the asker may use."""
        return not self._lacks_documents(asker_roles) and all(map(self._sees_all_of, self._offered(asker_roles)))

    def _sees_all_of(self, tool: str) -> bool:
        guard, reads = self.workspace.guard, not self.workspace.registry[tool].writes
        rules = [
            each.rule for each in (*guard.rules_for(tool, self.person), *guard.bound_tables.mirrored(tool, self.person))
        ]
        narrowed = any(
            rule.bind or rule.rows or rule.hide or (reads and (rule.deny or rule.approvers)) for rule in rules
        )
        unbound = guard.bound_tables.lacking_rows(tool, self.person)
        return tool in guard.offered(self.person, group=False) and not (narrowed or unbound)

    def _keeps_back(self, tool: str) -> bool:
        """Whether an answer from this tool may hold what they could not have asked for."""
        spec = self.workspace.registry.get(tool)
        closed = spec is not None and not spec.writes and self._only_audits(spec)
        return closed or self._hides_from_card(tool) or self._has_row_rules(tool)

    def _hides_from_card(self, tool: str) -> bool:
        """Lacking a tool altogether must not show more than having it with a field hidden."""
        if not (spec := self.workspace.registry.get(tool)):
            return False
        rules = (each for each in self.workspace.guard.rules if each.rule.hide and tool in each.tools)
        return bool(hidden_on_card(self.workspace, spec, self.person)) or (self._only_audits(spec) and any(rules))

    def _only_audits(self, tool: ToolSpec) -> bool:
        """An admin reads answers with or without the tool, as in the first release."""
        offered = self.workspace.guard.offered(self.person, group=False)
        return not (tool.is_indirect or tool.name in offered or self.workspace.directory.is_admin(self.person))

    def _offered(self, roles: Collection[str]) -> frozenset[str]:
        holder = Person(id="", name="", roles=frozenset(roles).intersection(self.workspace.settings.roles))
        return self.workspace.guard.offered(holder, group=False)

    def _hidden(self, tool: str | None) -> frozenset[str]:
        spec = self.workspace.registry.get(tool or "")
        return self.workspace.guard.hidden_from(spec, self.person) if spec else frozenset()

    def _has_row_rules(self, tool: str) -> bool:
        guard = self.workspace.guard
        if tool not in self.workspace.registry:
            return False
        rules = (*guard.rules_for(tool, self.person), *guard.bound_tables.mirrored(tool, self.person))
        return any(rule.rows or rule.bind for rule in rules)

    def _lacks_documents(self, roles: Collection[str]) -> bool:
        return any(library.restricts(set(roles) - self.person.roles) for library in libraries(self.workspace))

    def _opens(self, passage: dict[str, Any]) -> bool:
        return not passage["roles"] or not self.person.roles.isdisjoint(passage["roles"])


def libraries(workspace: Workspace) -> set[Library]:
    return {tool.resources for tool in workspace.registry.values() if isinstance(tool.resources, Library)}


def _tools_of(call: StoredCall) -> Iterable[str]:
    return {call.tool, *(item.tool for item in call.items)}


def _inner_tools(arguments: JsonValue) -> Iterator[str]:
    """Those that a schedule or an export works on."""
    if isinstance(arguments, dict):
        if isinstance(tool := arguments.get("tool"), str):
            yield tool
        yield from (tool for value in arguments.values() for tool in _inner_tools(value))


def _passages(entry: Entry) -> list[dict[str, Any]]:
    """A trace that was cut short, or is some other tool's, counts as a passage that nobody may see."""
    try:
        return [{**each, "roles": each["roles"]} for each in json.loads(str(entry.detail.get("passages", "[]")))]
    except (ValueError, TypeError, KeyError):
        return [{"roles": [""]}]
