"""`users` from a CSV file, such as a personnel system exports."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from reachbot._config.directory import EVERYONE
from reachbot._config.document import Fault, Node, UnreadableError
from reachbot._files.rows import MOST_TITLE_ROWS, SheetRow
from reachbot._files.text_rows import text_rows
from reachbot._types.context import ToolError
from reachbot._types.language_packs import listed
from reachbot._types.messages import File
from reachbot._types.text import caseless, localize

SUFFIXES = (".csv", ".tsv")
_MOST_PEOPLE = 100_000
_SINGLE = ("id", "name", "email", "manager", "deputy", "language", "timezone", "directory")
_LISTS = ("roles", "groups", "aliases")
_STANDING = ("disabled", "active")
_KNOWN = (*_SINGLE, *_LISTS, *_STANDING, "department")
_KEYS = ("id", "email", "number")
"""The first of these that the file has gives each person's id."""
_CLUES = ("number", "first_name", "last_name", "last_day")
"""Attributes that also say who someone is, or whether they have left."""


def read_users(data: bytes, file: str, faults: list[Fault], *, channels: Collection[str]) -> Node:
    """As the same people would be written in YAML. Raises `UnreadableError`."""
    try:
        rows = text_rows(File(name=file, media_type="text/csv", content=data), _MOST_PEOPLE)
    except ToolError as error:
        raise UnreadableError(Fault(file, 0, localize(error.message, "en"))) from None
    heading = _heading(rows, file)
    titles = [cell.text for cell in heading.cells]
    columns, clues = _columns(titles, channels), _clues(titles)
    single = [each for each in columns if each and each not in (*_STANDING, *_LISTS)]
    if repeated := next((each for at, each in enumerate(single) if each in single[:at]), None):
        raise UnreadableError(Fault(file, heading.line, f"two columns hold {repeated}: remove one"))
    users: dict[str, Node] = {}
    numbers: dict[str, str] = {}
    for row in (row for row in rows if row.line > heading.line and row.cells != heading.cells and not _is_footer(row)):
        try:
            told = {clue: row.cells[at].text for clue, at in clues.items() if at < len(row.cells)}
            key, user = _user(columns, row, dict.fromkeys(clues, "") | told)
            if key in users:
                raise ValueError(f"{key} is on line {users[key].line} too")
            users[key], numbers[key] = _node(user, file, row.line), told.get("number", "")
        except ValueError as error:
            faults.append(Fault(file, row.line, str(error)))
    if not (users or faults):
        raise UnreadableError(Fault(file, heading.line, "there are headings, and no people under them"))
    _name_by_id(users, numbers, faults)
    return Node(users, file, heading.line)


def _heading(rows: list[SheetRow], file: str) -> SheetRow:
    def known(row: SheetRow) -> set[str]:
        return {key for cell in row.cells for key in (*_KNOWN, *_CLUES) if _rank(cell.text, key) is not None}

    candidates = [row for row in rows[: MOST_TITLE_ROWS + 1] if known(row).intersection(_KEYS)]
    if not candidates:
        raise UnreadableError(Fault(file, 0, "no row has the heading id or email, one of which is needed"))
    return max(candidates, key=lambda row: len(known(row)))


def _is_footer(row: SheetRow) -> bool:
    first = caseless(next(cell.text for cell in row.cells if cell.text) if row.filled else "```").rstrip(":")
    return first == "```" or first in listed("user_sheet.total")


def _rank(heading: str, key: str) -> int | None:
    """Its place among the key's headings, whatever its spaces and a note such as `[Required]`."""
    bare = re.sub(r"[\s_*:-]+|\[.*\]", "", caseless(heading))
    known = [each.replace(" ", "") for each in listed(f"user_sheet.{key}")]
    return known.index(bare) if bare in known else None


def _best(headings: list[str], key: str) -> list[int]:
    ranks = {at: rank for at, heading in enumerate(headings) if (rank := _rank(heading, key)) is not None}
    return [at for at, rank in ranks.items() if key in (*_STANDING, *_LISTS) or rank == min(ranks.values())]


def _columns(headings: list[str], channels: Collection[str]) -> list[str]:
    """A key of a user, `accounts.<channel>` or `attributes.<name>`. Of `Login` and `User Id`, one is an attribute."""
    known = {at: key for key in _KNOWN for at in _best(headings, key)}
    return [known.get(at) or _other_column(heading, channels) for at, heading in enumerate(headings)]


def _clues(headings: list[str]) -> dict[str, int]:
    return {clue: found[0] for clue in _CLUES if (found := _best(headings, clue))}


def _other_column(heading: str, channels: Collection[str]) -> str:
    plain = " ".join(re.split(r"[\s_-]+", caseless(heading).strip(" *:")))
    for channel in channels:
        if re.fullmatch(rf"(accounts?[. ])?{re.escape(re.sub('[_-]', ' ', channel.lower()))}( id| account)?", plain):
            return f"accounts.{channel}"
    if plain.startswith("accounts."):
        return plain
    return plain and "attributes." + plain.removeprefix("attributes.").replace(" ", "_")


def _user(columns: list[str], row: SheetRow, clues: dict[str, str]) -> tuple[str, dict[str, Any]]:
    if any(cell.text for cell in row.cells[len(columns) :]):
        raise ValueError("this row has more cells than there are headings: put quotes around a cell with a comma in it")
    cells = [(column, cell.text) for column, cell in zip(columns, row.cells, strict=False) if column and cell.text]
    user: dict[str, Any] = {"groups": [EVERYONE], "accounts": {}, "attributes": {}}
    for column, text in cells:
        section, _, name = column.partition(".")
        if name:
            user[section][name] = _attribute(text) if section == "attributes" else text
        elif column in _LISTS:
            user[column] = [*user.get(column, ()), *_items(text, column)]
        elif column == "department":
            user["groups"].append(text)
            user["attributes"][column] = text
        elif column in _STANDING:
            user["disabled"] = _is_disabled(column, text) or user.get("disabled", False)
        elif column == "language":
            user[column] = re.split("[-_]", text.lower())[0]
        elif column in ("id", "name") or not _is_blank(text):
            user[column] = text
    return _identified(user, columns, clues)


def _identified(user: dict[str, Any], columns: list[str], clues: dict[str, str]) -> tuple[str, dict[str, Any]]:
    """Their id, and the user with what the clues say."""
    ids = {"id": user.pop("id", ""), "email": user.get("email", "").lower(), "number": clues.get("number", "")}
    if not (key := ids[by := next(each for each in _KEYS if each in (*columns, *clues))]):
        raise ValueError(f"this row has no {by}")
    if name := " ".join(filter(None, (clues.get("first_name"), clues.get("last_name")))):
        user.setdefault("name", name)
    # Someone who was taken on again has both an old last day and a status.
    if "disabled" not in user and not _is_blank(last_day := clues.get("last_day", "")):
        user["disabled"] = _last_day(last_day) < date.today()  # noqa: DTZ011 - a day's precision is enough
    if "disabled" not in user:
        _refuse_unread_leaving(user["attributes"])
    return key, user


def _is_blank(text: str) -> bool:
    return not text.strip("-–—/ ") or caseless(text) in listed("user_sheet.nobody")


def _last_day(text: str) -> date:
    """Of the two readings of `03/04/2026`, the later, so that nobody is shut out early."""
    days = []
    if found := re.match(r"(\d{1,4})\D(\d{1,2})\D(\d{1,4})", text):
        one, two, three = map(int, found.groups())
        for year, month, day in ((one, two, three), (three, one, two), (three, two, one)):
            with suppress(ValueError):
                days += [date(year, month, day)] if year > 1900 else []
    if not days:
        raise ValueError(f"write the last day as 2026-03-31, in place of {text[:40]}")
    return max(days)


def _refuse_unread_leaving(attributes: dict[str, Any]) -> None:
    """Under a heading that is not known, a leaver would keep every role."""
    for name, value in attributes.items():
        if caseless(str(value)) in listed("user_sheet.surely_gone"):
            raise ValueError(f"{name} says {value}: if that column tells who has left, give it the heading active")


def _items(text: str, column: str) -> Iterator[str]:
    return filter(None, map(str.strip, re.split(r"[,;|，；、\n\s]" if column == "roles" else r"[,;|，；、\n]", text)))


def _attribute(text: str) -> str | int | float:
    """A plain number is one, as in YAML. `007` and `1,500` stay text, and a rule that takes them for numbers denies."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?(0|[1-9][0-9]{0,9})\.[0-9]{1,2}", text) else text


def _is_disabled(column: str, text: str) -> bool:
    word = re.sub(r"[\s_-]+", " ", caseless(text))
    if word in listed("user_sheet.yes") + listed("user_sheet.no"):
        return (word in listed("user_sheet.yes")) == (column == "disabled")
    gone = listed("user_sheet.gone") + listed("user_sheet.surely_gone")
    if word in listed("user_sheet.present") + gone:
        return word in gone
    raise ValueError(f"{column}: write yes or no, or active or inactive, in place of {text[:40]}")


def _name_by_id(users: dict[str, Node], numbers: dict[str, str], faults: list[Fault]) -> None:
    """Exports name a manager by address, number or name as often as by id."""
    named: dict[str, set[str]] = defaultdict(set)
    for key, user in users.items():
        for name in (
            key,
            numbers[key],
            *(user.value[field].value for field in ("email", "name") if field in user.value),
        ):
            named[caseless(name)].add(key)
    for node in (
        user.value[field] for user in users.values() for field in ("manager", "deputy") if field in user.value
    ):
        readings = (named.get(caseless(each).strip()) for each in _readings(node.value) if each.strip())
        found = sorted(next(filter(None, readings), ())) if node.value not in users else []
        found = [key for key in found if not _has_left(users[key])] or found
        if len(found) > 1:
            faults.append(Fault(node.file, node.line, f"{node.value} could be {' or '.join(found[:5])}: write the id"))
        node.value = found[0] if found else node.value


def _readings(text: str) -> Iterator[str]:
    """Also of `Bo Li <bo@example.com>`, `Bo Li (1042)`, `CN=Bo Li,OU=Staff` and `Li, Bo`."""
    yield text
    if found := re.fullmatch(r"(.*)[<(（](.+)[>)）]", text):
        yield found[2]
        text = found[1]
    elif found := re.match(r"(?i)cn=((?:\\.|[^,])+)", text):
        text = found[1].replace("\\", "")
    yield text
    yield " ".join(part.strip() for part in reversed(text.split(",")))


def _has_left(user: Node) -> bool:
    return "disabled" in user.value and user.value["disabled"].value


def _node(value: Any, file: str, line: int) -> Node:
    if isinstance(value, dict):
        value = {key: _node(item, file, line) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_node(item, file, line) for item in value]
    return Node(value, file, line)
