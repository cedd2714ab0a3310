"""What a failed call means for the outbox, and for `reach check`."""

from collections.abc import Iterator
from contextlib import contextmanager

from loguru import logger

from reachbot import SendError, UnavailableError


@contextmanager
def store_errors() -> Iterator[None]:
    """A send that needs the channel's state waits for the store to return."""
    try:
        yield
    except UnavailableError as error:
        raise SendError("never_sent", str(error)) from None


@contextmanager
def text_if_refused() -> Iterator[None]:
    """Cards and files need permissions that text does not, so whatever refuses one may still take the text."""
    try:
        yield
    except SendError as error:
        if error.fate == "refused":
            error.fate = "bad_content"
        raise


def required(value: object, name: str) -> str:
    """A field of the answer to a call that is safe to repeat."""
    if not (isinstance(value, str) and value):
        raise SendError("never_sent", f"the platform's answer has no `{name}`")
    return value


def as_problem(platform: str, error: SendError) -> str:
    return str(error) if error.fate == "refused" else f"{platform} cannot be reached: {error}"


def warn_of_scope(platform: str, scope: str, loss: str) -> None:
    """For a scope that the bot can work without, so that `check` passes."""
    logger.warning("{} has not granted the scope {}, so {}. The rest works without it", platform, scope, loss)
