from textwrap import dedent

import pytest

from tests.harness import TOKEN, running_bot

DOMAIN = '''
from typing import Annotated, Literal
from pydantic import Field
from reachbot import Domain

domain = Domain("post")
LIKELY = {"tool": "parcels", "value": "id", "label": ["sender"], "for": {"cancel": {"state": "waiting"}}}
Parcel = Annotated[str, Field(pattern=r"^PK-\\d+$", json_schema_extra={"x-candidates": LIKELY})]
ROWS = [
    {"id": f"PK-{n}", "state": "waiting" if n % 2 else "gone", "sender": "Kite Toys" if n > 6 else "Birch Books"}
    for n in range(1, 10)
]

@domain.tool(action="query", examples=["list the parcels", 'parcels from "Acme"'])
async def parcels(ctx, state: Literal["waiting", "gone"] | None = None, sender: str | None = None) -> dict:
    """List parcels."""
    return {"rows": [row for row in ROWS if state in (None, row["state"]) and sender in (None, row["sender"])]}

@domain.tool(action="delete", examples=["cancel parcel PK-1", "cancel PK-1", "cancel a parcel", "cancel the parcel"])
async def cancel(ctx, parcel: Parcel) -> dict:
    """Cancel a parcel."""
    return {}
'''
CONFIG = f"""
domain_paths: [own]
tenants:
  acme:
    channels: {{api: {{type: api, token: {TOKEN}}}}}
    domains: {{post: {{}}}}
    roles: {{all: {{allow: ["*"]}}, blind: {{allow: [post.cancel]}}, temp: {{allow: ["*"]}}}}
    users:
      alice: {{name: Alice, roles: [all]}}
      bob: {{name: Bob, roles: [blind]}}
      tim: {{name: Tim, roles: [temp]}}
    guard: [{{tools: [post.parcels], for_roles: [temp], hide: [sender]}}]
"""


@pytest.fixture
async def bot(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "post.py").write_text(dedent(DOMAIN))
    async with running_bot(tmp_path, CONFIG) as bot:
        yield bot


def labels(answer):
    return [choice["label"] if isinstance(choice, dict) else choice for choice in answer.choices]


async def test_the_likely_things_are_buttons(bot):
    offered = labels(await bot.say("alice", "cancel a parcel"))
    assert offered == ["PK-1 · Birch Books", "PK-3 · Birch Books", "PK-5 · Birch Books"]
    assert (await bot.say("alice", offered[1]))["intent"]["params"] == {"parcel": "PK-3"}


async def test_another_identifier_can_still_be_typed(bot):
    await bot.say("alice", "cancel a parcel")
    assert (await bot.say("alice", "PK-9"))["intent"]["params"] == {"parcel": "PK-9"}


async def test_the_messages_own_words_narrow_them(bot):
    asked = await bot.say("alice", "cancel the parcel from Kite Toys")
    assert labels(asked) == ["PK-7 · Kite Toys", "PK-9 · Kite Toys"]
    assert "leaving out" not in asked.text


async def test_nobody_is_shown_what_they_may_not_read(bot):
    assert labels(await bot.say("bob", "cancel a parcel")) == []
    offered = labels(await bot.say("tim", "cancel a parcel"))
    assert len(offered) == 3
    assert "Birch" not in str(offered)
