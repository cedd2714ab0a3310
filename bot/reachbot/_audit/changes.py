"""Changes to the config. The store holds a fingerprint of each key, so one made between two runs is seen too."""

import asyncio
import json
from collections.abc import Iterator

from pydantic import SecretStr

from reachbot._audit.chain import StoredModel
from reachbot._audit.entries import Entry, audit
from reachbot._audit.keys import Key, Keys, sealing_key
from reachbot._config.schema import Config
from reachbot._store.protocol import ABSENT, Commit, Put, TenantStore

_RECORD = "audit/config"
_MOST_NAMED = 50


class _ConfigFingerprints(StoredModel, frozen=True):
    key_id: str
    fingerprints: dict[str, str]
    """Keyed, as values hold secrets."""


async def record_change(store: TenantStore, keys: Keys, config: Config, tenant: str) -> None:
    """Log which keys differ from the config last seen, and none of their values. Raises `ConflictError`."""
    record = await store.get(_RECORD)
    known = _ConfigFingerprints.parse(record.value) if record else None
    key = sealing_key(keys)
    present = await asyncio.to_thread(_fingerprints, config, tenant, key)
    if known is None:
        entry = Entry(kind="config", status="first")
    elif known.key_id not in keys:
        entry = Entry(kind="config", status="applied", detail={"changed": "audit.key, and perhaps more"})
    else:
        before, after = known.fingerprints, present
        if known.key_id != key.id:
            after = await asyncio.to_thread(_fingerprints, config, tenant, keys[known.key_id])
        if not (changed := [name for name in before | after if before.get(name) != after.get(name)]):
            return
        more = [f"and {len(changed) - _MOST_NAMED} more"] if len(changed) > _MOST_NAMED else []
        entry = Entry(kind="config", status="applied", detail={"changed": ", ".join(changed[:_MOST_NAMED] + more)})
    now_known = _ConfigFingerprints(key_id=key.id, fingerprints=present).model_dump_json()
    # A shorter retention is how a full store gets room, and it is logged before anything is removed.
    commit = Commit(puts=[Put(_RECORD, now_known, None, record.version if record else ABSENT)], even_if_full=True)
    audit(commit, entry)
    await store.commit(commit)


def _fingerprints(config: Config, tenant: str, key: Key) -> dict[str, str]:
    return {name: key.mark(json.dumps(value, default=_as_json)) for name, value in _settings(config, tenant)}


def _settings(config: Config, tenant: str) -> Iterator[tuple[str, object]]:
    """Two levels deep. Replicas of one config may listen at different addresses."""
    shared = config.model_dump(
        exclude={"tenants": True, "server": {"host", "port"}}, exclude_unset=True, warnings=False
    )
    own = config.tenants[tenant].model_dump(exclude_unset=True, warnings=False)
    for section, value in (shared | own).items():
        if isinstance(value, dict):
            yield from ((f"{section}.{name}", item) for name, item in value.items())
        else:
            yield section, value


def _as_json(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
