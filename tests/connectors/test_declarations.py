import subprocess
import sys
from dataclasses import replace

import pytest

from reachbot._config.loader import InvalidConfigError
from reachbot._tools.spec import ToolSpec

URL = "http://127.0.0.1:9"  # No test here makes a call.
HTTP = f"http: {{url: '{URL}'}}"
REFUND = ToolSpec(
    name="orders.refund",
    description="Refund an order.",
    action="update",
    parameters={"type": "object", "properties": {"order_id": {"type": "string"}, "region": {"type": "string"}}},
    run=print,
    definition="python",
    examples=("refund it",),
    preview=print,
    reply="{{ result.left }} is left.",
    returns={"required": ["left"]},
    sensitive=("card",),
    idempotent=True,
    settings=object(),
    resources=object(),
)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        (f"http: {{url: '{URL}/{{aa}}'}}", "http.url: {aa} is not one of the tool's parameters; did you mean a?"),
        (
            f"http: {{url: '{URL}', query: {{x: '{{{{ args.a }}}}'}}}}",
            "http.query.x: this is no Jinja template: write {a}",
        ),
        (f"http: {{url: '{URL}', credential: crm}}", "http.credential: there is no such credential"),
        (f"http: {{url: '{URL}', method: delete}}", "http.method: DELETE changes things"),
        (f"http: {{url: '{URL}', result_path: 'a..b'}}", "http.result_path: write a JMESPath expression"),
        (f"http: {{url: '{URL}', result_path: 'lenght(a)'}}", "http.result_path: write a JMESPath expression"),
        (f"http: {{url: '{URL}', query: {{x: {{a}}}}}}", 'http.query.x: put it in quotes, "{a}"'),
        (f"http: {{url: '{URL}', method: post, body: 'a={{a}}'}}", "http.body: write the body as YAML"),
        (f"http: {{url: '{URL}', tls: {{ca: missing.pem}}}}", "http.tls: these must be PEM files"),
        (
            f"{HTTP}, parameters: {{properties: {{a: {{type: text}}}}}}",
            "parameters.properties.a.type: this is no valid",
        ),
        (f"{HTTP}, parameters: {{properties: {{a: {{pattern: '('}}}}}}", "parameters.properties.a.pattern: this is no"),
        (f"{HTTP}, parameters: {{a: {{type: string}}}}", "parameters: write {type: object"),
        (f"{HTTP}, parameters: {{properties: {{}}, required: [a]}}", "parameters.required: a is required, but"),
        (f"{HTTP}, returns: {{$ref: '{URL}/schema'}}", "returns: the $ref"),
        (f"{HTTP}, reply: '{{{{ result'", "reply: this template cannot be read"),
        (f"graphql: {{url: '{URL}', query: 'mutation {{ x }}'}}", "graphql.query: a mutation changes things"),
        (f"graphql: {{url: '{URL}', query: 'query ($c: ID!) {{ x }}'}}", "graphql.query: $c gets no value"),
        ("sql: {database: 'sqlite:///x.db', statement: 'SELECT :c'}", "sql.statement: :c is not one of"),
        ("sql: {database: 'sqlite:///x.db', statement: 'SELECT {a}'}", "sql.statement: write :a"),
        ("sql: {database: 'sqlite:///x.db', statement: 'COMMIT; DELETE FROM x'}", "sql.statement: write exactly one"),
        ("sql: {database: x.db, statement: SELECT 1}", "sql.database: write a URL such as"),
        ("script: {command: [./reach.yaml]}", "script.command: ./reach.yaml is no executable file; run chmod +x"),
        (
            "parameters: {properties: {a: {required: true}}}, script: {command: [sh]}",
            "parameters.properties.a.required: list the required names",
        ),
        ("script: {command: [./missing.sh]}", "script.command: ./missing.sh is no executable file"),
        ("script: {command: ['{a}']}", "script.command.0: an argument may not choose the program"),
        ("script: {command: [sh, -c, 'echo {a}']}", "script.command.2: an argument here would be run as code"),
        ("redis_stream: {url: 'redis://127.0.0.1:9', stream: s}", "redis_stream: publishing changes things"),
        ("files: {folder: ., operation: read}", "files.operation: the tool's parameters must have path"),
    ],
)
async def test_a_mistake_is_named_with_its_key(tool, mistake, keys, problem):
    assert (await mistake(tool(keys))).startswith(f"tools.0.{problem}")


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("http: {url: 'https://{a}.example.com/'}", "may not choose the host"),
        ("http: {url: 'https://example.com{a}'}", "may not choose the host"),
        ("http: {url: 'https://example.com:{a}/'}", "may not choose the host"),
        ("http: {url: 'https://bot:password@example.com'}", "into a credential"),
        ("http: {url: 'example.com/parcels'}", "write a URL"),
        ("http: {url: 'https://example .com/'}", "write a URL"),
        ("http: {url: 'https://example.com\\parcels'}", "write a URL"),
        (f"{HTTP}, files: {{folder: ., operation: read}}", "one connector"),
        ("script: {command: python3 run.py}", "no shell"),
    ],
)
async def test_the_loader_refuses_what_could_never_be_safe(tool, keys, problem):
    with pytest.raises(InvalidConfigError, match=problem):
        await tool(keys)


async def test_every_broken_tool_is_reported_at_once(declare, mistake):
    good = f"{{name: b, description: x, action: query, {HTTP}}}"
    problems = await mistake(declare(f"tools: [{{name: a, {HTTP}}}, {good}, {good}, {{name: c}}]"))
    assert [line.partition(":")[0] for line in problems.splitlines()] == ["tools.0", "tools.2.name", "tools.3"]


async def test_a_missing_extra_says_how_to_install_it(declare, tool, mistake, monkeypatch):
    for module in ("mcp", "grpc_reflection", "psycopg"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "'.[mcp]'" in await mistake(declare("mcp_servers: {a: {command: [a]}}"))
    assert "'.[grpc]'" in await mistake(tool("grpc: {target: '127.0.0.1:9', method: a.B/C}"))
    assert "'.[postgres]'" in await mistake(tool("sql: {database: 'postgresql://127.0.0.1:9/x', statement: SELECT 1}"))


async def test_a_replacement_keeps_what_it_does_not_restate_but_no_promise_about_the_old_system(declare):
    text = f"tools: [{{name: orders.refund, timeout: 3s, sensitive: [iban], {HTTP}}}]"
    new = (await declare(text, {REFUND.name: REFUND}))["orders.refund"]

    for kept in ("description", "action", "parameters", "examples", "preview", "settings", "resources"):
        assert getattr(new, kept) == getattr(REFUND, kept)
    assert (new.timeout, new.sensitive) == (3, ("card", "iban"))
    assert (new.reply, new.returns, new.idempotent) == (None, None, False)
    assert new.run is not REFUND.run


@pytest.mark.parametrize(
    ("reply", "more"),
    [
        (REFUND.reply, "returns: {properties: {left: {type: number}}}"),
        ("Refunded {{ args.order_id }}.", ""),
        ("{{ result.left if result is mapping and 'left' in result else 'Done' }}", ""),
    ],
)
async def test_an_inherited_reply_stays_where_it_fits(declare, reply, more):
    tools = await declare(
        f"tools: [{{name: orders.refund, {HTTP}, {more}}}]", {REFUND.name: replace(REFUND, reply=reply)}
    )
    assert tools["orders.refund"].reply == reply


async def test_an_entry_with_no_connector_only_changes_options(declare, mistake):
    new = (await declare("tools: [{name: orders.refund, retries: 0}]", {REFUND.name: REFUND}))["orders.refund"]
    assert (new.run, new.reply, new.idempotent, new.retries) == (REFUND.run, REFUND.reply, True, 0)
    disguised = declare("tools: [{name: orders.refund, action: query}]", {REFUND.name: REFUND})
    assert "the action stays update" in await mistake(disguised)


async def test_a_definition_follows_what_the_call_does_and_nothing_else(declare, tmp_path):
    text = f"""
    credentials: {{c: {{type: basic, username: bot, password: first-password}}}}
    tools:
      - {{name: a, description: Old words., action: create, http: {{url: '{URL}/v1', credential: c, body: {{key: 1}}}}}}
      - {{name: b, description: x, action: query, files: {{folder: docs, operation: read}}}}
      - name: c
        description: x
        action: update
        sql: {{database: 'postgresql://u:first-password@h/live', statement: x}}
    """

    async def definitions(text, folder=tmp_path):
        return [tool.definition for tool in (await declare(text, folder=folder)).declared.tools]

    before = await definitions(text)
    (tmp_path / "replica").mkdir()
    assert await definitions(text.replace("first-", "next-").replace("Old", "New"), tmp_path / "replica") == before
    assert "first-password" not in "".join(before)
    for old, new in [("/v1", "/v2"), ("key: 1", "key: 2"), ("bot", "admin"), ("docs", "other"), ("live", "test")]:
        assert await definitions(text.replace(old, new)) != before, old


def test_no_connectors_library_is_imported_until_it_is_used():
    heavy = "{'grpc', 'mcp', 'psycopg', 'redis', 'sqlalchemy'}"
    code = f"import sys, reachbot._connectors; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
