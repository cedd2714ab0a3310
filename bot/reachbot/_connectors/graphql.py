"""`graphql`: one query or mutation. Errors inside a 200 are errors."""

import re

from pydantic import JsonValue

from reachbot._config.connectors import Graphql
from reachbot._connectors.answers import Picker, read_answer
from reachbot._connectors.failures import known, may_have_run, quoted, refusal
from reachbot._connectors.placeholders import Values, each_argument, placeholders
from reachbot._connectors.section import Connection, ConnectorSection
from reachbot._connectors.service import Endpoint, status_failure
from reachbot._connectors.web import Request
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments

_STRINGS_AND_COMMENTS = re.compile(r'""".*?"""|"(?:\\.|[^"\\])*"|#[^\n]*', re.DOTALL)
_MUTATION = re.compile(r"(?:^|\})[\s,]*mutation\b")
_REQUIRED_VARIABLE = re.compile(r"\$(\w+)\s*:[\s\w\[\]!]*!(?!\s*[=\]])")


def connect(settings: Graphql, section: ConnectorSection) -> Connection:
    variables = _variables(settings, section)
    sends = placeholders(section, variables, "variables")
    endpoint = Endpoint(settings, section)
    result = Picker(section, "result_path", settings.result_path)
    first_code = Picker(section, "errors", "errors[0].extensions.code")
    first_message = Picker(section, "errors", "errors[0].message")

    def failure(answer: dict[str, JsonValue], *, server_fault: bool) -> ToolError:
        code, detail = first_code.find(answer), quoted(first_message.find(answer))
        # `data` is there, if only as null, once execution has begun: a mutation may then have done part of its work.
        doubtful = server_fault or code == "INTERNAL_SERVER_ERROR"
        if error := settings.errors.get(str(code)):
            return known(error, may_have_run("backend_error", detail="") if doubtful else refusal("refused", detail=""))
        if doubtful or (section.spec.writes and "data" in answer):
            return may_have_run("backend_error", detail=detail)
        return refusal("refused", detail=detail)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        values = Values(section, context, arguments)
        body: JsonValue = {"query": settings.query, "variables": values.fields(variables)}
        request = Request.post(endpoint.url(values, {}), endpoint.headers(values, context), body)
        response = await endpoint.web.send(request)
        answer = await read_answer(len(response.body), response.json if response.ok else response.json_or_none)
        if isinstance(answer, dict) and answer.get("errors") and response.status not in {401, 429}:
            raise failure(answer, server_fault=response.status >= 500)
        if not response.ok:
            raise status_failure(response, settings.errors)
        if not isinstance(answer, dict) or not isinstance(answer.get("data"), dict):
            raise may_have_run("unexpected_response")
        return result.result(answer["data"])

    return Connection(run=run, sends=sends | endpoint.names, probe=endpoint.web.probe)


def _variables(settings: Graphql, section: ConnectorSection) -> dict[str, JsonValue]:
    """Their templates, checked against the document."""
    document = _STRINGS_AND_COMMENTS.sub("", settings.query)
    if _MUTATION.search(document) and not section.spec.writes:
        raise section.error("a mutation changes things, so the tool's action cannot be query", "query")
    declared = set(re.findall(r"\$(\w+)", document))
    if (variables := settings.variables) is None:
        variables = {name: template for name, template in each_argument(section).items() if name in declared}
    if unused := sorted(variables.keys() - declared):
        raise section.error(f"the document has no ${unused[0]}", "variables", unused[0])
    for name in _REQUIRED_VARIABLE.findall(document):
        if name not in variables:
            raise section.error(f"${name} gets no value: add a parameter of that name, or set it in variables", "query")
    return variables
