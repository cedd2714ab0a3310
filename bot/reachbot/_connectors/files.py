"""`files`: search and read the documents in one folder."""

import heapq
import math
import re
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from pydantic import JsonValue

from reachbot._config.connectors import Files
from reachbot._connectors.answers import MAX_BYTES
from reachbot._connectors.failures import not_run, refusal
from reachbot._connectors.section import Connection, ConnectorSection, UnhealthyError
from reachbot._connectors.threads import Threads
from reachbot._documents.folders import document_at, documents_in
from reachbot._documents.terms import pairs, runs
from reachbot._tools.spec import ToolSpec
from reachbot._types.context import ToolContext, ToolError
from reachbot._types.intent import Arguments
from reachbot._types.phrases import in_each_language
from reachbot._types.text import caseless

_PAGE = 1500
_PASSAGE = 300
_MOST_HITS = 20
_MOST_TERMS = 32
_SENTENCE = re.compile(r"\S[^\n。.]{0,200}[。.]?")
_ARGUMENT = {"search": "query", "read": "path"}


def with_defaults(blank: ToolSpec, settings: Files) -> ToolSpec:
    name = _ARGUMENT[settings.operation]
    properties: dict[str, JsonValue]
    if settings.operation == "search":
        properties = {name: {"type": "string", "description": "Words to look for.", "x-whole-message": True}}
        hits = "{% for hit in result.rows[:5] %}\n- **{{ hit.path }}**: {{ hit.passage }}\n{% else %}\n"
        reply = {key: hits + none + "{% endfor %}" for key, none in in_each_language("connectors.no_passages").items()}
    else:
        properties = {
            name: {"type": "string", "description": "A document's path, as a search gives it."},
            "page": {"type": "integer", "minimum": 1, "default": 1},
        }
        pages = in_each_language("connectors.page_of", page="{{ result.page }}", pages="{{ result.pages }}")
        reply = {
            key: "{{ result.text }}{% if result.pages > 1 %}\n\n\n" + of + "{% endif %}" for key, of in pages.items()
        }
    return replace(blank, parameters={"type": "object", "properties": properties, "required": [name]}, reply=reply)


def connect(settings: Files, section: ConnectorSection) -> Connection:
    name = _ARGUMENT[settings.operation]
    if section.spec.writes:
        raise section.error("documents are only read, so the tool's action must be query")
    if name not in section.spec.properties:
        raise section.error(f"the tool's parameters must have {name}; leave them out for the usual ones", "operation")
    folder, threads = _Folder(settings), Threads(section.spec.concurrency)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        text, page = str(arguments.get(name, "")), arguments.get("page")
        if settings.operation == "read":
            return await threads.run(partial(folder.read, text, page if isinstance(page, int) else 1))
        abandoned = threading.Event()
        try:
            return await threads.run(partial(folder.search, text, abandoned))
        finally:
            abandoned.set()

    return Connection(run=run, sends={name, "page"}, probe=partial(threads.run, folder.probe))


class _Folder:
    """Its methods block."""

    def __init__(self, settings: Files) -> None:
        self._folder = settings.folder
        self._suffixes = {"." + suffix.lower().lstrip("*.") for suffix in settings.suffixes}

    def probe(self) -> None:
        if not self._folder.is_dir():
            raise UnhealthyError("there is no such folder")
        if not any(documents_in(self._root(), self._suffixes)):
            raise UnhealthyError(f"the folder has no file that ends in {' or '.join(sorted(self._suffixes))}")

    def read(self, name: str, page: int) -> JsonValue:
        root = self._root()
        if not (path := document_at(root, root / name.strip(), self._suffixes)):
            raise refusal("no_document")
        text = _text(path)
        pages = max(1, math.ceil(len(text) / _PAGE))
        if not 1 <= page <= pages:
            raise refusal("no_page", pages=pages)
        part = text[(page - 1) * _PAGE : page * _PAGE]
        return {"path": path.relative_to(root).as_posix(), "text": part, "page": page, "pages": pages}

    def search(self, query: str, abandoned: threading.Event) -> JsonValue:
        """The best passage of each of the best documents. Rare words count for most."""
        root, terms = self._root(), _terms(query)
        found: dict[Path, set[re.Pattern[str]]] = {}
        unreadable = documents = 0
        for path in documents_in(root, self._suffixes):
            if abandoned.is_set():
                break
            try:
                text = caseless(f"{path.relative_to(root).with_suffix('')}\n{_text(path)}")
            except ToolError:
                unreadable += 1
                continue
            documents += 1
            if present := {term for term in terms if term.search(text)}:
                found[path] = present
        spread = Counter(term for present in found.values() for term in present)
        weights = {term: math.log(1 + (documents - count + 0.5) / (count + 0.5)) for term, count in spread.items()}
        best = heapq.nlargest(_MOST_HITS, found, key=lambda path: sum(weights[term] for term in found[path]))
        rows: JsonValue = [
            {"path": path.relative_to(root).as_posix(), **_passage(path, weights, abandoned)} for path in best
        ]
        return {"rows": rows, "unreadable_documents": unreadable} if unreadable else {"rows": rows}

    def _root(self) -> Path:
        if not self._folder.is_dir():
            raise not_run("unreachable")
        return self._folder.resolve()


def _text(path: Path) -> str:
    try:
        if path.stat().st_size <= MAX_BYTES:
            return path.read_text("utf-8-sig")
    except (OSError, ValueError):
        pass
    raise refusal("unreadable_document")


def _terms(query: str) -> list[re.Pattern[str]]:
    """Words, which also match their longer forms, and pairs of Chinese characters."""
    patterns = []
    for chinese, word in runs(query):
        if chinese:
            patterns += pairs(chinese)
        else:
            stem = word.removesuffix("s") if len(word) > 3 else word
            patterns.append(f"{stem}(?<![a-z0-9]{stem})" + ("" if len(word) > 3 else "(?![a-z0-9])"))
    return [re.compile(pattern) for pattern in list(dict.fromkeys(patterns))[:_MOST_TERMS]]


def _passage(path: Path, weights: dict[re.Pattern[str], float], abandoned: threading.Event) -> dict[str, JsonValue]:
    text = _text(path)

    def score(sentence: re.Match[str]) -> float:
        folded = caseless(sentence[0])
        return sum(weight for term, weight in weights.items() if term.search(folded))

    best = max(takewhile(lambda _: not abandoned.is_set(), _SENTENCE.finditer(text)), key=score, default=None)
    start = best.start() if best else 0
    return {"passage": " ".join(text[start : start + _PASSAGE].split()), "page": start // _PAGE + 1}
