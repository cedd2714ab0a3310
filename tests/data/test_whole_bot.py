"""The sample company's data, through the running bot."""

import asyncio
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from reachbot._cli.sample import write_sample
from reachbot._config.problems import ConfigError
from tests.fakes.model import FakeModel, call, say
from tests.harness import TOKEN, running_bot

OWN_MODEL = 'data: {database: "sqlite:///orders.db", model: data.yaml}'


def sample(folder, *edits):
    path = write_sample(folder)
    text = path.read_text().replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}}}")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return running_bot(folder)


def ready_model(folder, *edits):
    without_rules = ('      - {tools: ["data.*"]', '      # {tools: ["data.*"]')
    return sample(folder, (OWN_MODEL, "data: {orders: orders}"), without_rules, *edits)


def stored(folder, sql):
    with closing(sqlite3.connect(folder / "orders.db")) as connection:
        return [list(row) for row in connection.execute(sql)]


def rows(answer):
    return answer["replies"][0]["tables"][0]["rows"]


async def test_a_question_and_its_follow_ups_give_what_plain_sql_does(tmp_path):
    async with sample(tmp_path) as bot:
        sold = "SELECT buyer, round(sum(amount), 2) FROM orders WHERE state <> 'void' {} GROUP BY 1"
        sold += " ORDER BY 2 DESC LIMIT 3"
        assert rows(await bot.say("alice", "top 3 customers")) == stored(tmp_path, sold.format(""))
        answer = await bot.say("alice", "just Germany")
        assert rows(answer) == stored(tmp_path, sold.format("AND buyer IN ('Cobalt Cycles', 'Granite Tools')"))
        assert "customer country is Germany, all dates" in answer.text
        assert (await bot.say("alice", "where is SO-2025-00003")).calls == [("orders.get", "ok")]
        [*_, entry] = [each for each in await bot.audit() if each.tool == "data.query" and each.kind == "call"]
    command = [sys.executable, "-m", "reachbot", "trace", entry.trace_id]
    traced = await asyncio.to_thread(subprocess.check_output, command, cwd=tmp_path, text=True)
    assert re.search(r"(?s) sql +SELECT .*'Germany'", traced)


async def test_a_value_that_several_fit_is_asked_about(tmp_path):
    async with sample(tmp_path) as bot:
        assert len((await bot.say("alice", "how many units of Desk")).choices) == 2
        assert "product is Desk Lamp" in (await bot.say("alice", "Desk Lamp")).text


async def test_rows_mine_and_hide_hold_for_a_rep(tmp_path):
    async with sample(tmp_path) as bot:
        hers = "FROM orders JOIN customers ON name = buyer WHERE rep_id = 1"
        assert rows(await bot.say("grace", "how many orders in total")) == stored(tmp_path, f"SELECT count(*) {hers}")
        listed = await bot.say("grace", "list my customers")
        assert len(rows(listed)) == 5
        assert "redit" not in listed.text
        assert "limited to the rows you may see" in listed.text
        assert [row[-1] for row in rows(await bot.say("grace", "list the reps"))] == [1]
        assert len(rows(await bot.say("grace", "list the products"))) == 9
        assert "no rep" in (await bot.say("alice", "list my customers")).text


async def test_a_role_that_is_bound_on_orders_needs_rows_on_the_same_table(tmp_path):
    with pytest.raises(ConfigError, match=r"the role regional is bound here, but may use data\.list"):
        async with sample(tmp_path, ("[regional], rows:", "[rep], rows:")):
            pass


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("customers.rep: user", "customers.repp: user", "There are: customers.rep"),
        ("user.rep_id}, open: [products]", "user.rep_id}, open: [lines]", "lines cannot be open"),
    ],
)
async def test_a_rule_that_does_not_fit_the_model_is_a_config_error(tmp_path, old, new, said):
    with pytest.raises(ConfigError, match=said):
        async with sample(tmp_path, (old, new)):
            pass


@pytest.mark.parametrize("tools", ['["orders.*", "reports.*"]', '["orders.*", "reports.*", "data.*"]'])
async def test_the_ready_model_of_orders_is_under_that_domains_bindings(tmp_path, tools):
    edits = [('["orders.*", "reports.*"]', tools), ("{region: East}", "{region: east}")]
    async with ready_model(tmp_path, *edits) as bot:
        count = "SELECT area, count(*) FROM orders WHERE amount > 1000 {} GROUP BY 1 ORDER BY 2 DESC, 1"
        question = "number of orders with a total over 1000, per region"
        assert rows(await bot.say("alice", question)) == stored(tmp_path, count.format(""))
        assert rows(await bot.say("frank", question)) == stored(tmp_path, count.format("AND area = 'East'"))
        best = (
            "SELECT buyer, round(sum(amount), 2) FROM orders WHERE state <> 'void' GROUP BY 1 ORDER BY 2 DESC LIMIT 2"
        )
        assert rows(await bot.say("alice", "top 2 customers")) == stored(tmp_path, best)


async def test_a_binding_that_the_ready_model_cannot_apply_denies(tmp_path):
    rule = "      - {tools: [orders.list], for_roles: [support], bind: {period: \"'today'\"}}\n    schedules:"
    async with ready_model(tmp_path, ("    schedules:", rule)) as bot:
        answer = await bot.say("alice", "top 2 customers")
        assert ("data.query", "ok") not in answer.calls
        assert ("data.query", "ok") in (await bot.say("carol", "top 2 customers")).calls


async def test_a_model_learns_the_names_that_its_person_may_see_and_is_told_what_exists(tmp_path):
    async with FakeModel() as model:
        models = ("tenants:\n", f"models: {json.dumps({'main': model.settings(name='main')})}\ntenants:\n")
        async with sample(tmp_path, models) as bot:
            usa = [{"field": "customers.country", "op": "=", "value": "usa"}]
            model.script(
                call("data__query", measures=["lines.revenue"]),
                call("data__query", measures=["customers.count"], where=usa),
                say("Three."),
            )
            answer = await bot.say("grace", "give me a feel for the size of my stateside book")
    assert rows(answer) == [[3]]
    tools = json.dumps(model.requests[0]["tools"])
    assert "lines.sales" in tools
    assert not any(word in tools for word in ("credit_limit", "Birch Books", "Germany"))
    assert "There are: " in model.requests[1]["messages"][-1]["content"]
