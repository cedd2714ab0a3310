"""The matcher on public data: CLINC150 and BANKING77 at 10 examples an intent, and BFCL from descriptions alone.

python benchmarks/intent_public.py DATA [--embedding NAME] [--validation | --scale]

DATA holds clinc150/{train_10,val,test}.csv, banking77/{train_10,test}.csv and bfcl/multiple{,_answers}.jsonl.
"""

import argparse
import csv
import json
import resource
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime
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


def intents(folder, split, embedder):
    """Each intent is a tool with its name, ten examples and no description."""
    examples = defaultdict(list)
    for text, intent in rows(folder / "train_10.csv"):
        examples[intent].append(text)
    started = time.process_time()
    tools = [read_tool(intent, examples=texts) for intent, texts in examples.items()]
    matcher = Matcher(tools, [], threshold=THRESHOLD, embedder=embedder)
    fitted = time.process_time()
    person, now, working = Person(id="reader", name="Reader"), datetime.now(UTC), WorkingMemory()
    first, listed, accepted, precise, strays = [], [], [], [], []
    messages = rows(folder / f"{split}.csv")
    for text, intent in messages:
        decision = matcher.decide(text, working, allowed=examples, person=person, now=now, language="en")
        shortlist = matcher.shortlist(text, working, allowed=examples)
        if intent == "oos":
            strays.append(decision.kind == "act")
            continue
        first.append(shortlist[0] == intent)
        listed.append(intent in shortlist)
        accepted.append(decision.kind == "act")
        if decision.kind == "act":
            precise.append(all(tool == intent for tool, _ in decision.calls))
    return {
        "top-1": percent(first),
        "top-8": percent(listed),
        "precision": percent(precise),
        "accepted": percent(accepted),
        "out of scope accepted": percent(strays),
        "fit s": f"{fitted - started:.1f}",
        "ms a message": f"{1000 * (time.process_time() - fitted) / len(messages):.2f}",
    }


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
    parser.add_argument("--validation", action="store_true", help="only CLINC150's validation split, for tuning")
    parser.add_argument("--scale", action="store_true", help="only the time and memory to learn 500 tools")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        embedder = Embedder(options.embedding, folder=Path(cache)) if options.embedding else None
        if options.scale:
            print("500 tools", scale(options.data / "clinc150", embedder))
            return
        if options.validation:
            print("CLINC150 validation", intents(options.data / "clinc150", "val", embedder))
            return
        print("CLINC150", intents(options.data / "clinc150", "test", embedder))
        print("BANKING77", intents(options.data / "banking77", "test", embedder))
        print("BFCL", bfcl(options.data / "bfcl", embedder))


if __name__ == "__main__":
    main()
