"""What a database's failure means for the person who asked, and for the breaker."""

from sqlalchemy.exc import DataError, IntegrityError

from reachbot._observe.secrets import scrub
from reachbot._types.context import BackendError, ToolError
from reachbot._types.phrases import in_each_language

# By SQLSTATE, SQLite's name for the error, or MySQL's number in brackets.
_KINDS = {
    "statement_timeout": ("57014", "SQLITE_INTERRUPT", "[1317]", "[1969]", "[3024]"),
    "backend_busy": ("40", "53", "55P03", "SQLITE_BUSY", "SQLITE_LOCKED", "[1205]", "[1213]"),
    "refused": ("P0001", "[1644]"),  # Raised by a function or trigger.
    "constraint": ("[3819]", "[4025]"),
    "bad_value": ("[1267]", "[1292]", "[1300]", "[1690]"),
}
_REFUSALS = {"refused", "constraint", "bad_value"}


class SqlBackendError(BackendError):
    """The database is down, busy or slow, or cannot run the statement. `reason` is for an admin."""

    SCHEMA_STATES = frozenset(
        {"42P01", "42703", "42501", "42809", "428C9", "55000", "0A000", "SQLITE_READONLY"}
        | {f"[{number}]" for number in (1054, 1142, 1143, 1146, 1288, 1348, 1395, 1471)}
    )
    """A table or column is missing, may not be used, or cannot be updated."""

    def __init__(self, kind: str, reason: str, *, state: str = "", may_have_run: bool = False) -> None:
        super().__init__(kind.upper(), in_each_language(f"connectors.{kind}"), may_have_run=may_have_run)
        self.state = state
        self.reason = reason


class SqlRefusedError(ToolError):
    """The database works, and refused a value or a change. It opens no breaker."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(kind.upper(), in_each_language(f"connectors.{kind}", detail=reason))
        self.reason = reason


def translated(error: Exception, password: str | None) -> SqlBackendError | SqlRefusedError:
    """For a failure after which nothing was committed."""
    cause = getattr(error, "orig", None) or error
    state = str(getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", ""))
    match cause.args:
        case (int(number), str(text)):
            state = f"[{number}]"
        case _:
            text = str(cause)
    line = text.partition("\n")[0]  # Later lines may quote a row.
    reason = " ".join(scrub(line.replace(password, "***") if password else line).split())[:300]
    kind = next((kind for kind, states in _KINDS.items() if state.startswith(states)), "misconfigured")
    if getattr(error, "connection_invalidated", False):
        kind = "connection_lost"
    elif isinstance(error, IntegrityError):
        kind = "constraint"
    elif isinstance(error, DataError) or isinstance(cause, OverflowError | UnicodeError):
        kind = "bad_value"
    return SqlRefusedError(kind, reason) if kind in _REFUSALS else SqlBackendError(kind, reason, state=state)
