"""The description of the HTTP API, from the models that it is served with."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from reachbot._web.bodies import Answer, DecisionBody, ErrorBody, MessageBody, Replies, UploadedFile

_ERRORS = {
    400: "The body or a parameter is malformed.",
    401: "The token or the signature is wrong.",
    403: "The wrong person, or one that the token may not speak for.",
    404: "There is no such thing.",
    409: "It has already been decided, or was replaced because its facts changed.",
    410: "It has expired.",
    413: "The body is over 1 MiB, the text over 40,000 characters, or a file over 20 MiB.",
    429: "The person sent too many messages or files.",
    503: "The store did not answer. A POST may have been stored: resend it with its id, or X-Reach-Message-Id.",
}


@cache
def document() -> dict[str, Any]:
    models = (MessageBody, DecisionBody, Answer, Replies, UploadedFile, ErrorBody)
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    answers = {
        "200": {"description": "The outcome.", **_content(Answer)},
        "202": {"description": "No outcome within 25 seconds. Fetch it with the cursor.", **_content(Replies)},
    }
    replies = {"200": {"description": "Up to 100 replies, oldest first.", **_content(Replies)}}
    file = {"200": {"description": "The file.", "content": {"*/*": {}}}}
    user, after = _parameter("user", "query"), _parameter("after", "query", required=False)
    signed = [_parameter(f"webhook-{name}", "header") for name in ("id", "timestamp", "signature")]
    event = _operation(
        "Report a business event.", [_parameter("name"), *signed], {"202": {"description": "Stored."}}, 404, 413
    )
    uploaded = {"200": {"description": "It is kept for this person.", **_content(UploadedFile)}}
    upload = _operation("Upload a file for a message.", [user, _parameter("name", "query")], uploaded, 403, 413, 429)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Agent-Reach", "version": version("reachbot")},
        "security": [{"token": []}],
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "paths": {
            "/v1/{tenant}/messages": {
                "post": _operation("Send a message.", [], answers, 403, 404, 413, 429, body=MessageBody)
            },
            "/v1/{tenant}/confirmations/{id}": {
                "post": _operation(
                    "Decide on a confirmation or an approval. If a fact that it showed has changed, nothing runs: "
                    "the calls are pending with the code FACTS_CHANGED, and a reply has a new confirmation.",
                    [_parameter("id")],
                    answers,
                    *(403, 404, 409, 410, 413),
                    body=DecisionBody,
                )
            },
            "/v1/{tenant}/replies": {"get": _operation("Fetch a person's replies.", [user, after], replies, 403)},
            "/v1/{tenant}/files": {
                "post": {**upload, "requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
            },
            "/v1/{tenant}/files/{id}": {
                "get": _operation("Download a file.", [_parameter("id"), user], file, 403, 404)
            },
            "/events/{tenant}/{name}": {
                "post": {
                    **event,
                    "security": [],
                    "requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}},
                }
            },
        },
    }


def _operation(
    summary: str,
    parameters: list[dict[str, Any]],
    successes: Mapping[str, Any],
    *errors: int,
    body: type[BaseModel] | None = None,
) -> dict[str, Any]:
    failures = {
        str(status): {"description": _ERRORS[status], **_content(ErrorBody)} for status in (400, 401, *errors, 503)
    }
    operation = {
        "summary": summary,
        "parameters": [_parameter("tenant"), *parameters],
        "responses": {**successes, **failures},
    }
    return {**operation, "requestBody": {"required": True, **_content(body)}} if body else operation


def _parameter(name: str, place: str = "path", *, required: bool = True) -> dict[str, Any]:
    return {"name": name, "in": place, "required": required, "schema": {"type": "string"}}


def _content(model: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}}
