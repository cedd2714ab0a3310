"""Only roles grant; every matching rule applies; deny wins; and what cannot be evaluated denies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from jinja2.environment import TemplateExpression

from reachbot._config.access import Rule
from reachbot._config.problems import KeyPath
from reachbot._config.schema import Tenant
from reachbot._guard.bound_tables import BoundTables, reads_the_call
from reachbot._guard.rules import CompiledRule, compile_rule, evaluate, matching, mirrors_bindings
from reachbot._observe.logs import security_log
from reachbot._tools.registry import Registry
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolError
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.people import Person
from reachbot._types.phrases import each_language, plain
from reachbot._types.row_rules import RowRule
from reachbot._types.text import Language

ANYONE = "*"
"""The `companion_of` of the core's own tools, which any role grants."""
_KEPT_PLANS = 1000


class DeniedError(ToolError):
    """The guard refuses a call. A tool among the values is named by its title."""

    def __init__(self, code: str, rule: Rule | None = None, **values: object) -> None:
        worded = rule.message if rule and code in ("DENIED", "PRIVATE_ONLY", "RATE_LIMITED") else None

        def in_words(language: Language) -> str:
            named = {key: each.label(language) if isinstance(each, ToolSpec) else each for key, each in values.items()}
            return plain(f"guard.{code.lower()}", language, **named)

        super().__init__(code, worded or each_language(in_words))


@dataclass(frozen=True, slots=True)
class Verdict:
    """The terms on which a call may go ahead."""

    confirm: bool
    approvals: tuple[Rule, ...]
    rates: tuple[Rule, ...]
    reasons: tuple[Rule, ...]
    """The rules that ask for a confirmation and say why."""


@dataclass(frozen=True, slots=True)
class Restrictions:
    """What a person may not see of a call that goes ahead."""

    hidden: frozenset[str] = frozenset()
    row_rules: tuple[RowRule, ...] = ()


class Guard:
    """One tenant's roles and rules, compiled. `CallAuthorizer` applies it to each call."""

    def __init__(self, tenant: Tenant, registry: Registry, path: KeyPath) -> None:
        """Raises `ConfigError`."""
        self._registry = registry
        self.rules = [compile_rule(rule, (*path, "guard", index), registry) for index, rule in enumerate(tenant.guard)]
        self.version = digest(repr(tenant.guard))
        self.grants = {name: matching(role.allow, registry) for name, role in tenant.roles.items()}
        self._by_tool = {name: [rule for rule in self.rules if name in rule.tools] for name in registry}
        self._about_plans: dict[tuple[CompiledRule, str, str], bool] = {}
        self._offered = lru_cache(maxsize=1024)(self._work_out_offered)
        self.bound_tables = BoundTables(self.rules, registry)
        self.bound_tables.require_rows(tenant, self.offered)

    def offered(self, person: Person, *, group: bool) -> frozenset[str]:
        """The tools that this person can use here, for some arguments at least."""
        return self._offered(person.roles, group)

    def rules_for(self, tool: str, person: Person) -> list[CompiledRule]:
        return [rule for rule in self._by_tool[tool] if rule.covers(person)]

    def always_bound(self, tool: str, person: Person) -> frozenset[str]:
        return frozenset(name for rule in self.rules_for(tool, person) if rule.when is None for name in rule.bind)

    def reads_preview(self, tool: str) -> bool:
        return any(rule.needs_preview for rule in self._by_tool[tool])

    def reads_plan(self, tool: str) -> bool:
        return any("plan" in rule.reads for rule in self._by_tool.get(tool, ()))

    def may_fall_back(self, tool: ToolSpec, person: Person) -> bool:
        """Not on a tool that would drop a restriction, and so show or change more than the person may."""
        bound = {name for rule in self.rules_for(tool.name, person) for name in rule.bind}
        others, hidden = self._registry.fallbacks(tool), self.hidden_from(tool, person)
        if any(rule.rows for rule in self.rules_for(tool.name, person)):
            return False
        keeps_hidden = all(hidden <= self.hidden_from(other, person) for other in others)
        return keeps_hidden and all(self._registry.heeds(other, name) for other in others for name in bound)

    def require_role(self, tool: ToolSpec, person: Person) -> None:
        name = tool.companion_of or tool.name
        if not any(name == ANYONE or name in self.grants[role] for role in person.roles):
            raise DeniedError("NOT_PERMITTED", tool=tool)

    def require_offered(self, tool: ToolSpec, person: Person, *, group: bool) -> None:
        """Refuse what the rules refuse whatever the arguments and the hour."""
        _refuse([each.rule for each in self.rules_for(tool.name, person) if each.when is None], tool, group)

    def bindings(self, tool: ToolSpec, person: Person, known: Mapping[str, Any], *, conditional: bool) -> Arguments:
        """The values that rules impose. Those with `when` need settled arguments, so only count if `conditional`."""
        bound: Arguments = {}
        if tool.is_indirect or mirrors_bindings(tool):
            return bound
        for rule in self.rules_for(tool.name, person):
            if not rule.bind or (rule.when and not (conditional and _value(rule, rule.when, known))):
                continue
            for name, source in rule.bind.items():
                value = _value(rule, source, known)
                if _is_empty(value) or bound.setdefault(name, value) != value:
                    raise DeniedError("UNBOUND", name=name)
        return bound

    def restrictions(self, tool: ToolSpec, person: Person, known: Mapping[str, Any], *, certain: bool) -> Restrictions:
        """Unless the call's arguments are `certain`, a rule with `when` counts as matching."""
        if tool.reads_through:
            return Restrictions()
        rules = self._restricting(tool, person, known if certain else None)
        return Restrictions(
            hidden=frozenset(name for rule in rules for name in rule.rule.hide),
            row_rules=tuple(_row_rule(rule, known) for rule in rules if rule.rows and tool.restrict)
            + self._bound_rows(tool, person, known),
        )

    def _bound_rows(self, tool: ToolSpec, person: Person, known: Mapping[str, Any]) -> tuple[RowRule, ...]:
        if bound := self.bound_tables.lacking_rows(tool.name, person):  # Roles that only a directory brings together.
            raise DeniedError("UNBOUND", name=next(iter(bound.bind)))
        rules = []
        for rule in self.bound_tables.mirrored(tool.name, person):
            if rule.when is None or reads_the_call(rule) or _value(rule, rule.when, known):
                fields = tool.resources.bound_fields
                if unknown := rule.bind.keys() - fields.keys():
                    raise DeniedError("UNBOUND", name=min(unknown))
                rules.append(_row_rule(replace(rule, rows={fields[k]: (v,) for k, v in rule.bind.items()}), known))
        return tuple(rules)

    def hidden_from(self, tool: ToolSpec, viewer: Person) -> frozenset[str]:
        """For the card of someone else's call, where every `hide` that could apply to the viewer does."""
        return frozenset(name for rule in self._restricting(tool, viewer, None) for name in rule.rule.hide)

    def _restricting(self, tool: ToolSpec, person: Person, known: Mapping[str, Any] | None) -> list[CompiledRule]:
        if tool.companion_of == ANYONE:  # They hold no records, and a `hide` on "*" would only withhold their errors.
            return []
        return [
            rule
            for rule in self.rules_for(tool.name, person)
            if (rule.rows or rule.rule.hide) and (rule.when is None or known is None or _value(rule, rule.when, known))
        ]

    def judge(self, tool: ToolSpec, person: Person, known: Mapping[str, Any], *, final: bool) -> Verdict:
        """Unless `final`, rules that need the preview are left out: a refused person must not set the preview off."""
        rules = list(self._applying(tool, person, known, final))
        _refuse(rules, tool, known["chat"]["group"])
        approvals = tuple(rule for rule in rules if rule.approvers)
        asking = tuple(rule for rule in rules if rule.confirm)
        waived = any(rule.confirm is False for rule in rules)
        return Verdict(
            confirm=bool(asking) or ((tool.writes or bool(approvals)) and not waived),
            approvals=approvals,
            rates=tuple(rule for rule in rules if rule.rate),
            reasons=tuple(rule for rule in asking if rule.message),
        )

    def _applying(self, tool: ToolSpec, person: Person, known: Mapping[str, Any], final: bool) -> Iterator[Rule]:
        for rule in self.rules_for(tool.name, person):
            if (final or not rule.needs_preview) and self._holds(rule, known):
                yield rule.rule

    def _holds(self, rule: CompiledRule, known: Mapping[str, Any]) -> bool:
        if rule.when is None:
            return True
        if not (known["plan"]["key"] and rule.reads <= {"plan", "user"}):
            return bool(_value(rule, rule.when, known))
        # A sum over a plan is the same for each item, and redoing it would cost the square of their number.
        key = (rule, known["plan"]["key"], repr(known["user"]))
        if key not in self._about_plans:
            if len(self._about_plans) > _KEPT_PLANS:
                self._about_plans.clear()
            self._about_plans[key] = bool(_value(rule, rule.when, known))
        return self._about_plans[key]

    def _work_out_offered(self, roles: frozenset[str], group: bool) -> frozenset[str]:
        holder = Person(id="", name="", roles=roles)
        granted = frozenset[str]().union(*(self.grants[role] for role in roles))
        barred = [
            rule.tools
            for rule in self.rules
            if rule.when is None and rule.covers(holder) and (rule.rule.deny or (rule.rule.private and group))
        ]
        return frozenset(name for name in granted.difference(*barred) if not self._registry[name].companion_of)


def _refuse(rules: list[Rule], tool: ToolSpec, group: bool) -> None:
    for rule in rules:
        if rule.deny:
            raise DeniedError("DENIED", rule, tool=tool)
        if rule.private and group:
            raise DeniedError("PRIVATE_ONLY", rule)


def _row_rule(rule: CompiledRule, known: Mapping[str, Any]) -> RowRule:
    allowed = {}
    for name, sources in rule.rows.items():
        found = [_value(rule, each, known) if isinstance(each, TemplateExpression) else each for each in sources]
        values = tuple(value for each in found for value in (each if isinstance(each, list) else [each]))
        if not values or any(map(_is_empty, values)):
            raise DeniedError("UNBOUND", name=name)
        allowed[name] = values
    return RowRule(allowed=allowed, open=frozenset(rule.rule.open))


def _is_empty(value: object) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def _value(rule: CompiledRule, source: TemplateExpression, known: Mapping[str, Any]) -> Any:
    try:
        return evaluate(source, known)
    except Exception as error:  # noqa: BLE001 - an expression can raise anything, and all of it must deny
        number = int(rule.path[-1]) + 1
        security_log.warning("guard rule {} cannot be evaluated, so it denies: {}", number, error)
        raise DeniedError("RULE_FAILED", number=number) from None
