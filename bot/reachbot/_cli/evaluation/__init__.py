"""Conversation tests, for `reach eval` and for pytest."""

import asyncio
from pathlib import Path

from reachbot._cli import common
from reachbot._cli.common import DEFAULT_CONFIG, CommandError
from reachbot._cli.evaluation.judging import judge
from reachbot._cli.evaluation.report import Report
from reachbot._cli.evaluation.stage import staged
from reachbot._cli.evaluation.suite import read_suites
from reachbot._config.loader import load_config


async def evaluate(
    *files: str | Path,
    config: str | Path = DEFAULT_CONFIG,
    tenant: str | None = None,
    real_writes: bool = False,
    no_model: bool = False,
) -> Report:
    """Run the conversations in YAML files, each on an empty scratch store. A bad file raises, naming its line.

    `assert report.passed, report` shows what `reach eval` prints.

    Args:
        files: The conversations.
        config: The bot's `reach.yaml`. Its store and channels are not used.
        tenant: Needed if the config has several.
        real_writes: Really run the writes that have no stub. Reads with no stub always run.
        no_model: Let the matcher answer alone.
    """
    if not files:
        raise CommandError("Name at least one file of conversations.")
    verdicts = []
    async with common.opened_without_store(await asyncio.to_thread(load_config, Path(config))) as runtime:
        await runtime.settle_tools()
        running = runtime.tenants[common.tenant_in(runtime.tenants, tenant)]
        for suite in await asyncio.to_thread(read_suites, [Path(file) for file in files], running.assistant()):
            for index, conversation in enumerate(suite.content.conversations):
                stubs = suite.content.stubs | conversation.stubs
                async with staged(runtime, running, stubs, real_writes=real_writes, no_model=no_model) as stage:
                    for number, step in enumerate(conversation.steps):
                        seen = await stage.play(conversation, step)
                        place = suite.locate(("conversations", index, "steps", number))
                        verdicts.append(judge(place, conversation, step, seen))
                        if seen.broke:
                            break
    return Report(tuple(verdicts))
