"""A small help desk whose tools a test can watch, for tests of the core."""

import secrets
from textwrap import dedent, indent
from typing import Annotated

from pydantic import Field

from reachbot import Domain, ToolContext, ToolError
from reachbot._calls.presenter import Presenter
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._store.protocol import Commit
from reachbot._types.messages import Chat
from reachbot._types.origin import Origin
from tests.harness import TOKEN

PLANTED = {}
TicketId = Annotated[str, Field(pattern=r"^T-\d+$")]


def plant(folder, domain):
    """Make a domain from the test's own code findable under `domain_paths: [domains]`."""
    key = secrets.token_hex(8)
    PLANTED[key] = domain
    (folder / "domains").mkdir(exist_ok=True)
    (folder / "domains" / f"{domain.name}.py").write_text(
        f"from tests.desk import PLANTED\ndomain = PLANTED[{key!r}]\n"
    )


class Desk:
    def __init__(self, folder):
        self.ran = []
        self.credited = 0
        self.domain = domain = Domain("tickets")
        plant(folder, domain)

        @domain.tool(
            action="query",
            examples=["show ticket T-1", "look up ticket T-2", "status of ticket T-3", "查看工单 T-1"],
            reply="Ticket {{ args.ticket_id }} of {{ result.tenant }} in {{ args.region }}: {{ result.title }}",
        )
        async def get(ctx: ToolContext, ticket_id: TicketId, region: str | None = None):
            """Show one support ticket, by its number."""
            self.ran.append(("get", ticket_id, region))
            if ticket_id == "T-404":
                raise ToolError("NOT_FOUND", "There is no such ticket.")
            return {"title": "Printer jam", "tenant": ctx.tenant}

        @domain.tool(
            action="delete",
            examples=["close ticket T-1", "please close T-2", "close the ticket T-3 for good", "关闭工单 T-1"],
            confirm_text="Close ticket {{ args.ticket_id }}.",
            reply="Ticket {{ args.ticket_id }} is closed.",
        )
        def close(ctx: ToolContext, ticket_id: TicketId, region: str | None = None):
            """Close one support ticket for good."""
            self.ran.append(("close", ticket_id, region))

        @domain.tool(
            action="update",
            examples=["credit 20 on ticket T-1", "give a credit of 5 for T-2", "add a 30 credit to ticket T-3"],
            reply="Credited.",
        )
        async def credit(ctx: ToolContext, ticket_id: TicketId, amount: float = 10, region: str | None = None):
            """Give the customer of a ticket a credit."""
            self.ran.append(("credit", ticket_id, amount))
            self.credited += amount

        @credit.preview
        async def before_credit(ctx: ToolContext, ticket_id: str):
            self.ran.append(("preview", ticket_id))
            if ticket_id == "T-404":
                raise ToolError("NOT_FOUND", "There is no such ticket.")
            return {"credited": self.credited}

    @property
    def writes(self):
        return [each for each in self.ran if each[0] in ("close", "credit")]


def tenant(name="acme", more="", token=TOKEN):
    text = f"""
        {name}:
          channels:
            api: {{type: api, token: {token}}}
          domains: {{tickets: {{}}}}
          roles:
            staff: {{allow: [tickets.get]}}
            support: {{inherits: [staff], allow: ["tickets.*"]}}
            admin: {{allow: ["*"], console: true}}
          users:
            alice: {{name: Alice Chen, roles: [support], attributes: {{region: East}}}}
            bob: {{roles: [staff]}}
            carol: {{roles: [support]}}
            erin: {{roles: [admin]}}
    """
    return indent(dedent(text) + indent(dedent(more), "  "), "  ") + "\n"


def config(*rules, more="", top=""):
    guard = "guard:\n" + "".join(f"  - {rule}\n" for rule in rules) if rules else ""
    return f"domain_paths: [domains]\n{top}\ntenants:" + tenant(more=guard + dedent(more))


async def call(bot, user, tool, /, *, group=False, request="", **arguments):
    """One call through the door, committed, with what the person would read as `.said`."""
    origin = Origin(channel="api", chat=Chat(id="default", group=group), account=user)
    commit = Commit()
    dispatcher = ToolDispatcher(bot.assistant, RequestContext(origin=origin, language="en", text=request), commit)
    outcome = await dispatcher.call(tool, arguments)
    await bot.assistant.store.commit(commit)
    return Called(
        outcome,
        "\n".join(
            reply.words for reply in (await Presenter(bot.assistant, dispatcher.request).present(outcome)).replies
        ),
    )


class Called:
    def __init__(self, outcome, said):
        self.status, self.code, self.result = outcome.ending.status, outcome.ending.code, outcome.ending.result
        self.arguments, self.call, self.outcome, self.said = outcome.arguments, outcome.call, outcome, said
