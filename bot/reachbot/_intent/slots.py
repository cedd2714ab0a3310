"""A tool's arguments, sorted by how a value for each is found in a message."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from pydantic import JsonValue

from reachbot._intent.words import EVERYDAY, key, spaced
from reachbot._tools.spec import Schema, ToolSpec
from reachbot._types.language_packs import entry, languages

Kind: TypeAlias = Literal[
    "identifier", "choice", "period", "date", "recipient", "email", "number", "page", "flag", "text", "message", "other"
]
ID_NAME = re.compile(r"(?:^|_)(?:ids?|no|uuid)$|[a-z]I[dD]s?$")
_ANCHOR = re.compile(r"^\(\?[a-z]+\)|(?<![\[\\])\^|(?<!\\)\$(?![^\[]*\])|\\[AZ]")
_DASH = re.compile(r"\\?-(?![^\[]*\])")
_PLAIN_VALUES = tuple(character * length for character in "e1" for length in range(1, 21))


class IdentifierPattern:
    """What one type of identifier looks like."""

    def __init__(self, pattern: str) -> None:
        self._exact = re.compile(pattern)
        body = _ANCHOR.sub("", pattern)
        marked = re.match(r"\\?#(?![?*])", body)
        self._hash = "#" if marked else ""
        body = body[marked.end() :] if marked else body
        literal = re.match(r"[A-Za-z]+(?![?*{])", body)
        self.prefix = literal[0] if literal else ""
        if self.prefix and len(_DASH.findall(body)) > 1:
            body = _DASH.sub("[- ]", body)
        elif self.prefix:
            # "PK 7" is a parcel, but "T 7" and "so 7" need be nothing.
            spaceable = len(self.prefix) > 1 and self.prefix.lower() not in EVERYDAY
            body = re.sub(rf"^{self.prefix}\\?-(?=\\d|\[0-9)", self.prefix + ("[- ]?" if spaceable else "-?"), body)
        alone = rf"(?<![a-z0-9#])(?<![a-z0-9][-_])#?(?:{body})(?![a-z0-9]|[-./_][0-9]|[-_][a-z])"
        self.finder = re.compile(alone, re.IGNORECASE | re.ASCII)
        self.distinctive = not any(self.settle(value) for value in _PLAIN_VALUES)
        """No plain word or number has this shape, so it is an identifier wherever it stands."""

    def settle(self, typed: str) -> str | None:
        """The identifier as its pattern spells it."""
        bare = typed.removeprefix("#")
        if self._exact.fullmatch(self._hash + bare):
            return self._hash + bare
        forms = [bare, bare.upper(), bare.lower()]
        forms += [form.replace(" ", "-") for form in forms if self.prefix and " " in form]
        if bare.lower().startswith(self.prefix.lower()):
            forms += [self.prefix + form[len(self.prefix) :] for form in forms]
            forms += [f"{self.prefix}-{bare[len(self.prefix) :]}"] if self.prefix else []
        marks = (self._hash, "#") if typed.startswith("#") else (self._hash,)
        return next((mark + form for mark in marks for form in forms if self._exact.fullmatch(mark + form)), None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot:
    name: str
    kind: Kind
    type: str
    """Slots of one type take the same values, in whichever tool."""
    required: bool
    many: bool
    schema: Schema
    labels: tuple[str, ...]
    shape: IdentifierPattern | None = None
    values: Mapping[str, JsonValue] = field(default_factory=dict)
    """For a choice: the value that each word stands for."""

    @property
    def takes_text(self) -> bool:
        """Any words will do: it is free text, or a choice that no `enum` restricts."""
        return self.kind == "text" or (self.kind == "choice" and "enum" not in self.schema)

    def typed(self, value: Any) -> JsonValue:
        plain: JsonValue = int(value) if self.schema.get("type") == "integer" and self.shape else value
        return plain


class SlotReader:
    """Reads schemas. Arguments with one pattern share a type, which is named after the first of them."""

    def __init__(self, tools: Iterable[ToolSpec] = ()) -> None:
        self.shapes: dict[str, tuple[str, IdentifierPattern]] = {}
        for tool in tools:
            for name, schema in tool.properties.items():
                if "pattern" in _flattened(schema, tool.parameters):
                    self._slot(tool, name)

    def slots(self, tool: ToolSpec) -> tuple[Slot, ...]:
        """A file comes from an attachment, and a parser reads its own options, such as "month". Neither is a slot."""
        slots = (self._slot(tool, name) for name in tool.properties)
        return tuple(
            slot
            for slot in slots
            if slot.schema.get("format") != "file"
            if not (tool.understand and slot.kind == "choice" and not slot.required)
        )

    def _slot(self, tool: ToolSpec, name: str) -> Slot:
        schema = _flattened(tool.properties[name], tool.parameters)
        many = schema.get("type") == "array"
        if many:
            schema = _flattened(schema.get("items", {}), tool.parameters)
        kind = _kind(name, schema)
        type_, shape = name if kind == "choice" else "period" if kind == "date" else kind, None
        if kind == "identifier":
            type_, shape = self._shape(name, schema, tool.examples)
        label = schema.get("x-label", ())
        labels = [spaced(name), *([label] if isinstance(label, str) else dict(label).values())]
        return Slot(
            name=name,
            kind=kind,
            type=type_,
            required=name in tool.parameters.get("required", ()),
            many=many,
            schema=schema,
            labels=tuple(dict.fromkeys(text.lower() for text in labels)),
            shape=shape,
            values=_values(schema),
        )

    def _shape(self, name: str, schema: Schema, examples: Sequence[str]) -> tuple[str, IdentifierPattern]:
        pattern = schema.get("pattern") if schema.get("type") != "integer" else None
        if pattern:
            # JSON Schema allows patterns that Python cannot read; the tool's own validation still applies them.
            with suppress(re.error):
                return self._typed(pattern, name, pattern)
        # With no pattern of its own, it borrows a namesake's if its examples show that they are the same thing.
        for type_, shape in self.shapes.values():
            if type_.partition("#")[0] == name and shape.distinctive and any(map(shape.finder.search, examples)):
                return type_, shape
        loose = r"\d{1,20}" if schema.get("type") == "integer" else r"\S+"
        return self._typed(f"{name} {loose}", name, loose)

    def _typed(self, key: str, name: str, pattern: str) -> tuple[str, IdentifierPattern]:
        """Two tools may both call an argument `id` and mean different things, so each shape has a type of its own."""
        if key not in self.shapes:
            namesakes = sum(type_.partition("#")[0] == name for type_, _ in self.shapes.values())
            self.shapes[key] = (f"{name}#{namesakes + 1}" if namesakes else name, IdentifierPattern(pattern))
        return self.shapes[key]


def _flattened(schema: Any, root: Schema) -> Schema:
    """The schema with its reference followed and `null` left out."""
    if not isinstance(schema, Mapping):
        return {}
    branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or ()
    merged = {**next((b for b in branches if isinstance(b, Mapping) and b.get("type") != "null"), {}), **schema}
    merged = {**root.get("$defs", {}).get(merged.get("$ref", "").rpartition("/")[2], {}), **merged}
    if isinstance(merged.get("type"), list):
        merged["type"] = next((name for name in merged["type"] if name != "null"), "string")
    return merged


def _kind(name: str, schema: Schema) -> Kind:
    type_ = schema.get("type", "string")
    kinds: tuple[tuple[object, Kind], ...] = (
        (schema.get("x-whole-message"), "message"),
        (schema.get("format") in ("period", "date", "recipient", "email"), schema.get("format", "other")),
        (schema.get("enum") or schema.get("x-values"), "choice"),
        (type_ in ("string", "integer") and (schema.get("pattern") or ID_NAME.search(name)), "identifier"),
        (type_ == "integer" and name == "page", "page"),
        (type_ in ("integer", "number"), "number"),
        (type_ == "boolean", "flag"),
        (type_ == "string", "text"),
    )
    return next((kind for applies, kind in kinds if applies), "other")


def _values(schema: Schema) -> dict[str, JsonValue]:
    others = schema.get("x-values", {})
    values = [value for value in schema.get("enum") or others if value is not None]
    phrases = {key(str(word)): value for value in values for word in others.get(str(value), ())}
    phrases |= {key(str(value)): value for value in values}
    variants = {variant: value for phrase, value in phrases.items() for variant in _variants(phrase)}
    return {phrase: value for phrase, value in (variants | phrases).items() if phrase}


def _variants(phrase: str) -> list[str]:
    """How grammar bends a state's name: "not shipped" is also "hasn't been shipped"."""
    rules = (rule for language in languages() for rule in entry(language, "values.variants") or ())
    return [
        match.expand(form) for rule in rules if (match := re.fullmatch(rule["of"], phrase)) for form in rule["forms"]
    ]
