"""One-use links and browser sessions. They are in the store, so any replica honours them, and only as digests."""

import re
import secrets
from typing import Literal, TypeAlias

from pydantic import BaseModel

from reachbot._audit.entries import MASK, Entry, audit
from reachbot._config.web import WebSettings
from reachbot._store.protocol import Commit, ConflictError, Put
from reachbot._turn.assistant import Assistant
from reachbot._types.digest import digest
from reachbot._types.origin import personal_key
from reachbot._types.people import Person

Kind: TypeAlias = Literal["link", "sign-in"]

# The first half names the person, so that their passes are erased with them.
_TOKEN = re.compile(r"((?:[0-9a-f]{2}){1,400})-[0-9a-f]{48}")
# Whole runs of hex digits, since searching for `_TOKEN` would start again at each digit.
_TOKENS_IN_TEXT = re.compile(r"(?<![0-9a-f])[0-9a-f]{2,}+(?:-[0-9a-f]{48,}+)+")


class NoLinkError(Exception):
    """Its argument is the phrase that says why."""


class LoginToken(BaseModel, frozen=True):
    person_id: str
    account: str
    """What the web channel knows them by."""
    expires: float


def web_channel(assistant: Assistant) -> tuple[str | None, WebSettings]:
    """The first web channel. A tenant with none still has a console, on the default settings."""
    own = ((name, each) for name, each in assistant.channel_settings.items() if isinstance(each, WebSettings))
    return next(own, (None, WebSettings()))


def issue(assistant: Assistant, commit: Commit, kind: Kind, person_id: str, account: str, life: float) -> str:
    token = f"{person_id.encode().hex()}-{secrets.token_hex(24)}"
    issued = LoginToken(person_id=person_id, account=account, expires=assistant.clock() + life)
    commit.puts.append(Put(_key(kind, token), issued.model_dump_json(), life))
    return token


async def look_up(assistant: Assistant, kind: Kind, token: str, *, use_up: bool = False) -> LoginToken | None:
    """Of several who use up one pass at once, one gets it."""
    if not (_TOKEN.fullmatch(token) and (record := await assistant.store.get(_key(kind, token)))):
        return None
    if use_up:
        try:
            await assistant.store.commit(Commit(puts=[Put(record.key, None, None, record.version)], critical=True))
        except ConflictError:
            return None
    found = LoginToken.model_validate_json(record.value)
    return found if assistant.clock() < found.expires else None


def new_link(assistant: Assistant, commit: Commit, person: Person, *, by: str, trace_id: str = "") -> str:
    """The token is in the fragment, which neither a link scanner nor a proxy's log gets to see."""
    (channel, settings), server = web_channel(assistant), assistant.config.server
    if not (person.roles and person.id in assistant.directory.people):
        raise NoLinkError("web.link_unlisted")
    if not (channel or assistant.directory.reads_console(person)):
        raise NoLinkError("web.link_no_chat")
    if not (server.public_url or server.port):
        raise NoLinkError("web.link_no_address")
    host = "localhost" if server.host in ("0.0.0.0", "::", "::1", "") else server.host
    site = server.public_url or f"http://{f'[{host}]' if ':' in host else host}:{server.port}"
    token = issue(assistant, commit, "link", person.id, person.id, settings.link_life)
    audit(commit, Entry(kind="security", status="link_issued", trace_id=trace_id, user=person.id, detail={"by": by}))
    return f"{site.rstrip('/')}/{'chat' if channel else 'admin'}/{assistant.name}/link#{token}"


def without_tokens(text: str) -> str:
    return _TOKENS_IN_TEXT.sub(MASK, text)


def _key(kind: Kind, token: str) -> str:
    return personal_key(bytes.fromhex(token.partition("-")[0]).decode(errors="replace"), kind, digest(token))
