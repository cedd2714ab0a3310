"""Languages, comparing text, and the escaping that keeps a value from being read as Markdown."""

import re
import unicodedata
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias, cast

from reachbot._types.language_packs import FALLBACK, entry, languages

if TYPE_CHECKING:
    Language: TypeAlias = Literal["en", "zh"]
else:
    # Validation and the config's schema know which packs are installed, though a type checker cannot.
    Language = Literal[languages()]
LANGUAGES = cast("tuple[Language, ...]", languages())
Localized: TypeAlias = str | Mapping[Language, str]
"""One text for everybody, or one for each language."""

LETTER = r"[^\W\d_\u3005-\u9fff]"
"""A regular expression for a letter of any script that puts spaces between its words."""
_CHINESE = re.compile(r"[\u3400-\u9fff]")
# Only what could start markup is escaped, so that the source stays readable to API clients.
_MARKUP = re.compile(
    r"""[\\`*|] | ~(?=~) | (?<=~)~ | (?<![^\W_])_ | _(?![^\W_]) | \](?=[(:])
      | <(?=[A-Za-z][\w+.-]+:|[^\s<>]+@) | &(?=\#?\w+;)""",
    re.VERBOSE,
)
_CODE_INDENT = re.compile(r"^(?: {4}| {0,3}\t)[ \t]*", re.M)
_BLOCK_START = re.compile(
    r"^([ \t]*(?:\d+(?=[.)](?:\s|$)))?)(>|#(?=#*(?:\s|$))|[-+.)](?=\s|$)|[-=](?=[-=]*\s*$))", re.M
)


def localize(text: Localized, language: Language) -> str:
    if isinstance(text, str):
        return text
    return text.get(language) or text.get(FALLBACK) or next(iter(text.values()))


def own_script(language: Language) -> re.Pattern[str] | None:
    """Finds the letters that only this language uses, if it has any."""
    script = entry(language, "language.script")
    return re.compile(script) if script else None


def has_chinese(text: str) -> bool:
    return _CHINESE.search(text) is not None


def caseless(text: str) -> str:
    """The same for text that differs only in case or width."""
    return unicodedata.normalize("NFKC", text).casefold()


def escape_markdown(text: str) -> str:
    """Return Markdown that shows `text` literally."""
    text = _CODE_INDENT.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n"))
    return _BLOCK_START.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


class Markdown(str):
    """Markup that is already safe, which phrases and templates do not escape again."""

    __slots__ = ()
