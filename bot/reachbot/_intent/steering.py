"""Rules that spot text which tries to give the bot orders of its own. Each pack's `steering.toml` lists them.

They only make the bot more careful. Permissions and confirmations never depend on them.
"""

import re
import unicodedata

from reachbot._intent.words import visible
from reachbot._types.language_packs import entry, languages, pattern

_MAX_TEXT = 200_000
_HINTS: list[tuple[str, str]] = [
    (hint, rule)
    for language in languages()
    for rule, hints in (entry(language, "steering.hints") or {}).items()
    for hint in hints.split()
]


def steering(text: str) -> str | None:
    """The name of the first rule that a message or a tool's result trips."""
    text = unicodedata.normalize("NFKC", visible(text[:_MAX_TEXT])).lower().replace("’", "'").replace("\\n", "\n")
    hinted = dict.fromkeys([rule for hint, rule in _HINTS if hint in text])
    if not hinted:
        return None
    text = re.sub(r"[ \t*`]{2,}|[\t*`]", " ", text)
    flowing = re.sub(r" ?\n\s*", " ", text)
    for name in hinted:
        if pattern(f"steering.{name}").search(text if name == "forged_markup" else flowing):
            return name
    return None
