"""What `reach check` says of a channel of type `mcp`."""

from collections.abc import Iterator

from reachbot._config.problems import Problem
from reachbot._tools.templates import bare, variables
from reachbot._turn.assistant import Assistant
from reachbot._turn.personal.access_tokens import mcp_channel
from reachbot._turn.personal.login_tokens import web_channel


def mcp_warnings(assistant: Assistant) -> Iterator[Problem]:
    if not (served := mcp_channel(assistant)):
        return
    base = ("tenants", assistant.name, "channels")
    for name, link in assistant.links.items():
        if link.relays and name != served[0]:
            yield Problem((*base, name), f"this does nothing: a tenant has one MCP route, and {served[0]} serves it")
    if not web_channel(assistant)[0]:
        yield Problem((*base, served[0]), "add a web channel, or people with no chat account cannot confirm a write")
    for compiled in assistant.guard.rules:
        rule = compiled.rule
        reads = sorted(name for name in compiled.tools if not assistant.registry[name].writes)
        stops_reads = reads and (rule.confirm or rule.approvers)
        if rule.when and "request" in variables(bare(rule.when)) and (rule.deny or stops_reads):
            effect = "it denies every call of these tools" if rule.deny else f"even {reads[0]} waits for a card"
            yield Problem(compiled.path, f"over MCP a rule that reads request always matches, so {effect}")
