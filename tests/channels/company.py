"""The sample company on every platform and transport at once, and what its people do there."""

import asyncio
import io
import json
import re
import sqlite3
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

import openpyxl
from ruamel.yaml import YAML

from reachbot._cli.sample import write_sample
from reachbot.testing import eventually
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.fakes.wecom import FakeWeCom
from tests.fakes.wecom_robot import FakeWeComRobot
from tests.harness import running_bot

FAKES = {
    "slack": partial(FakeSlack, "webhook"),
    "slack_socket": partial(FakeSlack, "socket", team="T0SOCKET"),
    "telegram": partial(FakeTelegram, "webhook"),
    "telegram_polling": partial(FakeTelegram, "polling"),
    "feishu": partial(FakeFeishu, "webhook", per_second=None),
    "feishu_socket": partial(FakeFeishu, "socket", app_id="cli_socket", per_second=None),
    "wecom": FakeWeCom,
    "wecom_robot": FakeWeComRobot,
    "dingtalk": FakeDingTalk,
    "dingtalk_typed": partial(FakeDingTalk, template=False),
    "teams": partial(FakeTeams, throttles=False),
}
ROLES = {"alice": "support", "bob": "support", "carol": "finance"}


class Company:
    """Each channel has its own Alice, Bob and Carol, so that nobody's turns wait for another channel's."""

    def __init__(self, folder, fakes):
        self.fakes, self.path = fakes, write_sample(folder)
        sample = YAML(typ="safe").load(self.path)["tenants"]["acme"]
        self.tenant = {key: sample[key] for key in ("domains", "roles", "guard")}
        self.config = {"version": 1, "tenants": {"acme": self.tenant}}
        self.tenant["channels"] = {name: fake.settings for name, fake in fakes.items()}
        self.tenant["users"] = {
            f"{person}_{name}": {"name": person.title(), "roles": [role], "accounts": {name: fake.account(person)}}
            for name, fake in fakes.items()
            for person, role in ROLES.items()
        }
        self._orders = iter(range(90_000, 100_000))

    def save(self):
        self.path.write_text(json.dumps(self.config, indent=1, ensure_ascii=False))
        return self.path

    @asynccontextmanager
    async def running(self):
        async with running_bot(self.save().parent) as bot:
            await self.connect(bot.url)
            yield bot

    async def connect(self, *urls):
        for name, fake in self.fakes.items():
            await fake.connect(*(f"{url}/hooks/acme/{name}" for url in urls))

    def user(self, person, fake):
        return next(f"{person}_{name}" for name, each in self.fakes.items() if each is fake)

    def new_order(self, state="new", amount=75):
        number = f"SO-2025-{next(self._orders)}"
        self._sql("INSERT INTO orders VALUES (?, ?, '青松', ?, 'East', '2020-01-01', NULL, 0)", number, state, amount)
        return number

    def order(self, number, column="state"):
        return self._sql(f"SELECT {column} FROM orders WHERE order_no = ?", number)[0]

    def _sql(self, statement, *values):
        with closing(sqlite3.connect(self.path.with_name("orders.db"), timeout=30)) as database, database:
            return database.execute(statement, values).fetchone()

    async def everywhere(self, *scenes):
        """Play the scenes in order, on all channels at once."""

        async def play(name, fake):
            try:
                for scene in scenes:
                    await scene(self, fake)
                assert not [effect for shown in fake.shown for effect in shown.effects]
            except AssertionError as error:
                error.add_note(f"{name} showed:\n" + "\n".join(map(repr, fake.shown)))
                raise

        async with asyncio.TaskGroup() as channels:
            for name, fake in self.fakes.items():
                channels.create_task(play(name, fake))


@asynccontextmanager
async def company_on(folder, *names):
    async with AsyncExitStack() as stack:
        yield Company(folder, {name: await stack.enter_async_context(FAKES[name]()) for name in names or FAKES})


async def sees(fake, *words, after=0, kind=None):
    """The first thing shown from `after` on that holds all the words."""

    def found():
        candidates = (shown for shown in fake.shown[after:] if kind in (None, shown.kind))
        return next((shown for shown in candidates if all(word in shown.text for word in words)), None)

    return await eventually(found, f"{kind or 'anything'} with {words}", timeout=40)


async def asks(fake, text, *words, by="alice", **how):
    """Say something, and return the answer that holds the words."""
    after = len(fake.shown)
    delivery = await fake.say(fake.account(by), text, **how)
    answer = await sees(fake, *words, after=after)
    assert (answer.chat, answer.thread) == (delivery.chat, delivery.thread)
    return answer


async def card_of(fake, answer):
    """A long card's text comes ahead of it, and so does the text that ends a sign of progress."""
    return await sees(fake, after=fake.shown.index(answer), kind="card")


def has_buttons(fake):
    return getattr(fake, "template", True)


def typed_code(card):
    return re.search(r"reply: (confirm \w+)", card.text)[1]


async def confirms(fake, card, **how):
    alice = fake.account("alice")
    await (fake.click(alice, card, "Confirm") if has_buttons(fake) else fake.say(alice, typed_code(card), **how))


# Scenes


async def looks_up(company, fake):
    order = company.new_order("sent")
    await asks(fake, f"where is {order.lower()}?", order, "shipped", "青松", "75.00")
    await asks(fake, f"查一下订单{order}", order, "已发货")


async def cancels_despite_a_meddler(company, fake):
    order, bob, group = company.new_order(), fake.account("bob"), not isinstance(fake, FakeWeCom)
    card = await asks(fake, f"cancel {order}", order, "until you confirm", group=group)
    after = len(fake.shown)
    if has_buttons(fake):
        card = await card_of(fake, card)
        await fake.click(bob, card, "Confirm")
        told = await sees(fake, "Only the person who asked", after=after)
        assert told.only_for == bob or told.chat == fake.direct_chat(bob)
        assert list(card.buttons) == ["Confirm", "No, keep it"]
    else:
        await fake.ask(bob, typed_code(card), group=group)
    assert company.order(order) == "new"

    after = len(fake.shown)
    await confirms(fake, card, group=group)
    outcome = await sees(fake, order, "is cancelled", after=after, kind="text")
    assert (outcome.chat, outcome.thread, company.order(order)) == (card.chat, card.thread, "void")
    if has_buttons(fake):
        standing = "Confirmed" if isinstance(fake, FakeWeComRobot) else "Done"  # It can redraw only at the click.
        await eventually(lambda: standing in card.text and not card.buttons, "the card to be redrawn")


async def chooses(company, fake):
    first, second = company.new_order(), company.new_order()
    await asks(fake, f"where are {first} and {second}", second)
    after = len(fake.shown)
    question = await asks(fake, "cancel it", "Which")
    if has_buttons(fake):
        question = await card_of(fake, question)
        assert list(question.buttons) == [first, second] and question.text.startswith("Which")
        await fake.click(fake.account("alice"), question, second)
        await eventually(lambda: second in question.text and not question.buttons, "the question to be redrawn")
    else:
        assert f"(2) {second}" in question.text
        await fake.say(fake.account("alice"), "2")
    await sees(fake, f"Cancel order {second}", after=after)


async def sends_a_report(company, fake):
    await asks(fake, "/whoami", "Carol", by="carol")  # Some bots can write only to those who have written to them.
    after, carol = len(fake.shown), company.user("carol", fake)
    card = await asks(fake, f"send the sales report for last month to {carol}", "until you confirm")
    if has_buttons(fake):
        card = await card_of(fake, card)
    await confirms(fake, card)
    sent = await sees(fake, after=after, kind="file")
    assert sent.chat == fake.direct_chat(fake.account("carol")) and sent.file.name.endswith(".xlsx")
    cells = {cell for row in openpyxl.load_workbook(io.BytesIO(sent.file.content)).active.values for cell in row}
    assert {"East", "West"} <= cells


THE_WHOLE_JOB = (looks_up, cancels_despite_a_meddler, chooses, sends_a_report)
