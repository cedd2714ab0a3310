"""Puts what identity providers send into the shape that the standard gives it."""

from collections.abc import Iterator
from typing import Any

ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
_MANAGER = f"{ENTERPRISE}:manager"
_MANAGER_NAMES = ("manager", _MANAGER.lower())


def standard(body: dict[str, Any]) -> dict[str, Any]:
    """A resource, or a PATCH. Entra sends a manager as a bare id, and sometimes without the extension's name."""
    key = next((key for key in body if key.lower() == "operations"), None)
    if key is None or not isinstance(body[key], list):
        return _resource(body)
    return {**body, key: [operation for each in body[key] for operation in _operations(each)]}


def _operations(operation: Any) -> Iterator[Any]:
    fields = {key.lower(): value for key, value in operation.items()} if isinstance(operation, dict) else {}
    op, path, value = fields.get("op"), str(fields.get("path") or "").lower(), fields.get("value")
    if path in _MANAGER_NAMES:
        manager = None if str(op).lower() == "remove" else _manager(value)
        yield {"op": "replace", "path": _MANAGER, "value": manager} if manager else {"op": "remove", "path": _MANAGER}
    elif isinstance(value, dict) and not path:
        # Entra puts whole paths among the keys, which would be ignored as unknown attributes.
        paths = [key for key in value if "[" in key or key.lower() in _MANAGER_NAMES]
        if (rest := {key: item for key, item in value.items() if key not in paths}) or not paths:
            yield {"op": op, "value": _resource(rest)}
        for key in paths:
            yield from _operations({"op": op, "path": key, "value": value[key]})
    elif isinstance(value, dict) and path == ENTERPRISE.lower():
        yield {**fields, "value": _extension(value)}
    else:
        yield operation


def _resource(resource: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _extension(value) if key.lower() == ENTERPRISE.lower() and isinstance(value, dict) else value
        for key, value in resource.items()
    }


def _extension(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: _manager(value) if key.lower() == "manager" else value for key, value in fields.items()}


def _manager(value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict) and value.get("value") == "":
        return None
    return ({"value": value} if value else None) if isinstance(value, str) else value
