"""`${NAME}`: from the environment, then `.env`, then the vault."""

import io
import os
import re
from functools import cached_property

from dotenv.parser import parse_stream

from reachbot._config import vault
from reachbot._config.document import Fault, UnreadableError
from reachbot._config.sources import Sources
from reachbot._observe.secrets import hide

# Jinja after a dollar sign, as in `${{ result.total }}`, is no reference.
_REFERENCE = re.compile(r"\$(\$?)\{(?![{%#])([^{}]*)\}")
_SECRET_NAME = re.compile(r"secret|passw|authorization|cookie|(token|key|pass|pwd|credentials?)$", re.IGNORECASE)


class VariableError(Exception):
    pass


class Variables:
    def __init__(self, sources: Sources, faults: list[Fault]) -> None:
        self._sources = sources
        self._dotenv: dict[str, str | None] = {}
        path = sources.folder / ".env"
        try:
            text = (b"" if path.is_dir() else sources.read(path) or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UnreadableError(Fault(".env", 0, "this is not UTF-8 text: save the file as UTF-8")) from None
        for entry in parse_stream(io.StringIO(text, newline=None)):
            written = entry.original.string
            line = entry.original.line + written[: -len(written.lstrip())].count("\n")
            if entry.error or (entry.value or "").startswith(("“", "‘")):
                faults.append(Fault(".env", line, "write NAME=value, with straight quotes if any"))
            elif entry.key:
                self._dotenv[entry.key] = entry.value

    def substitute(self, text: str, key: str) -> str:
        """`key` is the config key that holds the text."""
        return _REFERENCE.sub(lambda match: match[0][1:] if match[1] else self._value(match[2].strip(), key), text)

    def _value(self, name: str, key: str) -> str:
        if not vault.NAME.fullmatch(name):
            raise VariableError("write ${NAME} with only a name inside, or $${ for the characters themselves")
        if value := os.environ.get(name) or self._dotenv.get(name):
            if _SECRET_NAME.search(key) or _SECRET_NAME.search(name):
                hide(value, lasting=True)
            return value
        try:
            if name in self._sealed:
                hide(value := vault.unseal(name, self._sealed[name]), lasting=True)
                return value
        except vault.VaultError as error:
            raise VariableError(str(error)) from None
        raise VariableError(
            f"${{{name}}} is not set, or is empty: set it in the environment, .env or the vault (`reach secret set`)"
        )

    @cached_property
    def _sealed(self) -> dict[str, str]:
        return vault.parse(self._sources.read(self._sources.folder / vault.FILE_NAME))
