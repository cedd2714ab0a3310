"""What is wrong in a running tenant that no request shows."""

from collections.abc import Iterator

from reachbot._calls.workspace import Workspace
from reachbot._config.loader import LoadedConfig
from reachbot._config.problems import KeyPath
from reachbot._console.visibility import libraries
from reachbot._guard.rule_warnings import unknown_hidden_fields
from reachbot._guard.rules import matching
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.suggest import suggestion
from reachbot._types.text import Language


def idle_patterns(loaded: LoadedConfig, workspace: Workspace, language: Language = "en") -> Iterator[str]:
    """A line for each name in a role or a rule that fits no tool or field, and so allows or guards nothing."""
    base, settings, registry = ("tenants", workspace.name), workspace.settings, workspace.registry
    written: list[tuple[KeyPath, str, str]] = [
        ((*base, "roles", name, "allow", index), pattern, "role")
        for name, role in settings.roles.items()
        for index, pattern in enumerate(role.allow)
    ]
    written += [(rule.path, pattern, "rule") for rule in workspace.guard.rules for pattern in rule.rule.tools]
    for path, pattern, kind in written:
        # An MCP server that is down has not said which tools it has.
        if not (
            pattern in registry
            or matching([pattern], registry)
            or matching([pattern.partition(".")[0]], settings.mcp_servers)
        ):
            hint = suggestion(pattern, list(registry)) if language == "en" else ""
            yield f"{loaded.locate(path)}: {plain(f'access.idle_{kind}', language, pattern=pattern)}{hint}"
    for rule in workspace.guard.rules:
        for name, hint in unknown_hidden_fields(rule, [registry[each] for each in rule.tools]):
            said = plain("access.idle_hide", language, name=name)
            yield f"{loaded.locate(rule.path)}: {said}{hint if language == 'en' else ''}"


def unreadable_documents(workspace: Workspace, viewer: Person) -> list[tuple[str | None, str]]:
    """Each file and why. A file's name takes its source's roles, so without them it is None."""
    return [
        (f"{source.folder.name}/{path}" if not source.roles or source.roles & viewer.roles else None, reason)
        for library in libraries(workspace)
        for source, path, reason in library.unreadable()
    ]
