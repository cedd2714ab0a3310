"""`http`: one request to a web API."""

import re
from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO
from urllib.parse import urlencode

import aiohttp
from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._config.connectors import Http
from reachbot._connectors.answers import Picker, decoded, parse_json, read_answer
from reachbot._connectors.failures import known, may_have_run, quoted, refusal
from reachbot._connectors.placeholders import PLACEHOLDER, Values, as_text, each_argument, placeholders
from reachbot._connectors.section import Connection, ConnectorSection
from reachbot._connectors.service import Endpoint, form_pairs, status_failure
from reachbot._connectors.web import Request, Response
from reachbot._types.context import ToolContext
from reachbot._types.intent import Arguments
from reachbot._types.messages import File

_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?:; ?[\w-]+=[\w.-]+)*", re.ASCII)
_USUAL_REASONS = "error.message || message || msg || detail"


def connect(settings: Http, section: ConnectorSection) -> Connection:
    method = settings.method or ("POST" if section.spec.writes else "GET")
    if method in {"PUT", "PATCH", "DELETE"} and not section.spec.writes:
        raise section.error(f"{method} changes things, so the tool's action cannot be query", "method")
    endpoint, reader = Endpoint(settings, section), _HttpAnswerReader(settings, section)
    query, body = settings.query, settings.body
    names = endpoint.names | placeholders(section, query, "query") | placeholders(section, body, "body")
    rest: dict[str, JsonValue] = {}
    if body is None:
        rest = {name: template for name, template in each_argument(section).items() if name not in names}
        query, body = ({**rest, **query}, None) if method in {"GET", "DELETE"} else (query, rest)
    query = {key: template for key, template in query.items() if key not in endpoint.fixed}
    passed_on = {name for name in rest if body is rest or query.get(name) == rest[name]}
    sends = endpoint.names | placeholders(section, [query, body]) | passed_on
    attached = _attachment_fields(section, body, endpoint.names | placeholders(section, query))
    if attached and settings.encoding != "multipart" and "encoding" in settings.model_fields_set:
        raise section.error("a file is sent as multipart: leave this out", "encoding")
    encoding = "multipart" if attached else settings.encoding
    if encoding != "json" and not isinstance(body, dict):
        raise section.error(f"{encoding} needs a body with named fields", "encoding")
    if isinstance(body, str) and not PLACEHOLDER.fullmatch(body):
        raise section.error("write the body as YAML keys and values, not as text; it is sent as JSON", "body")
    files = {name for name, part in body.items() if _is_file(part)} if isinstance(body, dict) else set()

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        values = Values(section, context, arguments)
        request = Request(method, endpoint.url(values, values.form(query)), endpoint.headers(values, context))
        if body is not None:
            filled = values.form(body) if encoding != "json" and isinstance(body, dict) else values.fill(body)
            given = {field: values.get(name) for field, name in attached.items()}
            attachments = {field: await context.file(as_text(value)) for field, value in given.items() if value}
            content, content_type = await _encoded(filled, encoding, files, attachments)
            request = replace(request, body=content, content_type=content_type)
        response = await endpoint.web.send(request)
        return await read_answer(len(response.body), lambda: reader.result(response))

    return Connection(run=run, sends=sends, probe=endpoint.web.probe)


def _attachment_fields(section: ConnectorSection, body: JsonValue, in_the_address: set[str]) -> dict[str, str]:
    """The fields of the body that carry an attachment, each with its argument."""
    fields = body if isinstance(body, dict) else {}
    attached = {
        field: name for field, part in fields.items() for name in section.file_arguments if part == f"{{{name}}}"
    }
    elsewhere = in_the_address | placeholders(
        section, [part for field, part in fields.items() if field not in attached]
    )
    for name in sorted(section.file_arguments):
        if name in elsewhere or name not in attached.values():
            raise section.error(
                f'{name} is a file, so it must be a whole field of the body, as in {name}: "{{{name}}}"'
            )
    return attached


def _is_file(part: JsonValue) -> bool:
    return isinstance(part, dict) and {"filename", "content"} <= part.keys()


async def _encoded(
    body: JsonValue, encoding: str, files: set[str], attachments: Mapping[str, File]
) -> tuple[bytes, str]:
    if encoding == "json" or not isinstance(body, dict):
        return to_json(body), "application/json"
    if encoding == "form":
        return urlencode(list(form_pairs(body))).encode(), "application/x-www-form-urlencoded"
    form = aiohttp.FormData(default_to_multipart=True, quote_fields=False)
    try:
        for name, part in body.items():
            if name in attachments:
                _attach(form, name, attachments[name])
            elif name not in files or not isinstance(part, dict):
                form.add_fields(*form_pairs({name: part}))
            elif "content" in part:
                filename, kind = as_text(part.get("filename", name)), as_text(part.get("type", "text/plain"))
                form.add_field(name, as_text(part["content"]).encode(), filename=filename, content_type=kind)
        payload = form()
        return await payload.as_bytes(), payload.content_type
    except ValueError:  # A line break in a file's name or type.
        raise refusal("unsafe_argument", name=", ".join(sorted(files or body))) from None


def _attach(form: aiohttp.FormData, field: str, file: File) -> None:
    """A person chose the name and a platform the type. Neither may end its header, or name a folder."""
    name = "".join(each if each.isprintable() and each not in '"/\\' else "_" for each in file.name[-200:])
    kind = file.media_type if _MEDIA_TYPE.fullmatch(file.media_type) else "application/octet-stream"
    form.add_field(field, BytesIO(file.content), filename=name.lstrip(". ") or "file", content_type=kind)


class _HttpAnswerReader:
    def __init__(self, settings: Http, section: ConnectorSection) -> None:
        self._settings = settings
        self._result = Picker(section, "result_path", settings.result_path)
        self._code = Picker(section, "code_path", settings.code_path)
        self._reason = Picker(section, "message_path", settings.message_path or _USUAL_REASONS)

    def result(self, response: Response) -> JsonValue:
        settings = self._settings
        answer = _content(response) if response.ok else response.json_or_none()
        code = self._code.find(answer) if settings.code_path else None
        error = None if code is None else settings.errors.get(as_text(code))
        if not response.ok:
            reason = self._reason.find(answer)
            raise known(error, response.failure()) if error else status_failure(response, settings.errors, reason)
        if settings.code_path and code is None:
            raise may_have_run("unexpected_response")
        if settings.code_path and as_text(code) not in settings.ok_codes:
            usual = refusal("refused", detail=quoted(as_text(self._reason.find(answer) or code)))
            raise known(error, usual) if error else usual
        return self._result.result(answer)


def _content(response: Response) -> JsonValue:
    if not (text := decoded(response.body, response.charset).strip()):
        return {}
    return {"text": text} if response.content_type == "text/plain" and text[0] not in "{[" else parse_json(text)
