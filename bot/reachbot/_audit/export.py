"""Entries as JSON Lines and as CSV."""

import csv
import io
import json
from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic import JsonValue

from reachbot._audit.entries import Entry
from reachbot._audit.search import Found
from reachbot._types.spreadsheet import no_formula

COLUMNS = ("seq", "at", *Entry.model_fields)


def as_row(found: Found) -> dict[str, JsonValue]:
    at = datetime.fromtimestamp(found.at, UTC).isoformat(timespec="milliseconds")
    return {"seq": found.seq, "at": at, **found.entry.model_dump(mode="json")}


def as_json_lines(founds: Iterable[Found]) -> str:
    # ASCII, as some readers also end a line at U+2028.
    return "".join(json.dumps(as_row(found)) + "\n" for found in founds)


def as_csv(founds: Iterable[Found], *, heading: bool = True) -> str:
    """The heading starts with a byte order mark, without which Excel garbles Chinese. Later pages leave it out."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    if heading:
        text.write("\ufeff")
        writer.writerow(COLUMNS)
    writer.writerows(map(_cell, as_row(found).values()) for found in founds)
    return text.getvalue()


def _cell(value: JsonValue) -> JsonValue:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False).replace(";", r"\u003b") if value else None
    return no_formula(value) if isinstance(value, str) else value
