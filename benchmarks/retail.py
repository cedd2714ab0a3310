"""A table that was not made for the bot, mapped only by config and asked about through a fake of Slack.

python benchmarks/retail.py orders.csv

The file holds the orders of tau2-bench's retail domain (Sierra Research, MIT licence), one a row, under the headings
order_no, buyer, us_state, state, amount and tracking_no. It prints what the bot said, first with no model and then with
a scripted one, checks each answer against the file, and exits with 1 if any is wrong.
"""

import argparse
import asyncio
import csv
import json
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random
from textwrap import indent

from loguru import logger

sys.path.insert(0, str(Path(__file__).parents[1]))

from reachbot.testing import eventually
from tests.fakes.model import FakeModel, call
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot

HEADINGS = ("order_no", "buyer", "us_state", "state", "amount", "tracking_no")
STATUSES = {"pending": "pending", "processed": "shipped", "delivered": "delivered", "cancelled": "cancelled"}
ORDERS = {
    "database": "sqlite:///shop.db",
    "table": "orders",
    "id_pattern": r"#W\d{7}",
    "currency": "USD",
    "columns": {"id": "order_no", "status": "state", "customer": "buyer", "total": "amount"}
    | {"region": "us_state", "tracking": "tracking_no"},
    "statuses": {status: [word] for word, status in STATUSES.items()},
    "writes": True,
}
WAYS_TO_ASK = (
    lambda number: f"where is order {number}?",
    lambda number: f"status of {number.lower()}",
    lambda number: f"what happened to {number[1:]}",
    lambda number: f"can you check `{number}` please",
    lambda number: f"查一下订单{number}的状态",
    lambda number: f"订单{''.join(chr(ord(character) + 0xFEE0) for character in number)}到哪了？",
    lambda number: number,
)


class ScriptedModel(FakeModel):
    """It makes the call that it is given, and then words the result that the bot showed it."""

    def __init__(self):
        super().__init__(context_window=8000, respond=self._answer)
        self.next_call = None

    def _answer(self, body):
        last = body["messages"][-1]
        if not body.get("tools"):
            return "Alice has been looking up orders."  # The bot is asking for a summary.
        if last["role"] != "tool":
            return self.next_call
        match json.loads(last["content"]):
            case {"result": {"orders": orders, "total": total}}:
                return f"There are {total}, beginning with {', '.join(order['id'] for order in orders)}."
            case {"result": order}:
                return "{customer}'s order {id}, of {total} {currency}, is {status}.".format(**order)
            case other:
                return other.get("message", "Please check the card.")


class Conversation:
    def __init__(self, slack, model, database):
        self.slack, self.model, self.database = slack, model, database
        self.alice = slack.account("alice")
        self.marks = Counter()

    async def ask(self, text, tool, *wanted, aloud=True, card=False, **arguments):
        """`tool` and `arguments` are what the model, if there is one, makes of the text."""
        self.model.next_call = call(tool, **arguments, intent_confidence=0.95)
        seen = len(self.slack.shown)
        await self.slack.ask(self.alice, text)
        if card:
            await eventually(lambda: any(each.buttons for each in self.since(seen)), "the card")
        answers = self.since(seen)
        answer, said = answers[-1], "\n".join(each.text for each in answers)
        right = all(words in said.replace(",", "") for words in wanted)
        self.mark(right)
        if aloud or not right:
            buttons = "".join(f"\n[ {label} ]" for label in answer.buttons)
            print(f"> {text}\n{indent(said + buttons, '    ')}")
        return answer

    def since(self, seen):
        return [each for each in self.slack.shown[seen:] if each.kind != "progress"]

    def mark(self, right):
        self.marks[bool(right)] += 1
        if not right:
            print("WRONG:")

    def states(self):
        with closing(sqlite3.connect(self.database)) as database:
            return dict(database.execute("SELECT order_no, state FROM orders"))

    async def look_up(self, rows):
        for position, row in enumerate(rows):
            number = row["order_no"]
            text = WAYS_TO_ASK[position % len(WAYS_TO_ASK)](number)
            status = [STATUSES[row["state"]]] if text.isascii() and text != number else []
            wanted = (number, row["buyer"], str(float(row["amount"])).removesuffix(".0"), *status)
            await self.ask(text, "orders__get", *wanted, aloud=position < len(WAYS_TO_ASK), order_id=number)

    async def list_some(self, rows):
        count = sum((row["state"], row["us_state"]) == ("pending", "TX") for row in rows)
        await self.ask("list pending orders in TX", "orders__list", str(count), status="pending", region="TX")

    async def cancel(self, rows):
        shipped, pending = (next(r["order_no"] for r in rows if r["state"] == s) for s in ("processed", "pending"))
        before = self.states()
        refusal = await self.ask(f"cancel {shipped}", "orders__cancel", shipped, "shipped", order_id=shipped)
        card = await self.ask(f"please cancel order {pending}", "orders__cancel", pending, card=True, order_id=pending)
        self.mark(not refusal.buttons and "Confirm" in card.buttons and self.states() == before)
        seen = len(self.slack.shown)
        await self.slack.click(self.alice, card, "Confirm")
        outcome = (await eventually(lambda: self.since(seen), "the outcome"))[0]
        self.mark(self.states() == before | {pending: "cancelled"} and not card.buttons)
        print(f"> [ Confirm ]\n    (the card now ends: {card.text.splitlines()[-1]})\n{indent(outcome.text, '    ')}")


def load(rows, path):
    """Every column is text, as `sqlite3`'s own import leaves it."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE orders ({', '.join(f'{name} TEXT' for name in HEADINGS)})")
        database.executemany(f"INSERT INTO orders VALUES ({', '.join(f':{name}' for name in HEADINGS)})", rows)


async def run(rows, *, with_model):
    """Returns how many checks failed."""
    print(f"\n== With {'a scripted' if with_model else 'no'} model ==")
    with tempfile.TemporaryDirectory() as name:
        load(rows, database := Path(name, "shop.db"))
        async with FakeSlack() as slack, ScriptedModel() as model:
            tenant = {
                "channels": {"slack": slack.settings},
                "domains": {"orders": ORDERS},
                "roles": {"support": {"allow": ["orders.*"]}},
                "users": {"alice": {"roles": ["support"], "accounts": {"slack": slack.account("alice")}}},
            }
            config = {"version": 1, "limits": {"messages_per_user": "100000/min"}, "tenants": {"shop": tenant}}
            if with_model:  # Direct answers would leave the model nothing to do.
                config |= {"models": {"main": model.settings()}, "intent": {"direct_answers": False}}
            async with running_bot(Path(name), json.dumps(config)) as bot:
                await slack.connect(f"{bot.url}/hooks/shop/slack")
                talk = Conversation(slack, model, database)
                await talk.list_some(rows)
                await talk.look_up(Random(0).sample(rows, len(rows)))
                await talk.cancel(rows)
    print(f"{talk.marks[True]} of {talk.marks.total()} checks passed, with {len(model.requests)} calls to the model.")
    return talk.marks[False] + len(model.violations)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("csv", type=Path)
    with parser.parse_args().csv.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    logger.remove()
    logger.add(sys.stderr, level="WARNING")
    sys.exit(1 if sum(asyncio.run(run(rows, with_model=with_model)) for with_model in (False, True)) else 0)


if __name__ == "__main__":
    main()
