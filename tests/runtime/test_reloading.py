import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from pydantic import BaseModel

from reachbot import Domain, ToolContext
from reachbot._config.problems import ConfigError
from tests.desk import config, plant, tenant
from tests.fakes.slack import FakeSlack
from tests.harness import Api, running_bot, until

PROMOTED = ("bob: {roles: [staff]}", "bob: {roles: [support]}")


async def test_a_saved_edit_takes_effect_and_is_audited(tmp_path, desk):
    async with running_bot(tmp_path, config()) as bot:
        assert (await bot.say("bob", "close ticket T-1")).calls == [("tickets.close", "denied")]
        (tmp_path / "reach.yaml").write_text(config().replace(*PROMOTED))
        (entry,) = await until(lambda: bot.audit("kind:config", "status:applied"))
        assert entry.detail["changed"] == "users.bob"
        assert (await bot.say("bob", "close ticket T-1")).calls == [("tickets.close", "pending")]


@pytest.mark.parametrize(
    "mistake", ["{tools: [tickets.get], denny: true}", "{tools: [tickets.get], bind: {team: user.id}}"]
)
async def test_a_broken_edit_is_reported_and_none_of_it_is_in_force(tmp_path, desk, mistake):
    async with running_bot(tmp_path, config()) as bot:
        broken = config(mistake).replace(*PROMOTED)
        (tmp_path / "reach.yaml").write_text(broken)
        line = next(number for number, text in enumerate(broken.splitlines(), 1) if mistake in text)
        assert f"reach.yaml:{line}" in (await bot.heard("erin", "not in force"))["text"]
        assert (await bot.say("bob", "close ticket T-1")).calls == [("tickets.close", "denied")]
        assert "reach_config_in_force 0" in await (await bot.http.get(f"{bot.url}/metrics")).text()


async def test_tenants_come_and_go_without_a_restart(tmp_path, desk):
    async with running_bot(tmp_path, config()) as bot:
        globex, added = Api(bot.http, bot.url, "globex"), tenant("globex")
        await bot.edit("tenants:", "tenants:" + added)
        assert "of globex" in (await globex.say("bob", "show ticket T-1")).text
        await bot.edit(added, "")
        assert (await globex.say("bob", "show ticket T-1")).status == 401


async def test_a_domains_resources_last_as_long_as_its_settings(tmp_path, desk):
    events = []

    class Settings(BaseModel):
        name: str

    @asynccontextmanager
    async def lifespan(settings):
        events.append(f"open {settings.name}")
        yield settings.name.upper()
        events.append(f"close {settings.name}")

    domain = Domain("vault", settings=Settings, lifespan=lifespan)
    plant(tmp_path, domain)

    @domain.tool(action="query", examples=["peek into the vault"])
    async def peek(ctx: ToolContext):
        return ctx.resources

    async with running_bot(
        tmp_path, config().replace("{tickets: {}}", "{tickets: {}, safe: {use: vault, name: a}}")
    ) as bot:
        await bot.edit(*PROMOTED)
        assert events == ["open a"]
        await bot.edit("name: a", "name: b")
        answer = await bot.say("erin", "peek into the vault")
        assert (answer.calls, answer.text) == ([("safe.peek", "ok")], "B")
        with pytest.raises(ConfigError):
            await bot.edit("name: b}", "name: c}, nope: {}")
    assert sorted(events) == ["close a", "close b", "close c", "open a", "open b", "open c"]


async def test_a_channel_that_is_removed_while_down_leaves_no_gauge_to_alert_on(tmp_path, desk):
    async with FakeSlack() as slack:
        slack.answers["auth.test"] = lambda: web.json_response({"ok": False, "error": "invalid_auth"})
        settings = {"type": "slack", "bot_token": "xoxb-revoked", "signing_secret": "signing", "api_url": slack.url}
        entry = f"channels:\n      broken: {json.dumps(settings)}"
        down = 'reach_channel_up{channel="broken",tenant="acme"} 0'
        async with running_bot(tmp_path, config()) as bot:

            async def shown():
                return down in await (await bot.http.get(f"{bot.url}/metrics")).text()

            await bot.edit("channels:", entry)
            await until(shown)
            await bot.edit(entry, "channels:")
            assert not await shown()
