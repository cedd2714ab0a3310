"""Swagger 2.0's servers, parameters and bodies, as OpenAPI 3 writes them. Its schemas need no change."""

from collections.abc import Iterable
from typing import Any

from reachbot._connectors.openapi_schemas import OpenApiNode

_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


def swagger_server(root: OpenApiNode, operation: OpenApiNode) -> str:
    schemes = operation.get("schemes") or root.get("schemes") or ["https"]
    scheme = "https" if "https" in schemes else schemes[0]
    return f"{scheme}://{root.get('host')}{root.get('basePath', '')}" if root.get("host") else ""


def swagger_parameter(parameter: OpenApiNode) -> OpenApiNode:
    listing = parameter.get("collectionFormat", "csv")
    how = {"style": _STYLES.get(listing, "form"), "explode": listing == "multi"}
    return OpenApiNode({**parameter.value, **how, "schema": _schema(parameter)}, parameter.file)


def swagger_body(root: OpenApiNode, operation: OpenApiNode, parameters: Iterable[OpenApiNode]) -> OpenApiNode | None:
    consumes = operation.get("consumes") or root.get("consumes") or ["application/json"]
    fields = []
    for parameter in parameters:
        if parameter.get("in") == "body":
            return OpenApiNode(
                {"content": {kind: {"schema": parameter.get("schema", {})} for kind in consumes}}, parameter.file
            )
        if parameter.get("in") == "formData":
            fields.append(parameter)
    if not fields:
        return None
    has_files = any(field.get("type") == "file" for field in fields)
    kind = _MULTIPART if has_files or (_MULTIPART in consumes and _FORM not in consumes) else _FORM
    schema = {
        "properties": {field.get("name"): _form_field(field) for field in fields},
        "required": [field.get("name") for field in fields if field.get("required")],
    }
    return OpenApiNode({"content": {kind: {"schema": schema}}}, operation.file)


def joined_list(description: str, style: object) -> dict[str, Any]:
    """The schema of a list that is sent as one text."""
    between = {"spaceDelimited": "spaces", "pipeDelimited": "|", "tabDelimited": "tabs"}.get(str(style), "commas")
    return {"type": "string", "description": f"{description} Separated by {between}.".strip()}


def _form_field(field: OpenApiNode) -> dict[str, Any]:
    if field.get("type") == "array" and field.get("collectionFormat") != "multi":
        return joined_list(field.get("description", ""), _STYLES.get(field.get("collectionFormat")))
    return _schema(field)


def _schema(parameter: OpenApiNode) -> dict[str, Any]:
    """Its keywords stand on the parameter itself."""
    schema = {key: value for key, value in parameter.value.items() if key != "required"}
    return {**schema, "type": "string", "format": "binary"} if schema.get("type") == "file" else schema
