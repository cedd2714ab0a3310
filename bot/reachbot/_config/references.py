"""Names in one part of a tenant that must exist in another.

This reads the values as written, not the validated ones, so that its problems are reported along with the schema's.
"""

import graphlib
from collections.abc import Collection, Iterator
from typing import Any

from reachbot._config.directory import EVERYONE, SOURCES
from reachbot._config.problems import KeyPath, Problem
from reachbot._types.origin import TERMINAL
from reachbot._types.suggest import suggestion_or_list


def reference_problems(config: Any) -> Iterator[Problem]:
    for base, tenant in _entries(config, "tenants", ()):
        if isinstance(tenant.get("roles") or {}, dict):
            yield from _roles(tenant, base)
        if isinstance(tenant.get("channels") or {}, dict):
            yield from _channels(tenant, base)
        if isinstance(tenant.get("users") or {}, dict):
            yield from _people(tenant, base)
            yield from _automation(tenant, base)
            yield from _organisation(tenant, base)


def _roles(tenant: dict[str, Any], base: KeyPath) -> Iterator[Problem]:
    roles = _mapping(tenant, "roles")
    for section, key in (("roles", "inherits"), ("users", "roles"), ("channels", "default_roles")):
        for path, entry in _entries(tenant, section, base):
            yield from _unknown(entry, key, path, roles, "role")
    for path, rule in _items(tenant, "guard", base):
        yield from _unknown(rule, "for_roles", path, roles, "role")
        approvers, where = _mapping(rule, "approvers"), (*path, "approvers")
        yield from _unknown(approvers, "roles", where, roles, "role")
        yield from _unknown(approvers, "deputy_roles", where, roles, "role")
        yield from _unknown(_mapping(approvers, "escalate"), "roles", (*where, "escalate"), roles, "role")
    groups = _mapping(_mapping(tenant, "directory"), "groups")
    for group in groups:
        yield from _unknown(groups, group, (*base, "directory", "groups"), roles, "role")
    parents = {name: [str(parent) for _, parent in _items(role, "inherits", ())] for name, role in roles.items()}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield Problem((*base, "roles", cycle[0], "inherits"), f"roles inherit in a circle: {' → '.join(cycle)}")


def _channels(tenant: dict[str, Any], base: KeyPath) -> Iterator[Problem]:
    channels = _mapping(tenant, "channels")
    if TERMINAL in channels:
        yield Problem((*base, "channels", TERMINAL), "this name is kept for `reach chat`: choose another")
    for path, destination in _entries(tenant, "destinations", base):
        yield from _unknown(destination, "channel", path, channels, "channel")
    for kind in ("slack", "feishu"):
        of_kind = [name for name in channels if _mapping(channels, name).get("type") == kind]
        holders = [((*base, "directory"), _mapping(tenant, "directory"))]
        holders += [((*path, "approvers"), _mapping(rule, "approvers")) for path, rule in _items(tenant, "guard", base)]
        for path, holder in holders:
            yield from _unknown(_mapping(holder, kind), "channel", (*path, kind), of_kind, f"{kind} channel")
    owners: dict[tuple[str, str], str | int] = {}
    for path, user in _entries(tenant, "users", base):
        for channel, account in _mapping(user, "accounts").items():
            where = (*path, "accounts", channel)
            if channel not in channels:
                yield Problem(where, f"no channel has this name{suggestion_or_list(channel, channels, 'channels')}")
            elif account is not None and (owner := owners.setdefault((channel, str(account)), path[-1])) != path[-1]:
                yield Problem(where, f"{owner} has this account too: an account belongs to one person")


def _people(tenant: dict[str, Any], base: KeyPath) -> Iterator[Problem]:
    users = _mapping(tenant, "users")
    for name in _mapping(tenant, "destinations"):
        if name in users:
            yield Problem((*base, "destinations", name), "a user has this key too: rename one of them")
    if _has_source(tenant):
        return
    for path, channel in _entries(tenant, "channels", base):
        if channel.get("type") == "api":
            yield from _unknown(channel, "users", path, users, "user")
    memory = _mapping(tenant, "memory")
    unlisted = [name for _, name in _items(memory, "off_for", ()) if ":" in str(name)]
    yield from _unknown(memory, "off_for", (*base, "memory"), {*users, *map(str, unlisted)}, "user")


def _organisation(tenant: dict[str, Any], base: KeyPath) -> Iterator[Problem]:
    users, tied = _mapping(tenant, "users"), dict[str, str | int]()
    for path, user in _entries(tenant, "users", base):
        if user.get("deputy") == path[-1]:
            yield Problem((*path, "deputy"), "nobody is their own deputy")
        # An export may still name a manager who has left, and refusing it would keep that leaver in.
        if not _has_source(tenant) and EVERYONE not in [name for _, name in _items(user, "groups", ())]:
            yield from _unknown(user, "manager", path, users, "user")
            yield from _unknown(user, "deputy", path, users, "user")
        if (there := user.get("directory")) is None:
            continue
        if not _has_source(tenant):
            yield Problem((*path, "directory"), "the tenant's `directory` names no source of people")
        elif (other := tied.setdefault(str(there).lower(), path[-1])) != path[-1]:
            yield Problem((*path, "directory"), f"{other} is this person too: keep one entry")


def _has_source(tenant: dict[str, Any]) -> bool:
    """Then there are people whom the file does not list."""
    return any(_mapping(tenant, "directory").get(name) for name in SOURCES)


def _automation(tenant: dict[str, Any], base: KeyPath) -> Iterator[Problem]:
    users, places = _mapping(tenant, "users"), _mapping(tenant, "destinations")
    for path, entry in (*_entries(tenant, "schedules", base), *_entries(tenant, "events", base)):
        if not _has_source(tenant):
            yield from _unknown(entry, "run_as", path, users, "user")
        yield from _unknown(entry, "to", path, places, "destination")
        yield from _unknown(entry, "notify", path, {*users, *places}, "recipient")
        for where, name in (*_items(entry, "to", path), *_items(entry, "notify", path)):
            if str(name) in places and "chat" not in _mapping(places, str(name)):
                yield Problem(where, f"{name} has no chat to write to: give it a channel and a chat")


def _unknown(holder: Any, key: str, base: KeyPath, known: Collection[str], kind: str) -> Iterator[Problem]:
    for path, item in _items(holder, key, base):
        if isinstance(item, str | int | float) and (name := str(item)) not in known and "${" not in name:
            advice = "; write several as a list: [a, b]" if "," in name else suggestion_or_list(name, known, f"{kind}s")
            yield Problem(path, f"there is no {kind} {name}{advice}")


def _mapping(holder: Any, key: str) -> dict[str, Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}


def _entries(holder: Any, key: str, base: KeyPath) -> list[tuple[KeyPath, dict[str, Any]]]:
    return [((*base, key, name), entry) for name, entry in _mapping(holder, key).items() if isinstance(entry, dict)]


def _items(holder: Any, key: str, base: KeyPath) -> list[tuple[KeyPath, Any]]:
    value = holder.get(key) if isinstance(holder, dict) else None
    if isinstance(value, list):
        return [((*base, key, index), item) for index, item in enumerate(value)]
    return [] if value is None else [((*base, key), value)]
