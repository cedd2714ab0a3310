"""The matcher on public data: CLINC150 and BANKING77 at 10 examples an intent, and BFCL from descriptions alone.

python benchmarks/intent_public.py DATA [--embedding NAME] [--validation | --scale]

DATA holds clinc150/{train_10,val,test}.csv and domains.json, banking77/{train_10,test}.csv, and
bfcl/multiple{,_answers}.jsonl.
"""

import argparse
import csv
import json
import random
import resource
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

from reachbot._intent import Matcher
from reachbot._model.embedding import Embedder
from reachbot._tools.spec import ToolSpec
from reachbot._types.people import Person
from reachbot._types.working import WorkingMemory

THRESHOLD = 0.7


def read_tool(name, description="", parameters=None, examples=()):
    return ToolSpec(
        name=name,
        description=description,
        action="query",
        parameters=parameters or {},
        examples=tuple(examples),
        run=None,
        definition=name,
    )


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["intent"]) for row in csv.DictReader(file)]


def percent(outcomes):
    return f"{100 * sum(outcomes) / len(outcomes):.1f}" if outcomes else "-"


def accepted_at(precision, scored):
    """The most that any threshold accepts at this precision. `scored` pairs a confidence with being right."""
    right = accumulate(is_right for _, is_right in sorted(scored, reverse=True))
    most = max((count for count, total in enumerate(right, 1) if total >= precision * count), default=0)
    return f"{100 * most / len(scored):.1f}"


def judged(training, messages, embedder):
    """Each intent is a tool with its name, its examples and no description. One row for each message."""
    examples = defaultdict(list)
    for text, intent in training:
        examples[intent].append(text)
    tools = [read_tool(intent, examples=texts) for intent, texts in examples.items()]
    matcher = Matcher(tools, [], threshold=THRESHOLD, embedder=embedder)
    eager = matcher.updated([], threshold=0.0)
    asking = {"allowed": examples, "person": Person(id="reader", name="Reader"), "now": datetime.now(UTC)}
    for text, intent in messages:
        decision, guess = (each.decide(text, WorkingMemory(), language="en", **asking) for each in (matcher, eager))
        shortlist = matcher.shortlist(text, WorkingMemory(), allowed=examples)
        yield {
            "in scope": intent in examples,
            "first": shortlist[0] == intent,
            "listed": intent in shortlist,
            "acted": decision.kind == "act",
            "right": {tool for tool, _ in decision.calls} == {intent},
            "scored": (guess.confidence * (guess.kind == "act"), guess.tool == intent),
        }


def figures(runs, embedder):
    """`runs` are pairs of examples and messages, whose outcomes are pooled."""
    every = [row for training, messages in runs for row in judged(training, messages, embedder)]
    own = [row for row in every if row["in scope"]]
    return {
        "top-1": percent([row["first"] for row in own]),
        "top-8": percent([row["listed"] for row in own]),
        "precision": percent([row["right"] for row in own if row["acted"]]),
        "accepted": percent([row["acted"] for row in own]),
        "accepted at 97% precision": accepted_at(0.97, [row["scored"] for row in own]),
        "out of scope accepted": percent([row["acted"] for row in every if not row["in scope"]]),
        "right when it acts": percent([row["right"] for row in every if row["acted"]]),
    }


def folds(training):
    """With no validation split, each fifth of the examples is held out in turn."""
    for fold in range(5):
        yield [row for at, row in enumerate(training) if at % 5 != fold], training[fold::5]


def small_bots(folder, split):
    """A bot for each of CLINC150's ten topics, which knows 10 of its 15 intents and is asked about all of them."""
    training, messages = rows(folder / "train_10.csv"), rows(folder / f"{split}.csv")
    for intents in json.loads((folder / "domains.json").read_text("utf-8")).values():
        known = random.Random(0).sample(sorted(intents), 10)
        yield [row for row in training if row[1] in known], [row for row in messages if row[1] in intents]


def bfcl(folder, embedder):
    """Every request's tools are pooled into one registry. Of tools that share a name, the first is kept."""
    requests, answers = (
        [json.loads(line) for line in (folder / name).read_text("utf-8").splitlines()]
        for name in ("multiple.jsonl", "multiple_answers.jsonl")
    )
    wanted = {answer["id"]: next(iter(answer["ground_truth"][0])) for answer in answers}
    tools = {}
    for request in requests:
        for function in request["function"]:
            tools.setdefault(
                function["name"], read_tool(function["name"], function["description"], function["parameters"])
            )
    matcher = Matcher(list(tools.values()), [], threshold=THRESHOLD, embedder=embedder)
    shortlists = {
        request["id"]: matcher.shortlist(request["question"][0][-1]["content"], WorkingMemory(), allowed=tools)
        for request in requests
    }
    return {
        "tools": len(tools),
        "top-1": percent([wanted[id_] == shortlist[0] for id_, shortlist in shortlists.items()]),
        "top-8": percent([wanted[id_] in shortlist for id_, shortlist in shortlists.items()]),
    }


def scale(folder, embedder):
    """The cost of learning 500 tools, each with ten of CLINC150's messages."""
    texts = [text for text, _ in rows(folder / "val.csv") + rows(folder / "test.csv")]
    tools = [read_tool(f"t{n}", texts[11 * n], examples=texts[11 * n + 1 : 11 * n + 11]) for n in range(500)]
    started = time.process_time()
    Matcher(tools, [], threshold=THRESHOLD, embedder=embedder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"fit s": f"{time.process_time() - started:.1f}", "peak MB": peak}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--embedding", help="a hub name or a folder")
    parser.add_argument("--validation", action="store_true", help="use no test split, for tuning")
    parser.add_argument("--scale", action="store_true", help="only the time and memory to learn 500 tools")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        embedder = Embedder(options.embedding, folder=Path(cache)) if options.embedding else None
        if options.scale:
            print("500 tools", scale(options.data / "clinc150", embedder))
            return
        clinc, banking = options.data / "clinc150", options.data / "banking77"
        split, examples = "val" if options.validation else "test", rows(banking / "train_10.csv")
        runs = {
            "CLINC150": [(rows(clinc / "train_10.csv"), rows(clinc / f"{split}.csv"))],
            "BANKING77": folds(examples) if options.validation else [(examples, rows(banking / "test.csv"))],
            "Small bots": small_bots(clinc, split),
        }
        for name, each in runs.items():
            print(name, figures(each, embedder), flush=True)
        if not options.validation:
            print("BFCL", bfcl(options.data / "bfcl", embedder))


if __name__ == "__main__":
    main()
