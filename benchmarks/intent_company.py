"""The matcher, with no model, on model-labelled messages for the sample company.

python benchmarks/intent_company.py [FILE ...] [--embedding NAME] [--english-examples] [--misses]

A line is `message => outcome`. Earlier messages of the conversation come first, each ending in `>>`. An outcome is
calls joined by `+`, or `ask TOOL ARGUMENT`, or `nothing` for any reply that calls no tool, or `no step` for one that
asks for no argument either. `|` parts outcomes that are equally right.
"""

import argparse
import asyncio
import shlex
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from itertools import filterfalse
from pathlib import Path

from reachbot._cli.sample import write_sample
from reachbot._config.loader import load_config
from reachbot._guard.directory import Directory
from reachbot._intent import Matcher
from reachbot._model.embedding import Embedder
from reachbot._tools.discovery import DomainFinder
from reachbot._tools.instances import open_domain
from reachbot._types.period_words import parse_period
from reachbot._types.text import has_chinese
from reachbot._types.working import WorkingMemory

NOW = datetime(2026, 11, 18, 10, tzinfo=UTC)
RIGHT = ("right call", "asked for what is missing", "rightly no call", "right after one click")


async def sample_company(folder):
    """Its tools, its recipients and its admin."""
    tenant = load_config(write_sample(folder)).config.tenants["acme"]
    tools = []
    async with AsyncExitStack() as stack:
        for name, written in tenant.domains.items():
            domain = DomainFinder([]).find(name)
            context = {"folder": folder, "domains": tenant.domains, "roles": tenant.roles}
            settings = domain._settings_model.model_validate(written, context=context)
            tools += (await stack.enter_async_context(open_domain(domain, name, settings))).tools.values()
    directory = Directory(tenant, defaultdict(dict), ())
    return tools, directory.recipients, directory.people["erin"]


def comparable(tool, params):
    def plain(name, value):
        if name == "period":
            return parse_period(value, NOW.date()) or value
        return float(value) if name in ("amount", "page") and value != "all" else str(value).lower()

    return tool, frozenset((name, plain(name, value)) for name, value in params.items())


def judge(decision, outcome):
    if outcome == "no step" and decision.question and decision.question.argument:
        return "unfitting reply"
    if outcome in ("nothing", "no step"):
        return "wrong call" if decision.calls else "rightly no call"
    if outcome.startswith("ask "):
        if decision.question and [decision.tool, decision.question.argument] == outcome.split()[1:]:
            return "asked for what is missing"
    else:
        calls = [shlex.split(call) for call in outcome.split(" + ")]
        wanted = {comparable(tool, dict(pair.split("=") for pair in pairs)) for tool, *pairs in calls}
        if {comparable(*call) for call in decision.calls} == wanted:
            return "right call"
    return "wrong call" if decision.calls else "unfitting reply"


def converse(matcher, messages, allowed, person):
    """The decision on the last message, and the CPU time of that and of its shortlist."""
    working = WorkingMemory()
    for text in messages:
        language = "zh" if has_chinese(text) else "en"
        started = time.thread_time()
        decision = matcher.decide(text, working, allowed=allowed, person=person, now=NOW, language=language)
        matcher.shortlist(text, working, allowed=allowed)
        spent = time.thread_time() - started
        matcher.hear(working, text, person)
        working.question = decision.question
        for tool, params in decision.calls:
            matcher.observe(working, tool, params, None)
    return decision, spent


def measure(path, matcher, tools, person, show_misses):
    examples = {text.lower() for tool in tools for text in (*tool.examples, *tool.counter_examples)}
    tallies, times, allowed = defaultdict(Counter), [], {tool.name for tool in tools}
    for line in path.read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        conversation, outcomes = line.split(" => ")
        messages = conversation.split(" >> ")
        if len(messages) == 1 and conversation.lower() in examples:
            tallies["left out"]["the same as an example"] += 1
            continue
        decision, spent = converse(matcher, messages, allowed, person)
        times.append(spent)
        verdicts = [judge(decision, outcome) for outcome in outcomes.split(" | ")]
        verdict = next((right for right in RIGHT if right in verdicts), verdicts[0])
        if verdict == "unfitting reply" and decision.question and not decision.question.argument:
            clicks = [converse(matcher, [*messages, choice], allowed, person)[0] for choice in decision.choices]
            if any(judge(click, outcome) in RIGHT for click in clicks for outcome in outcomes.split(" | ")):
                verdict = "right after one click"
        wrong_write = verdict == "wrong call" and any(t.writes and t.name in dict(decision.calls) for t in tools)
        for group in ("all", "zh" if has_chinese(conversation) else "en"):
            tallies[group].update({"messages": 1, verdict: 1, "wrong write proposed": wrong_write})
            tallies[group].update({"call with words left out": bool(decision.calls and decision.text)})
            tallies[group].update({"direct": decision.direct, "direct and right": decision.direct and verdict in RIGHT})
        if show_misses and (verdict not in RIGHT[:3] or (decision.calls and decision.text)):
            shown = (decision.text.split("\n")[0], *decision.calls, *decision.choices)
            print(f"{verdict}{' (direct)' * decision.direct}: {line}\n    {decision.confidence:.2f} {shown}")
    print(f"{path.name}: mean {1000 * statistics.mean(times):.2f} ms of CPU a message")
    for group, tally in sorted(tallies.items()):
        share = (
            f"{100 * sum(tally[right] for right in RIGHT) / tally['messages']:.1f}% right" if tally["messages"] else ""
        )
        print(f"  {group}: {share} {dict(sorted(tally.items()))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "files", nargs="*", type=Path, default=sorted(Path(__file__).with_name("intent_messages").iterdir())
    )
    parser.add_argument("--embedding", help="a hub name or a folder")
    parser.add_argument("--misses", action="store_true", help="show each message that was not settled at once")
    parser.add_argument("--english-examples", action="store_true", help="give the tools no example in Chinese")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tools, recipients, person = asyncio.run(sample_company(Path(folder)))
        if options.english_examples:
            tools = [
                replace(
                    tool,
                    examples=tuple(filterfalse(has_chinese, tool.examples)),
                    counter_examples=tuple(filterfalse(has_chinese, tool.counter_examples)),
                )
                for tool in tools
            ]
        embedder = Embedder(options.embedding, folder=Path(folder)) if options.embedding else None
        started = time.process_time()
        matcher = Matcher(tools, recipients, threshold=0.7, embedder=embedder)
        print(f"{len(tools)} tools learnt in {time.process_time() - started:.3f} s of CPU")
        for path in options.files:
            measure(path, matcher, tools, person, options.misses)


if __name__ == "__main__":
    main()
