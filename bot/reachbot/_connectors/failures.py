"""How a connector fails. Each function says what may have happened to a write."""

from reachbot._config.connectors import KnownError
from reachbot._observe.secrets import scrub
from reachbot._types.context import BackendError, ToolError
from reachbot._types.phrases import in_each_language


def refusal(entry: str, /, **values: object) -> ToolError:
    """The system works, and said no."""
    return ToolError(entry.upper(), in_each_language(f"connectors.{entry}", **values))


def not_run(entry: str, /, **values: object) -> BackendError:
    return BackendError(entry.upper(), in_each_language(f"connectors.{entry}", **values), may_have_run=False)


def may_have_run(entry: str, /, **values: object) -> BackendError:
    return BackendError(entry.upper(), in_each_language(f"connectors.{entry}", **values), may_have_run=True)


def known(error: KnownError, usual: ToolError) -> ToolError:
    """The admin's wording for a failure that would have been `usual`."""
    code = error.code or usual.code
    if error.means is None and isinstance(usual, BackendError):
        return BackendError(code, error.message, may_have_run=usual.may_have_run)
    if error.means in {None, "refused"}:
        return ToolError(code, error.message)
    return BackendError(code, error.message, may_have_run=error.means == "unknown")


def quoted(text: object, limit: int = 300) -> str:
    """A system's own words, fit to pass on."""
    return " ".join(scrub(str(text)[: limit * 20]).split())[:limit]
