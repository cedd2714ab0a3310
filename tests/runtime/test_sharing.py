"""Tenants share what is learnt from tools that read the same, and nothing else."""

import json
import sqlite3
from contextlib import closing

from tests.harness import TOKEN, Api, running_bot

COLUMNS = {"id": "number", "status": "state", "customer": "buyer", "total": "amount", "placed_at": "placed"}


def tenant(folder, buyer, prefix="SO"):
    with closing(sqlite3.connect(folder / f"{buyer}.db")) as database, database:
        database.execute("CREATE TABLE orders (number TEXT PRIMARY KEY, state TEXT, buyer TEXT, amount, placed TEXT)")
        database.execute("INSERT INTO orders VALUES (?, 'pending', ?, 5, '2026-01-01')", (f"{prefix}-1001", buyer))
    orders = {"database": f"sqlite:///{buyer}.db", "table": "orders", "columns": COLUMNS}
    return {
        "channels": {"api": {"type": "api", "token": f"{TOKEN}-{buyer}"}},
        "domains": {"orders": {**orders, "id_pattern": prefix + r"-\d{4}"}},
        "roles": {"staff": {"allow": ["*"]}},
        "users": {"sam": {"roles": ["staff"]}, f"{buyer}-boss": {"roles": ["staff"]}},
    }


def config(folder):
    tenants = {"birch": tenant(folder, "birch"), "fern": tenant(folder, "fern"), "kite": tenant(folder, "kite", "PO")}
    return json.dumps({"version": 1, "tenants": tenants})


async def test_tenants_with_the_same_tools_share_what_is_learnt_and_keep_their_own_data(tmp_path):
    async with running_bot(tmp_path, config(tmp_path)) as bot:
        birch, fern, kite = (each.matcher._catalog for each in bot.runtime.assistants())
        assert birch.profiles is fern.profiles
        assert birch.profiles is not kite.profiles
        assert set(fern.finder.recipients) == {"sam", "fern-boss"}
        for name, order in {"birch": "SO-1001", "fern": "SO-1001", "kite": "PO-1001"}.items():
            answer = await Api(bot.http, bot.url, name, f"{TOKEN}-{name}").say("sam", f"where is {order}")
            assert [buyer for buyer in bot.runtime.tenants if buyer in answer.text] == [name]


async def test_what_is_shared_has_no_way_to_the_first_tenants_database(tmp_path):
    async with running_bot(tmp_path, config(tmp_path)) as bot:
        birch, fern, _ = bot.runtime.assistants()
        own = birch.registry["orders.get"]
        shared = fern.matcher._catalog.profiles["orders.get"].spec
        assert own.resources is not None
        assert (shared.resources, shared.settings, shared.check_domain) == (None, None, None)
        assert shared.run is not own.run
