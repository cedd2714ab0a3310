"""How well and how fast documents are searched. Each passage is written to a file and read as any document is.

    python -m benchmarks.documents cmrc FOLDER [--part tune]
    python -m benchmarks.documents policyqa FOLDER [--part tune] [--embedding Xenova/all-MiniLM-L6-v2]
    python -m benchmarks.documents speed CMRC_FOLDER POLICYQA_FOLDER [--documents 10000]

A folder holds its set's dev.json: CMRC 2018 (Cui et al. 2019) or PolicyQA (Ahmad et al. 2020). Weights and thresholds
are chosen on the `tune` part, which is every third CMRC passage or policy, and figures come from the rest.
"""

import argparse
import json
import re
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from reachbot._documents.folder_index import DocumentSource
from reachbot._documents.library import Library
from reachbot._model.embedding import Embedder


def cmrc(folder, part):
    """One collection: its passages, and each question with the numbers of those that answer it."""
    articles = [each for entry in json.loads((folder / "dev.json").read_text())["data"] for each in entry["paragraphs"]]
    questions = [
        (each["question"], {number})
        for number, article in enumerate(articles)
        if (number % 3 == 0) == (part == "tune")
        for each in article["qas"]
    ]
    return [([article["context"] for article in articles], questions)]


def policyqa(folder, part):
    """A collection for each policy. A question that is asked of several passages counts once for each."""
    policies = json.loads((folder / "dev.json").read_text())["data"]
    return [
        (
            [paragraph["context"] for paragraph in policy["paragraphs"]],
            [
                (each["question"], {at})
                for at, paragraph in enumerate(policy["paragraphs"])
                for each in paragraph["qas"]
            ],
        )
        for number, policy in enumerate(policies)
        if (number % 3 == 0) == (part == "tune")
    ]


def pooled(questions):
    """Each wording once, with every passage that it was asked of."""
    answers = defaultdict(set)
    for question, numbers in questions:
        answers[question] |= numbers
    return list(answers.items())


@contextmanager
def library_of(texts, embedder=None, suffix=".txt"):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "documents")
        folder.mkdir()
        for number, text in texts.items():
            (folder / f"n{number}{suffix}").write_text(text)
        with closing(Library([DocumentSource(folder)], Path(scratch, "cache"), embedder)) as library:
            library.refresh()
            library.embed(float("inf"))
            assert not library.unreadable()
            yield library


def numbers_in(result):
    return [int(Path(each.passage.path).stem[1:]) for each, _ in result.passages]


def quality(collections, embedder):
    tally = defaultdict(Counter)
    for texts, questions in collections:
        with library_of(dict(enumerate(texts)), embedder) as library:
            found = {question: numbers_in(library.search_now(question)) for question, _ in pooled(questions)}
        for name, asked in (("its own passage", questions), ("any passage of that wording", pooled(questions))):
            for question, right in asked:
                tally[f"first, {name}"][bool(right & {*found[question][:1]})] += 1
                tally[f"in five, {name}"][bool(right & {*found[question]})] += 1
        kept = set(Random(0).sample(range(len(texts)), len(texts) // 2))
        with library_of({number: texts[number] for number in kept}, embedder) as library:
            for question, right in pooled(questions):
                answered = library.search_now(question).best is not None
                if right & kept:
                    tally["half taken away: answered, of those that can be"][answered] += 1
                else:
                    tally["half taken away: declined, of those that cannot"][not answered] += 1
    for name, counts in sorted(tally.items()):
        print(f"{counts[True] / counts.total():6.1%} of {counts.total():5}  {name}")


def speed(sets, count):
    """Documents of four sections, each of five sentences drawn from one of the sets."""
    random = Random(0)
    sentences = [
        [s for texts, _ in each for text in texts for s in re.split(r"(?<=。)|(?<=\. )", text)] for each in sets
    ]
    documents = {
        number: "".join(f"## {part}\n\n{''.join(random.sample(sentences[number % 2], 5))}\n\n" for part in range(4))
        for number in range(count)
    }
    started = time.perf_counter()
    with library_of(documents, suffix=".md") as library:
        size = sum(len(text.encode()) for text in documents.values()) / 1e6
        print(f"{count:,} documents, {size:.0f} MB: read in {time.perf_counter() - started:.0f} s")
        print("a look at the unchanged folder: {:.0f} ms, {:.0f} ms of CPU".format(*timed(library.refresh)))
        for name, each in zip(("Chinese", "English"), sets, strict=True):
            questions = random.sample([question for _, asked in each for question, _ in asked], 300)
            times = zip(*(timed(library.search_now, question) for question in questions), strict=True)
            for clock, ms in zip(("elapsed", "CPU"), map(sorted, times), strict=True):
                print(f"a search in {name}, {clock}: median {ms[150]:.1f} ms, 95th percentile {ms[285]:.1f} ms")


def timed(work, *arguments):
    started, used = time.perf_counter(), time.process_time()
    work(*arguments)
    return (time.perf_counter() - started) * 1000, (time.process_time() - used) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["cmrc", "policyqa", "speed"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--part", choices=["tune", "report"], default="report")
    parser.add_argument("--embedding")
    parser.add_argument("--documents", type=int, default=10_000)
    options = parser.parse_args()
    if options.what == "speed":
        return speed([cmrc(options.folders[0], "report"), policyqa(options.folders[1], "report")], options.documents)
    embedder = options.embedding and Embedder(options.embedding, folder=Path.cwd())
    return quality({"cmrc": cmrc, "policyqa": policyqa}[options.what](options.folders[0], options.part), embedder)


if __name__ == "__main__":
    main()
