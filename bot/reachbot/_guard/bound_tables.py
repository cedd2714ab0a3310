"""Keeps a `bind` on orders from being sidestepped through a data model of the same table."""

from collections.abc import Callable, Iterable, Sequence

from reachbot._config.problems import ConfigError, Problem
from reachbot._config.schema import Tenant
from reachbot._guard.rules import CompiledRule
from reachbot._tools.registry import Registry
from reachbot._tools.templates import bare, variables
from reachbot._types.data_sources import DataSource
from reachbot._types.people import Person


class BoundTables:
    """For each tool of a data model, the rules that bind reads of a table which it reads too."""

    def __init__(self, rules: Sequence[CompiledRule], registry: Registry) -> None:
        self._rules = rules
        self._mirrored: dict[str, list[CompiledRule]] = {}
        self._shared: dict[str, list[CompiledRule]] = {}

        def binding(domains: Iterable[str]) -> list[CompiledRule]:
            reads = {name for name, tool in registry.items() if tool.target in domains and not tool.writes}
            return [rule for rule in rules if rule.bind and not reads.isdisjoint(rule.tools)]

        for name, tool in registry.items():
            if isinstance(source := tool.resources, DataSource):
                self._mirrored[name] = binding([source.mirrors, tool.target]) if source.mirrors else []
                self._shared[name] = binding(source.shares_table_with)

    def mirrored(self, tool: str, person: Person) -> list[CompiledRule]:
        """The rules whose bindings restrict the tool's rows."""
        return [rule for rule in self._mirrored.get(tool, ()) if rule.covers(person)]

    def lacking_rows(self, tool: str, person: Person) -> CompiledRule | None:
        """A rule that binds the person on the table, if no `rows` restricts them here."""
        for bound in (rule for rule in self._shared.get(tool, ()) if rule.covers(person)):
            restricting = [rule for rule in self._rules if rule.rows and tool in rule.tools and rule.covers(person)]
            if not any(rule.when is None or bound.when is not None for rule in restricting):
                return bound
        return None

    def require_rows(self, tenant: Tenant, offered: Callable[..., frozenset[str]]) -> None:
        """Raises `ConfigError` for a role, or a user's roles together, that could see past a binding."""
        if not any(self._shared.values()):
            return
        holders = {frozenset(user.roles): f"the user {name}" for name, user in tenant.users.items()}
        holders = {frozenset([name]): f"the role {name}" for name in tenant.roles} | {
            roles: name for roles, name in holders.items() if len(roles) > 1
        }
        for roles, holder in holders.items():
            person = Person(id="", name="", roles=_with_inherited(tenant, roles))
            for tool in sorted(self._shared.keys() & offered(person, group=False)):
                if rule := self.lacking_rows(tool, person):
                    reason = (
                        f"{holder} is bound here, but may use {tool} on the same table: add a rule with rows for it"
                    )
                    raise ConfigError(Problem((*rule.path, "bind"), reason))


def reads_the_call(rule: CompiledRule) -> bool:
    """Whether its `when` is about arguments, which another tool does not have. It then counts as matching."""
    return "args" in variables(bare(rule.rule.when or ""))


def _with_inherited(tenant: Tenant, roles: frozenset[str]) -> frozenset[str]:
    while more := {each for role in roles for each in tenant.roles[role].inherits} - roles:
        roles |= more
    return roles
