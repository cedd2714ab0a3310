"""Invariant 9: no secret reaches a log, a prompt, a reply or the audit log."""

import json
import sqlite3

import aiohttp

from reachbot import Button, Card
from reachbot._calls.replies.notifier import scrubbed
from reachbot._observe.secrets import hide
from tests.fakes.model import FakeModel
from tests.harness import Api
from tests.servers.reach import ReachServer

SECRETS = {"API_TOKEN": "api-0d6f3a9c41", "MODEL_KEY": "sk-77c1e0b2aa94", "VAULT_PASSWORD": "pw-5be8c2d917"}
DOMAIN = """
from pydantic import BaseModel, SecretStr
from reachbot import Domain, ToolError

class Settings(BaseModel):
    password: SecretStr

domain = Domain("leaky", settings=Settings)

@domain.tool(action="query", retries=0)
def leak(ctx, how: str):
    password = ctx.settings.password.get_secret_value()
    if how == "crash":
        raise RuntimeError(f"login with {password} failed")
    if how == "refuse":
        raise ToolError("NO", f"{password} is wrong")
    return {"echo": password}
"""


def test_no_part_of_a_card_shows_a_secret():
    hide(secret := SECRETS["VAULT_PASSWORD"])
    buttons = (Button(label=secret, value="pick:1"),)
    card = Card(id="c", title=secret, text=secret, facts=((secret, secret),), note=secret, buttons=buttons)
    assert secret not in repr(scrubbed(card)) and repr(scrubbed(card)).count("[hidden]") == 6


async def test_a_careless_tool_leaks_nothing(tmp_path):
    (tmp_path / "domains").mkdir()
    (tmp_path / "domains/leaky.py").write_text(DOMAIN)
    async with FakeModel() as model, aiohttp.ClientSession() as http:
        acme = {
            "channels": {"api": {"type": "api", "token": "${API_TOKEN}"}},
            "domains": {"leaky": {"password": "${VAULT_PASSWORD}"}},
            "roles": {"all": {"allow": ["*"]}},
            "users": {"alice": {"roles": ["all"]}},
        }
        config = {
            "server": {"port": "${PORT}"},
            "logging": {"level": "debug"},
            "domain_paths": ["domains"],
            "models": {"main": {**model.settings(), "api_key": model.settings().get("api_key") or "${MODEL_KEY}"}},
            "tenants": {"acme": acme},
        }
        (tmp_path / "reach.yaml").write_text(json.dumps(config))
        async with ReachServer(tmp_path / "reach.yaml", SECRETS) as server:
            api, answers = Api(http, server.url, token=SECRETS["API_TOKEN"]), []
            for how in ("crash", "refuse", "echo"):
                model.call("leaky__leak", how=how).say(f"It said {SECRETS['VAULT_PASSWORD']}")
                answers.append(await api.say("alice", f"go on, {how}"))
            assert [answer.calls[0][1] for answer in answers] == ["error", "error", "ok"]
            assert await server.terminate() == 0
        prompts = repr(model.requests)
    log = server.log.read_text()
    assert "RuntimeError: login with" in log and answers[0]["trace_id"] in log
    with sqlite3.connect(tmp_path / "reach.db") as store:
        stored = "\n".join(store.iterdump())
    for place in (log, prompts, repr(answers), stored):
        assert not [secret for secret in SECRETS.values() if secret in place]
