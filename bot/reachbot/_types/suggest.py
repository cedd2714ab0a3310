"""The likely fix for a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_COMPARED = 500
_MOST_LISTED = 30


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_folded = {each.casefold(): each for each in known}
    return next((by_folded[each] for each in get_close_matches(name.casefold(), by_folded, n=1)), None)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause to end an error with, or nothing."""
    meant = nearest(name, known)
    return f"; did you mean {meant}?" if meant else ""


def suggestion_or_list(name: str, known: Iterable[str], kind: str) -> str:
    """The same clause or, if no name is near, one that lists them as `kind`, a plural."""
    names = sorted(known)
    if not names:
        return f"; there are no {kind}"
    if len(names) <= _MOST_COMPARED and (hint := suggestion(name, names)):
        return hint
    return f"; the {kind} are {', '.join(names[:_MOST_LISTED])}{', …' * (len(names) > _MOST_LISTED)}"
