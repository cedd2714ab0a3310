"""`reach call`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from reachbot._calls.outcomes import CallOutcome
from reachbot._calls.presenter import Presenter
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext
from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, FAILED, AsJson, CommandError, ConfigFile, TenantName, UserName
from reachbot._cli.terminal import Terminal, show_markdown
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot._turn.result import CallReport
from reachbot._types.origin import TERMINAL
from reachbot._types.text import localize

app = typer.Typer()


@app.command()
def call(
    tool: str,
    user: UserName,
    pairs: Annotated[
        list[str] | None, typer.Argument(metavar="[key=value]...", help="JSON for a list or object.")
    ] = None,
    confirm: Annotated[bool, typer.Option("--confirm", "--yes", "-y", help="Click Confirm on a write's card.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Run one tool with no model, through the guard and the audit log."""
    common.run(_call(tool, user, pairs or [], config, tenant, confirm=confirm, as_json=as_json))


async def _call(
    tool: str, user: str, pairs: list[str], config: Path, tenant: str | None, *, confirm: bool, as_json: bool
) -> int:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise CommandError(f"Write each argument as key=value, not {malformed[0]}.")
    async with common.opened(config) as runtime:
        await runtime.settle_tools()
        assistant = common.assistant_of(runtime, tenant)
        person = common.person_of(assistant, user)
        runtime.start(serving=False)
        client, commit = InboxClient(assistant, TERMINAL, user, "call"), Commit()
        terminal = Terminal(lambda: assistant, user, runtime.loaded.folder / "downloads")
        await terminal.sit_down(quietly=True)
        request = RequestContext(origin=client.origin, language=person.language, text=" ".join([tool, *pairs]))
        dispatcher = ToolDispatcher(assistant, request, commit)
        outcome = await dispatcher.call(tool, {key: value for key, _, value in (pair.partition("=") for pair in pairs)})
        replies = (await Presenter(assistant, request).present(outcome)).replies
        asks = outcome.call is not None and outcome.call.state == "pending"
        posted = [Reply(files=reply.files) for reply in replies] if asks else replies
        Notifier(assistant, commit, request.trace_id).send(client.origin, person.language, posted)
        await assistant.store.commit(commit)

        if outcome.call and asks:
            if not as_json:
                # A repeat's text points to an earlier card and a code to type, and here there is neither.
                shown = (Reply(card=reply.card) if reply.repeat else reply for reply in replies)
                show_markdown("\n\n".join(reply.words for reply in shown).strip())
            if confirm or (sys.stdin.isatty() and not as_json and typer.confirm("Confirm?")):
                await client.click(cards.YES + outcome.call.id)
            elif not as_json:
                typer.echo("Nothing was run. Add --confirm to go ahead.")
        if outcome.call and (stored := await client.settled(outcome.call.id, background_too=True)):
            outcome.ending, outcome.seconds = stored.ending or outcome.ending, (stored.latency_ms or 0) / 1000
        if as_json:
            _print(outcome, request)
        else:
            await terminal.show_new()
        return 0 if (outcome.stand_in or outcome).ending.status == "ok" else FAILED


def _print(outcome: CallOutcome, request: RequestContext) -> None:
    ending = (outcome.stand_in or outcome).ending
    report = CallReport.of(outcome.stand_in or outcome).model_dump()
    message = localize(ending.message, request.language) or None
    common.print_json({**report, "result": ending.result, "message": message, "trace_id": request.trace_id})
