"""Whether a person may use a tool, and which lines of the config say so. `reach explain` and the console show it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jinja2.environment import TemplateExpression

from reachbot._calls.replies.wording import duration_text
from reachbot._calls.workspace import Workspace
from reachbot._config.access import Approvers, Rule
from reachbot._config.loader import LoadedConfig
from reachbot._guard.rules import CompiledRule, evaluate, matching, user_facts
from reachbot._tools.templates import bare, variables
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.text import Language


@dataclass(frozen=True, slots=True)
class AccessReason:
    line: str
    says: str


@dataclass(frozen=True, slots=True)
class ToolAccess:
    """One person's standing with one tool, whatever they ask of it."""

    tool: str
    allowed: bool
    confirm: bool
    reasons: list[AccessReason]
    rows: list[str]
    """What every row that they see must have, such as `region = East`."""
    hidden: list[str]


class _LackingError(Exception):
    """An expression over the person has no value. Its argument is the expression."""


def tool_access(
    loaded: LoadedConfig, workspace: Workspace, person: Person, tool: str, language: Language = "en"
) -> ToolAccess:
    path, guard = ("tenants", workspace.name, "roles"), workspace.guard
    reasons = [
        AccessReason(loaded.locate((*path, role, "allow", index)), _say("grant", language, role=role, pattern=pattern))
        for role in sorted(person.roles)
        for index, pattern in enumerate(workspace.settings.roles[role].allow)
        if matching([pattern], [tool])
    ]
    if not reasons:
        return ToolAccess(tool, False, False, [AccessReason(loaded.locate(path), _say("no_grant", language))], [], [])
    spec, rules = workspace.registry[tool], guard.rules_for(tool, person)
    mirrored = [rule for rule in guard.bound_tables.mirrored(tool, person) if rule not in rules]
    allowed, rows, confirms = tool in guard.offered(person, group=False), list[str](), set[bool | None]()
    known = {"user": user_facts(person)}
    for rule in (*rules, *mirrored):
        line = loaded.locate(rule.path)
        reasons.append(AccessReason(line, rule_in_words(rule.rule, language)))
        try:
            if not _always_applies(rule, known):
                continue
            rows += [] if spec.is_indirect else _limits(rule, known)
        except _LackingError as error:
            allowed = False
            reasons.append(AccessReason(line, _say("lacking", language, expression=error)))
        if rule in rules:
            allowed &= not rule.rule.deny
            confirms.add(rule.rule.confirm)
    if unbound := guard.bound_tables.lacking_rows(tool, person):
        allowed = False
        reasons.append(AccessReason(loaded.locate(unbound.path), _say("bound_elsewhere", language)))
    confirm = True in confirms or (spec.writes and False not in confirms)
    return ToolAccess(tool, allowed, confirm, reasons, rows, sorted(guard.hidden_from(spec, person)))


def rule_in_words(rule: Rule, language: Language) -> str:
    effects = _say("separator", language).join(_effects(rule, language))
    return _say("when", language, effects=effects, when=rule.when) if rule.when else effects


def _effects(rule: Rule, language: Language) -> Iterator[str]:
    either, both = _say("or", language).join, _say("and", language).join
    if rule.deny:
        yield _say("denied", language)
    if rule.confirm is not None:
        yield _say("confirm" if rule.confirm else "waived", language)
    if rule.approvers:
        yield from _approval(rule.approvers, either, language)
    if rule.rate:
        yield _say("rate", language, count=rule.rate.count, seconds=rule.rate.seconds)
    if rule.private:
        yield _say("private", language)
    for name, source in rule.bind.items():
        yield _say("bound", language, name=name, source=source)
    for name, value in rule.rows.items():
        yield _say("rows", language, name=name, values=either(map(str, _as_list(value))))
    if rule.open:
        yield _say("open", language, entities=both(rule.open))
    if rule.hide:
        yield _say("hides", language, fields=both(rule.hide))


def _always_applies(rule: CompiledRule, known: Mapping[str, Any]) -> bool:
    """Raises `_LackingError`."""
    source = rule.rule.when or ""
    return rule.when is None or (_is_about_the_person(source) and bool(_value(rule.when, source, known)))


def _limits(rule: CompiledRule, known: Mapping[str, Any]) -> list[str]:
    """Raises `_LackingError`."""

    def shown(source: object, compiled: object) -> str:
        if not (isinstance(compiled, TemplateExpression) and _is_about_the_person(str(source))):
            return str(source)
        values = _as_list(_value(compiled, str(source), known))
        if not values or any(each in (None, {}) or not str(each).strip() for each in values):
            raise _LackingError(source)
        return ", ".join(map(str, values))

    bound = [f"{name} = {shown(source, rule.bind[name])}" for name, source in rule.rule.bind.items()]
    return bound + [
        f"{name} = {', '.join(map(shown, _as_list(written), rule.rows[name]))}"
        for name, written in rule.rule.rows.items()
    ]


def _is_about_the_person(source: str) -> bool:
    return variables(bare(source)) <= {"user"}


def _value(compiled: TemplateExpression, source: str, known: Mapping[str, Any]) -> Any:
    try:
        return evaluate(compiled, known)
    except Exception:  # noqa: BLE001 - an expression can raise anything, and the guard then denies
        raise _LackingError(source) from None


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _say(phrase: str, language: Language, **values: object) -> str:
    return plain(f"access.{phrase}", language, **values)


def _approval(who: Approvers, either: Callable[[Iterable[str]], str], language: Language) -> Iterator[str]:
    others = [name for name in ("manager", "feishu") if getattr(who, name)]
    names = [*(plain(f"approvals.{name}", language) for name in others), *who.roles]
    phrase = "approval_by_one" if others and who.count == 1 else "approval"
    yield _say(phrase, language, count=who.count, roles=either(names))
    if who.escalate:
        to = either(who.escalate.roles) or plain("approvals.next_manager", language)
        yield plain("approvals.escalates", language, to=to, time=duration_text(who.escalate.after, language))
