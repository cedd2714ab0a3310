"""Passwords that people type into a message, which no tool's schema marks as sensitive."""

import re
from collections.abc import Sequence

from reachbot._audit.entries import MASK
from reachbot._types.language_packs import any_of, listed
from reachbot._types.text import escape_markdown

_WORD = re.compile(r"[!-~]{4,}")
_SECRET_LOOKING = re.compile(r"(?=.*\d)|(?=.*[A-Za-z]).+[^\w.,?'\"-]")


def without_credentials(message: str, others: Sequence[str] = ()) -> list[str]:
    """The message and the other texts, such as its replies, without what the message gives as a password or key."""
    if not any_of("feedback.credential_name").search(message):
        return [message, *others]
    name = f"(?:{any_of('feedback.credential_name').pattern})"
    given = {
        match["value"].strip()
        for wording in listed("feedback.credential_given")
        for match in re.finditer(wording.replace("{name}", name), message, re.I)
    } - {"", MASK}
    # A reply may repeat single words of it.
    given |= {word for value in given for word in _WORD.findall(value) if _SECRET_LOOKING.match(word)}
    given |= {value.split()[0].rstrip(".,;!?") for value in given} - {""}
    if not given:
        return [message, *others]
    spellings = sorted({*given, *map(escape_markdown, given)}, key=len, reverse=True)
    pattern = re.compile(f"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, spellings))})(?![A-Za-z0-9])", re.I)
    return [pattern.sub(MASK, text) for text in (message, *others)]
