"""YAML as a tree that remembers its lines.

libyaml only supplies the events. The values are made here, by YAML 1.2's rules narrowed to what people mean: `no`,
`007`, `+8613800` and `2025-01-31` are text, and so is every key.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml  # type: ignore[import-untyped]

from reachbot._config.problems import KeyPath

MOST_BYTES = 20 * 2**20
MOST_DEPTH = 64
TOO_DEEP = f"this is nested more than {MOST_DEPTH} levels deep"
_NODE_BYTES = 20  # What a value counts for beside its text, so that aliases of empty things are bounded too.

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,99})|-?(?:(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ODD_SPACES = "\u00a0\u202f\u3000\u200b\ufeff"
_CURLY_QUOTED = re.compile(r"[“”‘’„](?:.*[“”‘’]|[^“”‘’]*)", re.DOTALL)
_CURLY = "curly quotes do not quote in YAML: use straight ones"
_WIDE_COLON = "this line has a full-width colon (：): use a plain colon and a space"
_ODD_INDENT = "this line has a no-break, full-width or invisible space: use plain spaces"
_CAUSES = (
    (r"^ *\t", "this line is indented with a tab: use spaces"),
    (rf"^ *[{_ODD_SPACES}]|:[{_ODD_SPACES}]", _ODD_INDENT),
    (r"^[\s-]*[\w.-]+\s*：", _WIDE_COLON),
    (r"^```", "remove the ``` lines, which were copied along with the text"),
    (r"^(<{7}|={7}|>{7})", "this line is left over from a merge conflict"),
    (r"[:\[,]\s*[“‘]", _CURLY),
    (r"[\[{].*[\s\[]\$\{", 'inside brackets or braces, put quotes around it: "${NAME}"'),
    (r"[:\[,-]\s*(\{\{|[@`%*])", "put quotes around a value that starts with {{, *, @, ` or %"),
    (r"^\s*[\w-]+:[^\s/]", "put a space after the colon"),
)


@dataclass(slots=True)
class Node:
    value: Any = field(repr=False)
    """A scalar, a list of nodes or a dict of them."""
    file: str
    line: int
    """In a mapping, the line of the key."""

    def find(self, path: KeyPath) -> "Node":
        """The node at `path`, or the nearest one around it."""
        node = self
        for part in path:
            if isinstance(node.value, dict) and str(part) in node.value:
                node = node.value[str(part)]
            elif isinstance(node.value, list) and isinstance(part, int) and 0 <= part < len(node.value):
                node = node.value[part]
            elif part != 0:  # A single value may stand for a list of one.
                break
        return node


@dataclass(frozen=True, slots=True, order=True)
class Fault:
    """A problem that has its place in a file."""

    file: str
    line: int
    """0 for the file as a whole."""
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class UnreadableError(Exception):
    def __init__(self, *faults: Fault) -> None:
        self.faults = faults


class _TypedNumber(float):
    """A number such as `1e5` or `1.10`, which keeps its spelling where text is wanted."""

    text: str

    def __str__(self) -> str:
        return self.text


def read_yaml(data: bytes, file: str, faults: list[Fault]) -> Node:
    """Add to `faults` what leaves the rest readable, and raise `UnreadableError` for what does not."""
    try:
        return _Reader(yaml.parse(data, yaml.CBaseLoader), file, faults).document()
    except yaml.reader.ReaderError as error:
        message = "this is not UTF-8 text, or has a control character: save the file as UTF-8"
        raise UnreadableError(Fault(file, data.count(b"\n", 0, error.position) + 1, message)) from None
    except yaml.MarkedYAMLError as error:
        raise UnreadableError(_syntax_fault(error, data, file)) from None


def _syntax_fault(error: Any, data: bytes, file: str) -> Fault:
    """The parser notices a slip on its own line, on the next, or at the end of what it began. No line is quoted."""
    lines = data.decode("utf-8-sig", errors="replace").splitlines()
    noticed = max(min(error.problem_mark.line, len(lines) - 1), 0)
    began = error.context_mark.line if error.context_mark else noticed
    if "nesting" in error.problem:
        return Fault(file, noticed + 1, TOO_DEEP)
    if "escape" in error.problem or "hexdecimal" in error.problem:
        return Fault(file, noticed + 1, "a backslash is special inside double quotes: use single ones")
    if "quoted scalar" in (error.context or ""):
        return Fault(file, began + 1, "the quote that opens here is never closed")
    for number in (noticed, began, max(noticed - 1, 0)):
        for pattern, cause in _CAUSES:
            if re.search(pattern, "".join(lines[number : number + 1])[:1000]):
                return Fault(file, number + 1, cause)
    if "flow" in (error.context or ""):
        return Fault(file, began + 1, f"{error.problem}: check the commas and brackets, and quote text that has any")
    line = began if "simple key" in (error.context or "") else noticed
    return Fault(file, line + 1, f"{error.problem}: check the indentation, and quote text that has a colon")


class _Reader:
    def __init__(self, events: Iterator[Any], file: str, faults: list[Fault]) -> None:
        self._events = events
        self._file = file
        self._faults = faults
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = self._copied = 0

    def document(self) -> Node:
        starts = (event for event in self._events if type(event) is yaml.DocumentStartEvent)
        nodes = (self._node(next(self._events), 0) for _ in starts)
        filled = (node for node in nodes if node.value is not None)
        first, second = next(filled, Node(None, self._file, 1)), next(filled, None)
        if second:
            raise UnreadableError(Fault(self._file, second.line, "a second document starts here: remove the --- above"))
        return first

    def _fault(self, event: Any, message: str) -> Fault:
        return Fault(self._file, event.start_mark.line + 1, message)

    def _node(self, event: Any, depth: int, in_flow: bool = False) -> Node:
        kind, size_before = type(event), self._size
        if kind is yaml.AliasEvent:
            return Node(self._alias(event), self._file, event.start_mark.line + 1)
        if depth > MOST_DEPTH:
            raise UnreadableError(self._fault(event, TOO_DEEP))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self._faults.append(
                self._fault(event, "tags are not supported: put quotes around a value that starts with !")
            )
        self._size += _NODE_BYTES
        if kind is yaml.ScalarEvent:
            self._size += len(event.value)
            value = event.value if event.style or event.tag else _scalar(self._unquoted(event, in_flow))
            if isinstance(value, str):  # Pasted from a web page, a no-break space would make a rule match nothing.
                value = value.replace("\u00a0", " ")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1, event.flow_style)
        else:
            value = []
            while type(item := next(self._events)) is not yaml.SequenceEndEvent:
                value.append(self._node(item, depth + 1, event.flow_style))
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return Node(value, self._file, event.start_mark.line + 1)

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise UnreadableError(
                self._fault(event, "no anchor has this name: put quotes around a value that starts with *")
            )
        value, size = self._anchors[event.anchor]
        self._size += size
        self._copied += size
        if self._copied > MOST_BYTES:
            raise UnreadableError(self._fault(event, "aliases expand this file past the limit of 20 MiB"))
        return value

    def _mapping(self, depth: int, in_flow: bool) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while type(event := next(self._events)) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise UnreadableError(self._fault(event, "put quotes around a value that starts with {{"))
            key = event.value if event.style else self._unquoted(event, in_flow, is_key=True)
            self._size += len(key)
            node = self._node(next(self._events), depth, in_flow)
            node.line = event.start_mark.line + 1
            if key == "<<" and not event.style:
                merged = self._merged(event, node) | merged
            elif key in entries:
                message = f"{key} is already set on line {entries[key].line}: merge the two, or remove one"
                self._faults.append(self._fault(event, message))
            else:
                entries[key] = node
        return merged | entries if merged else entries

    def _merged(self, event: Any, node: Node) -> dict[str, Node]:
        sources = node.value if isinstance(node.value, list) else [node]
        if not all(isinstance(source.value, dict) for source in sources):
            raise UnreadableError(self._fault(event, "<< takes a mapping, or a list of them"))
        return {key: entry for source in reversed(sources) for key, entry in source.value.items()}

    def _unquoted(self, event: Any, in_flow: bool, is_key: bool = False) -> str:
        """Refuses the punctuation that YAML would take for part of the text, without a word."""
        text: str = event.value
        if text.isascii():
            return text
        if is_key and text[0] in _ODD_SPACES:
            raise UnreadableError(self._fault(event, _ODD_INDENT))
        if is_key and "：" in text:
            raise UnreadableError(self._fault(event, _WIDE_COLON))
        text = text.strip(_ODD_SPACES + " ")
        if _CURLY_QUOTED.fullmatch(text):
            self._faults.append(self._fault(event, _CURLY))
        elif in_flow and "，" in text and text.replace("，", "").isascii():
            self._faults.append(self._fault(event, "a full-width comma (，) does not separate items: use a plain one"))
        return text


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if not (match := _NUMBER.fullmatch(text)):
        return text
    if match[1]:
        return int(text)
    number = _TypedNumber(text)
    number.text = text
    return number if math.isfinite(number) else text
