"""Why a rule asks for approval, in words, for an approver who does not read expressions."""

from jinja2 import nodes

from reachbot._config.access import Approvers, Rule
from reachbot._tools.spec import ToolSpec
from reachbot._tools.templates import bare, parsed
from reachbot._types.phrases import plain
from reachbot._types.text import Language, localize

_JOINERS = {nodes.Add: "plus", nodes.Mul: "times", nodes.And: "and", nodes.Or: "or"}
_COMPARISONS = ("gt", "gteq", "lt", "lteq", "eq", "ne", "in", "notin")


class _TooIntricateError(Exception):
    pass


def who_approves(approvers: Approvers, language: Language) -> str:
    if approvers.feishu:
        return plain("approvals.feishu", language)
    roles = ", ".join(approvers.roles)
    if not approvers.manager:
        return roles
    return plain("approvals.manager_or" if roles else "approvals.manager", language, roles=roles)


def approval_reason(rule: Rule, tool: ToolSpec, approvers: str, language: Language) -> str:
    """The rule's own message if it has one. A condition that cannot be put simply is left out."""
    if rule.message:
        return localize(rule.message, language)
    if rule.when is None:
        return plain("cards.reason_always", language, roles=approvers)
    (condition,) = next(parsed("{{ " + bare(rule.when) + " }}").find_all(nodes.Output)).nodes
    try:
        return plain("cards.reason_when", language, roles=approvers, when=_words(condition, tool, language))
    except _TooIntricateError:
        return plain("cards.reason_sometimes", language, roles=approvers)


def _words(node: nodes.Node, tool: ToolSpec, language: Language, within: type | None = None) -> str:
    match node:
        case nodes.Const(value=value):
            return f"{value:,}" if isinstance(value, int | float) and not isinstance(value, bool) else str(value)
        case nodes.List(items=items) | nodes.Tuple(items=items):
            return ", ".join(_words(item, tool, language) for item in items)
        case nodes.Getattr(node=nodes.Name(name="plan"), attr="count"):
            return plain("guard.words_count", language)
        case nodes.Getattr(node=nodes.Name(name="args" | "preview" | "user" as fact), attr=name):
            return plain(f"guard.words_{fact}", language, name=tool.argument_label(name, language))
        case nodes.Compare(expr=left, ops=[nodes.Operand(op=op, expr=right)]) if op in _COMPARISONS:
            joiner = op
        case nodes.BinExpr(left=left, right=right) if type(node) in _JOINERS and within in (None, type(node)):
            joiner = _JOINERS[type(node)]
        case _:
            raise _TooIntricateError
    # Words have no brackets, so only like is joined with like.
    inner = None if isinstance(node, nodes.Compare) else type(node)
    a, b = (_words(side, tool, language, inner) for side in (left, right))
    return plain(f"guard.words_{joiner}", language, a=a, b=b)
