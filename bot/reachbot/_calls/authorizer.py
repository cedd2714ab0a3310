"""The guard's checks for one person's request, in their order. They run when a call is made and again when it runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from reachbot._audit.entries import MASK
from reachbot._calls.hiding import is_hidden
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._config.access import Rule
from reachbot._config.fields import Rate
from reachbot._guard.guard import DeniedError, Restrictions, Verdict
from reachbot._guard.rules import facts, plan_facts
from reachbot._tools.arguments import settle
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolError
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.phrases import in_each_language

_BINDING_ROUNDS = 5


@dataclass(frozen=True, slots=True)
class AdmittedCall:
    """A call that a role grants, with its final arguments. The rules have yet to judge it."""

    tool: ToolSpec
    arguments: Arguments
    bound: Arguments
    overruled: tuple[str, ...]
    """The bound arguments for which something else was asked."""
    restrictions: Restrictions
    concealed: frozenset[str] = frozenset()
    """The arguments that code took from a field which the person may not see."""

    @property
    def signature(self) -> str:
        return digest(self.tool.name, self.arguments)

    @property
    def shown_arguments(self) -> Arguments:
        return {name: MASK if name in self.concealed else value for name, value in self.arguments.items()}


@dataclass(frozen=True, slots=True)
class RateCounter:
    """One rule's `rate`, for one person."""

    key: str
    most: int
    seconds: float


class CallAuthorizer:
    """Applies the guard to one person's calls, for the dispatcher and the runner.

    Every method raises `DeniedError` for what is forbidden, and `ToolError` for what is malformed.
    """

    def __init__(self, workspace: Workspace, request: RequestContext) -> None:
        self.workspace = workspace
        self.request = request
        self._guard = workspace.guard
        self._group = request.origin.chat.group
        self.person = workspace.directory.identify(request.origin)
        self._now = workspace.now(self.person)
        self._facts = facts(self.person, request.origin, self._now, None if request.words_unknown else request.text)

    def known(self, tool: ToolSpec, arguments: Mapping[str, JsonValue], **more: Any) -> dict[str, Any]:
        """A call on its own is a plan of one."""
        args = {**dict.fromkeys(tool.properties), **arguments}
        return {**self._facts, "args": args, "plan": plan_facts([args]), **more}

    def admit(self, name: str, given: Mapping[str, JsonValue], *, companions: bool = False) -> AdmittedCall:
        tool = self.workspace.registry.get(name)
        if tool is None or (tool.companion_of and not companions):
            nearest = self.workspace.registry.nearest(name, self._guard.offered(self.person, group=self._group))
            message = in_each_language("calls.unknown_tool", tool=name[:100], nearest=", ".join(nearest) or "-")
            raise ToolError("UNKNOWN_TOOL", message)
        self._guard.require_role(tool, self.person)
        bound = self._guard.bindings(tool, self.person, self.known(tool, given), conditional=False)
        asked = {name: str(value).casefold() for name, value in given.items() if value not in (None, "")}
        # A bound value can change which rules apply. The call is what they come to rest on, now and at the click.
        for _ in range(_BINDING_ROUNDS):
            arguments = self._settled(tool, given, bound)
            every = self._guard.bindings(tool, self.person, self.known(tool, arguments), conditional=True)
            if every == bound:
                overruled = (name for name in bound if asked.get(name) not in (None, str(arguments[name]).casefold()))
                restrictions = self._guard.restrictions(tool, self.person, self.known(tool, arguments), certain=True)
                _refuse_hidden_filters(
                    tool, {key: arguments.get(key) for key in asked.keys() - bound.keys()}, restrictions
                )
                return AdmittedCall(tool, arguments, bound, tuple(overruled), restrictions)
            given, bound = arguments, every
        raise DeniedError("UNBOUND", name=", ".join(bound))

    def judge_early(self, call: AdmittedCall) -> None:
        self._guard.judge(call.tool, self.person, self.known(call.tool, call.arguments), final=False)

    def judge(self, call: AdmittedCall, preview: JsonValue, plan: Mapping[str, Any] | None = None) -> Verdict:
        if parent := self.workspace.registry.get(call.tool.companion_of or ""):
            self._guard.require_offered(parent, self.person, group=self._group)
        seen: dict[str, Any] = {} if call.tool.preview is None else {"preview": preview}
        seen |= {"plan": plan} if plan else {}
        return self._guard.judge(call.tool, self.person, self.known(call.tool, call.arguments, **seen), final=True)

    async def charge(self, verdict: Verdict) -> None:
        for rule, limit in zip(verdict.rates, self.limits(verdict), strict=True):
            if await self.workspace.store.count(limit.key, 1, window=limit.seconds) > limit.most:
                raise DeniedError("RATE_LIMITED", rule, count=limit.most, seconds=limit.seconds)

    def limits(self, verdict: Verdict) -> tuple[RateCounter, ...]:
        def counter(rule: Rule, rate: Rate) -> RateCounter:
            key = f"rate/{digest(self.person.id, rule.tools, rule.for_roles, rule.when, rate)}"
            return RateCounter(key, rate.count, rate.seconds)

        return tuple(counter(rule, rule.rate) for rule in verdict.rates if rule.rate)

    def undo_window(self, tool: ToolSpec) -> float | None:
        """For how long this person could undo a call of the tool, if at all."""
        inverse = self.workspace.registry.get(tool.undo.tool) if tool.undo else None
        offered = self._guard.offered(self.person, group=self._group)
        return tool.undo.within if tool.undo and inverse and (inverse.companion_of or inverse.name) in offered else None

    def _settled(self, tool: ToolSpec, given: Mapping[str, JsonValue], bound: Arguments) -> Arguments:
        return settle(
            tool,
            {**given, **bound},
            self.workspace.registry.validator(tool.name),
            today=self._now.date(),
            find_recipient=self.workspace.directory.recipient,
        )


def _refuse_hidden_filters(tool: ToolSpec, chosen: Arguments, restrictions: Restrictions) -> None:
    """Filtering or sorting by a field gives its values away."""
    if tool.writes or tool.restrict:
        return
    sorts = [str(value) for name, value in chosen.items() if name.startswith(("sort", "order_by", "orderBy"))]
    fields = [*chosen, *(re.sub(r"^(?:min|max)_|_(?:min|max|from|to)$", "", name) for name in chosen)]
    for name in (*fields, *re.findall(r"[\w.]+", " ".join(sorts))):
        if is_hidden(name, restrictions.hidden):
            raise DeniedError("HIDDEN_FIELD", name=name)
