"""Personal tokens, which open the MCP route and nothing else. The store holds only their digests."""

import re
import secrets

from pydantic import BaseModel

from reachbot._audit.entries import Entry, audit
from reachbot._config.mcp import McpChannelSettings
from reachbot._store.protocol import Commit, Put
from reachbot._turn.assistant import Assistant
from reachbot._types.digest import digest
from reachbot._types.origin import personal_key
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.text import Language

PREFIX = "reach_"
MOST_TOKENS = 20
# The first half names the person, so that their tokens are erased with them.
_TOKEN = re.compile(rf"{PREFIX}((?:[0-9a-f]{{2}}){{1,400}})_[0-9a-f]{{48}}")
_KIND = "token"
_ID_LENGTH = 10


class NoTokenError(Exception):
    """Why a token cannot be made."""

    def __init__(self, phrase: str, **values: object) -> None:
        super().__init__(plain(phrase, "en", **values))
        self._phrase, self._values = phrase, values

    def in_words(self, language: Language) -> str:
        return plain(self._phrase, language, **self._values)


class AccessToken(BaseModel, frozen=True):
    """What is kept of a personal token."""

    id: str
    """Names it in lists and in the audit log."""
    name: str
    email: str
    """The holder's when it was made, so that a newcomer who is given their id does not inherit it."""
    created: float
    expires: float


def mcp_channel(assistant: Assistant) -> tuple[str, McpChannelSettings] | None:
    """The first channel of type `mcp`."""
    settings = assistant.channel_settings.items()
    return next(((name, each) for name, each in settings if isinstance(each, McpChannelSettings)), None)


async def create(
    assistant: Assistant, person: Person, *, name: str, life: float | None, by: str
) -> tuple[str, AccessToken]:
    """The token itself cannot be had again. Raises `NoTokenError`."""
    if not (channel := mcp_channel(assistant)):
        raise NoTokenError("mcp.no_channel")
    if not (person.roles and person.id in assistant.directory.people):
        raise NoTokenError("mcp.unlisted")
    longest = channel[1].token_life
    if not 0 < (life := longest if life is None else life) <= longest:
        raise NoTokenError("mcp.too_long", days=f"{longest / 86400:g}")
    if len(await tokens_of(assistant, person.id)) >= MOST_TOKENS:
        raise NoTokenError("mcp.too_many", count=MOST_TOKENS)
    token, now = f"{PREFIX}{person.id.encode().hex()}_{secrets.token_hex(24)}", assistant.clock()
    label = "".join(filter(str.isprintable, " ".join(name.split())))[:60]
    kept = AccessToken(id=digest(token)[:_ID_LENGTH], name=label, email=_email(person), created=now, expires=now + life)
    commit = Commit(puts=[Put(personal_key(person.id, _KIND, digest(token)), kept.model_dump_json(), life)])
    await _record(assistant, commit, "token_issued", person.id, kept.id, by)
    return token, kept


async def tokens_of(assistant: Assistant, person_id: str) -> list[AccessToken]:
    records = await assistant.store.list(personal_key(person_id, _KIND))
    tokens = (AccessToken.model_validate_json(record.value) for record in records)
    return sorted((each for each in tokens if assistant.clock() < each.expires), key=lambda each: each.created)


async def revoke(assistant: Assistant, person_id: str, token_id: str, *, by: str) -> bool:
    """False if the person has no such token."""
    if not re.fullmatch(rf"[0-9a-f]{{{_ID_LENGTH}}}", token_id):
        return False
    if records := await assistant.store.list(personal_key(person_id, _KIND, token_id)):
        commit = Commit(puts=[Put(record.key, None, None) for record in records])
        await _record(assistant, commit, "token_revoked", person_id, token_id, by)
    return bool(records)


async def holder(assistant: Assistant, token: str) -> Person | None:
    """As the directory has them now, so a leaver's token is worth nothing."""
    if not (parts := _TOKEN.fullmatch(token)):
        return None
    person = assistant.directory.people.get(bytes.fromhex(parts[1]).decode(errors="replace"))
    if not (person and person.roles):
        return None
    if not (record := await assistant.store.get(personal_key(person.id, _KIND, digest(token)))):
        return None
    kept = AccessToken.model_validate_json(record.value)
    return person if assistant.clock() < kept.expires and kept.email == _email(person) else None


async def _record(assistant: Assistant, commit: Commit, status: str, person_id: str, token_id: str, by: str) -> None:
    commit.critical = True
    audit(commit, Entry(kind="security", status=status, user=person_id, detail={"by": by, "id": token_id}))
    await assistant.store.commit(commit)


def _email(person: Person) -> str:
    return (person.email or "").lower()
