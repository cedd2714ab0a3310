"""Guard expressions that compile, and yet deny more or match less than their author meant."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from jinja2 import nodes

from reachbot._guard.rules import CompiledRule, chat_facts, is_expression, user_facts
from reachbot._tools.spec import ToolSpec
from reachbot._tools.templates import bare, fields_read, parsed
from reachbot._types.data_sources import DataSource
from reachbot._types.messages import Chat
from reachbot._types.origin import Origin
from reachbot._types.people import Person
from reachbot._types.suggest import suggestion, suggestion_or_list
from reachbot._types.text import caseless

_MOST_NAMED = 5


def rule_warnings(rule: CompiledRule, tools: Sequence[ToolSpec], people: Sequence[Person]) -> Iterator[str]:
    """`tools` and `people` are those that the rule can apply to."""
    rows = [each for value in rule.rule.rows.values() for each in (value if isinstance(value, list) else [value])]
    expressions = [each for each in rows if isinstance(each, str) and is_expression(each)]
    for name, hint in unknown_hidden_fields(rule, tools):
        yield f"this hides {name}, which the data model does not have{hint}"
    for source in filter(None, (rule.rule.when, *rule.rule.bind.values(), *expressions)):
        tree = parsed("{{ " + bare(source) + " }}")
        for fact, name in sorted(fields_read(tree)):
            if problem := _lacking(fact, name, tools, people):
                yield f"this reads {fact}.{name}, {problem}"
        for test in tree.find_all(nodes.Compare):
            match test.expr, test.ops[0].expr:
                case nodes.Const(value=str(text)), nodes.Name(name="request") if text != caseless(text):
                    yield f"request is case-folded, so it never holds {text!r}: write {caseless(text)!r}"


def unknown_hidden_fields(rule: CompiledRule, tools: Sequence[ToolSpec]) -> Iterator[tuple[str, str]]:
    """Each with a suggestion. Only a data model lists its fields, so a bare name may well be some other tool's."""
    sources = [tool.resources for tool in tools if isinstance(tool.resources, DataSource)]
    known = {name.lower() for source in sources for name in source.hideable}
    for name in rule.rule.hide:
        is_certain = len(sources) == len(tools) or name.lower().rpartition(".")[0] in known
        if sources and is_certain and name.lower() not in {*known, *(each.rpartition(".")[2] for each in known)}:
            yield name, suggestion(name, known)


def _lacking(fact: str, name: str, tools: Sequence[ToolSpec], people: Sequence[Person]) -> str | None:
    chat = chat_facts(Origin(channel="", chat=Chat(id="")))
    if fact == "args" and (without := [tool.name for tool in tools if name not in tool.properties]):
        hint = suggestion(name, {each for tool in tools for each in tool.properties} - {name})
        return f"so it can deny what has no such argument: {_some(without)}{hint}"
    if fact == "user" and (without := [person.id for person in people if name not in user_facts(person)]):
        hint = suggestion(name, {each for person in people for each in user_facts(person)} - {name})
        return f"so it can deny those who have none: {_some(without)}{hint}"
    if fact == "chat" and name not in chat:
        return f"which does not exist{suggestion_or_list(name, chat, 'facts of a chat')}"
    if fact == "plan" and name not in ("count", "args"):
        return "which does not exist: a plan has count and args"
    if fact == "now" and not hasattr(datetime, name):
        return f"which does not exist{suggestion(name, dir(datetime))}"
    if fact == "now" and callable(getattr(datetime, name)):
        return f"which is a method: write now.{name}()"
    return None


def _some(names: list[str]) -> str:
    return ", ".join(sorted(names)[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")
