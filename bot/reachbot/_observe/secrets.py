"""Keeps known secrets out of any text that leaves the process."""

import json
import re
import threading
from urllib.parse import quote, unquote

MASK = "[hidden]"
_SHORTEST = 6  # Anything shorter also occurs in ordinary text.
_MOST_LASTING = 8192
_MOST_PASSING = 512

_UNSET_VARIABLE = re.compile(r"\$\{\w+\}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"]{0,256}:)([^\s/\"]{1,512})(?=@)")
_REPLY_URL = re.compile(
    r"(hooks\.slack(?:-gov)?\.com/|/open-apis/bot/v2/hook/|/robot/send(?:BySession)?\?|/cgi-bin/(?:webhook/send|aibot/response)\?)"
    r"[^\s\"'<>\\)]+"
)
_CREDENTIAL = re.compile(
    r"([?&][\w.-]{0,32}(?i:token|secret|key|password|ticket|session|sig|sign|signature|credential|code)="
    r"|Bearer (?=\S{8})|Basic (?=[\w+/=]{16})|/bot(?=\d+(?::|%3A)))[^\s\"'<>\\&]+"
)


class _Known:
    """One for the process, like the logger that it protects. Readers take no lock."""

    def __init__(self) -> None:
        self.all: tuple[str, ...] = ()
        self._lasting: dict[str, None] = {}
        self._passing: dict[str, None] = {}
        self._lock = threading.Lock()

    def add(self, forms: set[str], lasting: bool) -> None:
        pool, most = (self._lasting, _MOST_LASTING) if lasting else (self._passing, _MOST_PASSING)
        with self._lock:
            for form in forms:
                pool.pop(form, None)
                pool[form] = None
            while len(pool) > most:
                del pool[next(iter(pool))]
            self.all = (*self._lasting, *self._passing)


_known = _Known()


def hide(value: str, *, lasting: bool = False) -> None:
    """Mask `value` from now on, also as a URL, JSON or a repr spells it.

    The oldest values are forgotten in the end. The config's are `lasting`: no run of short-lived tokens displaces them.
    """
    value = value.strip()
    if len(value) >= _SHORTEST and not _UNSET_VARIABLE.fullmatch(value):
        spellings = {json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value)}
        _known.add({value, quote(value, safe="", errors="replace"), *(text[1:-1] for text in spellings)}, lasting)


def hide_url_passwords(text: str) -> None:
    for _, password in _URL_PASSWORD.findall(text):
        hide(password, lasting=True)
        hide(unquote(password), lasting=True)


def scrub(text: str) -> str:
    """Without hidden values, passwords in URLs and platforms' reply URLs. Other links keep working."""
    for secret in sorted([secret for secret in _known.all if secret in text], key=len, reverse=True):
        text = text.replace(secret, MASK)
    if "://" in text:
        text = _REPLY_URL.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))
    return text


def scrub_record(text: str) -> str:
    """For logs and spans, where no link needs to work: also without whatever looks like a credential."""
    return _CREDENTIAL.sub(rf"\1{MASK}", scrub(text))
