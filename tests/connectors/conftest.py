import textwrap
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from reachbot._config.loader import load_config
from reachbot._config.problems import ConfigError
from reachbot._connectors import declared_tools
from reachbot._tools.arguments import settle
from reachbot._tools.registry import schema_validator
from reachbot._tools.templates import markdown_template
from reachbot._types.context import BackendError, ToolError
from reachbot._types.people import Person
from reachbot._types.text import localize
from tests.fakes.business import Business


class Tools:
    """A tenant's declared tools, called once each with no executor, so that a test sees a connector's own verdict."""

    def __init__(self, declared):
        self.declared = declared
        self.proposed = []
        self.files = {}
        self.context = SimpleNamespace(
            tenant="acme",
            user=Person(id="alice", name="陈 Alice", attributes={"region": "East"}),
            language="en",
            invocation_id="call-1",
            trace_id="8448eb211c80319c",
            hops=0,
            file=self._file,
            propose=lambda tool, **arguments: self.proposed.append((tool, arguments)),
        )

    async def _file(self, argument):
        return self.files[argument]

    def __getitem__(self, name):
        return {tool.name: tool for tool in self.declared.tools}[name]

    @property
    def names(self):
        return {tool.name for tool in self.declared.tools}

    async def call(self, name, /, **given):
        return await self[name].run(self.context, self._settled(name, given))

    async def reply(self, name, /, **given):
        template = markdown_template(localize(self[name].reply, "en"))
        return template.render(args=self._settled(name, given), result=await self.call(name, **given))

    async def failure(self, name, /, **given):
        """The code, and what is known of a write: `refused`, `not run` or `unknown`. `message` keeps the wording."""
        with pytest.raises(ToolError) as caught:
            await self.call(name, **given)
        error, self.message = caught.value, str(caught.value)
        if not isinstance(error, BackendError):
            return error.code, "refused"
        return error.code, "unknown" if error.may_have_run else "not run"

    async def live_problems(self):
        return {problem.path[2:]: problem.message for problem in await self.declared.check_live()}

    def _settled(self, name, given):
        validator = schema_validator(self[name].parameters)
        return settle(self[name], given, validator, today=datetime.now(UTC).date(), find_recipient=None)


@pytest.fixture
async def business():
    async with Business().serving() as server:
        yield server


@pytest.fixture
async def declare(tmp_path):
    """Open the tools of a tenant's YAML, through the real loader."""
    async with AsyncExitStack() as stack:

        async def declare(text, replaceable=None, folder=tmp_path):
            path = folder / "reach.yaml"
            path.write_text("tenants:\n  acme:\n" + textwrap.indent(textwrap.dedent(text), "    "), "utf-8")
            tenant = load_config(path).config.tenants["acme"]
            opened = declared_tools("acme", tenant, folder=folder, replaceable=replaceable or {})
            return Tools(await stack.enter_async_context(opened))

        yield declare


@pytest.fixture
def tool(declare):
    """One tool named `t`, whose arguments `a` and `b` may be anything."""

    def tool(keys, action="query", beside=""):
        parameters = "" if "parameters:" in keys else "parameters: {properties: {a: {}, b: {}}},"
        return declare(f"{beside}\ntools: [{{name: t, description: A test., action: {action}, {parameters} {keys}}}]")

    return tool


@pytest.fixture
def mistake():
    async def mistake(opening):
        with pytest.raises(ConfigError) as caught:
            await opening
        return "\n".join(f"{'.'.join(map(str, each.path[2:]))}: {each.message}" for each in caught.value.problems)

    return mistake
