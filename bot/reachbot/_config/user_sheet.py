"""`users` from a CSV file, such as a personnel system exports."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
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
_KNOWN = (*_SINGLE, *_LISTS, "department", "disabled", "active")


def read_users(data: bytes, file: str, faults: list[Fault], *, channels: Collection[str]) -> Node:
    """As the same people would be written in YAML. Raises `UnreadableError`."""
    try:
        rows = text_rows(File(name=file, media_type="text/csv", content=data), _MOST_PEOPLE)
    except ToolError as error:
        raise UnreadableError(Fault(file, 0, localize(error.message, "en"))) from None
    heading = _heading(rows, file)
    columns = [_column(cell.text, channels) for cell in heading.cells]
    if repeated := next((each for at, each in enumerate(columns) if each and each in columns[:at]), None):
        raise UnreadableError(Fault(file, heading.line, f"two columns hold {repeated}: remove one"))
    users: dict[str, Node] = {}
    for row in (row for row in rows if row.line > heading.line and row.cells != heading.cells and not _is_footer(row)):
        try:
            key, user = _user(columns, row)
            if key in users:
                raise ValueError(f"{key} is on line {users[key].line} too")
            users[key] = _node(user, file, row.line)
        except ValueError as error:
            faults.append(Fault(file, row.line, str(error)))
    if not (users or faults):
        raise UnreadableError(Fault(file, heading.line, "there are headings, and no people under them"))
    _name_by_id(users, faults)
    return Node(users, file, heading.line)


def _heading(rows: list[SheetRow], file: str) -> SheetRow:
    def known(row: SheetRow) -> set[str]:
        return {_column(cell.text, ()) for cell in row.cells}.intersection(_KNOWN)

    candidates = [row for row in rows[: MOST_TITLE_ROWS + 1] if known(row) & {"id", "email"}]
    if not candidates:
        raise UnreadableError(Fault(file, 0, "no row has the heading id or email, one of which is needed"))
    return max(candidates, key=lambda row: len(known(row)))


def _is_footer(row: SheetRow) -> bool:
    first = caseless(next(cell.text for cell in row.cells if cell.text) if row.filled else "```").rstrip(":")
    return first == "```" or first in listed("user_sheet.total")


def _column(heading: str, channels: Collection[str]) -> str:
    """A key of a user, `accounts.<channel>` or `attributes.<name>`."""
    plain = " ".join(re.split(r"[\s_-]+", caseless(heading).strip(" *:")))
    if known := next((key for key in _KNOWN if plain in listed(f"user_sheet.{key}")), None):
        return known
    for channel in channels:
        if re.fullmatch(rf"(accounts?[. ])?{re.escape(re.sub('[_-]', ' ', channel.lower()))}( id| account)?", plain):
            return f"accounts.{channel}"
    if plain.startswith("accounts."):
        return plain
    return plain and "attributes." + plain.removeprefix("attributes.").replace(" ", "_")


def _user(columns: list[str], row: SheetRow) -> tuple[str, dict[str, Any]]:
    if any(cell.text for cell in row.cells[len(columns) :]):
        raise ValueError("this row has more cells than there are headings: put quotes around a cell with a comma in it")
    cells = {column: cell.text for column, cell in zip(columns, row.cells, strict=False) if column and cell.text}
    if not (key := cells.pop("id", "") if "id" in columns else cells.get("email", "").lower()):
        raise ValueError(f"this row has no {'id' if 'id' in columns else 'email'}")
    user: dict[str, Any] = {"groups": [EVERYONE], "accounts": {}, "attributes": {}}
    for column, text in cells.items():
        section, _, name = column.partition(".")
        if name:
            user[section][name] = _attribute(text) if section == "attributes" else text
        elif column in _LISTS:
            user[column] = [*user.get(column, ()), *_items(text, column)]
        elif column == "department":
            user["groups"].append(text)
            user["attributes"][column] = text
        elif column in ("disabled", "active"):
            user["disabled"] = _is_disabled(column, text) or user.get("disabled", False)
        else:
            user[column] = text
    return key, user


def _items(text: str, column: str) -> Iterator[str]:
    return filter(None, map(str.strip, re.split(r"[,;|，；、\n\s]" if column == "roles" else r"[,;|，；、\n]", text)))


def _attribute(text: str) -> str | int | float:
    """A plain number is one, as in YAML. `007` and `1,500` stay text, and a rule that takes them for numbers denies."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?(0|[1-9][0-9]{0,9})\.[0-9]{1,2}", text) else text


def _is_disabled(column: str, text: str) -> bool:
    word = caseless(text)
    if word in listed("user_sheet.yes") + listed("user_sheet.no"):
        return (word in listed("user_sheet.yes")) == (column == "disabled")
    if word in listed("user_sheet.present") + listed("user_sheet.gone"):
        return word in listed("user_sheet.gone")
    raise ValueError(f"{column}: write yes or no, or active or inactive, in place of {text[:40]}")


def _name_by_id(users: dict[str, Node], faults: list[Fault]) -> None:
    """Exports name a manager by address or by name as often as by id."""
    named: dict[str, set[str]] = defaultdict(set)
    for key, user in users.items():
        for name in (key, *(user.value[field].value for field in ("email", "name") if field in user.value)):
            named[caseless(name)].add(key)
    for node in (
        user.value[field] for user in users.values() for field in ("manager", "deputy") if field in user.value
    ):
        found = sorted(named.get(caseless(node.value), ())) if node.value not in users else []
        if len(found) > 1:
            faults.append(Fault(node.file, node.line, f"{node.value} could be {' or '.join(found[:5])}: write the id"))
        node.value = found[0] if found else node.value


def _node(value: Any, file: str, line: int) -> Node:
    if isinstance(value, dict):
        value = {key: _node(item, file, line) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_node(item, file, line) for item in value]
    return Node(value, file, line)
