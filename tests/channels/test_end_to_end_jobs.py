"""Forms, plans and files through the channels, with the real core."""

import pytest

from reachbot import File
from reachbot.testing import eventually
from tests.channels.company import FAKES, asks, card_of, company_on, confirms, has_buttons, sees
from tests.fakes.slack import FakeSlack

pytestmark = pytest.mark.slow

WITH_FORMS = ("slack", "slack_socket", "feishu", "feishu_socket", "teams")
WITH_DOCUMENTS = [name for name in FAKES if name != "wecom"]


async def form_after(fake, after):
    return await eventually(lambda: next((shown for shown in fake.shown[after:] if shown.inputs), None), "a form")


async def submits(fake, form, typed):
    delivery = await fake.submit(fake.account("alice"), form, typed)
    await eventually(lambda: delivery.acknowledged, "the form to be acknowledged")


async def fills_in_a_form_with_a_mistake(company, fake):
    order, after = company.new_order("done", 90), len(fake.shown)
    question = await asks(fake, "I want to refund an order", "a few more details")
    if isinstance(fake, FakeSlack):
        await fake.click(fake.account("alice"), question, "Fill in")
    form = await form_after(fake, after)
    number, amount, *_ = form.inputs
    await submits(fake, form, {number: order, amount: "95"})
    assert "90.00" in form.text and (form.inputs[number], form.inputs[amount]) == (order, "95")

    await submits(fake, form, {amount: "12.5"})
    assert not form.inputs
    await confirms(fake, await sees(fake, order, "12.50", "until you confirm", after=after, kind="card"))
    await eventually(lambda: company.order(order, "refunded") == 12.5, "the refund")
    await sees(fake, order, "12.50", after=after, kind="text")


async def edits_a_card_in_a_group(company, fake):
    order, alice, bob = company.new_order("done", 90), fake.account("alice"), fake.account("bob")
    old = await asks(fake, f"refund 30 on {order}", order, "30.00", group=True)
    after = len(fake.shown)
    await fake.click(bob, old, "Edit")
    assert (await sees(fake, "Only the person who asked", after=after)).only_for == bob
    await fake.click(alice, old, "Edit")
    form = await form_after(fake, after)
    [amount] = [label for label, value in form.inputs.items() if value in ("30", "30.0")]
    assert order in form.inputs.values()

    await submits(fake, form, {amount: "20"})
    new = await sees(fake, order, "20.00", "until you confirm", after=after, kind="card")
    assert (new.chat, new.thread) == (old.chat, old.thread)
    await eventually(lambda: not (old.buttons or form.inputs), "the old card and the form to close for everyone")
    await confirms(fake, new)
    await eventually(lambda: company.order(order, "refunded") == 20, "the refund")


async def confirms_one_plan(company, fake, orders, after):
    card = await sees(fake, "Do all of this?", after=after)
    card = await card_of(fake, card) if has_buttons(fake) else card
    said = "\n".join(shown.text for shown in fake.shown[after:])
    assert all(order in said for order in orders) and {company.order(order) for order in orders} == {"new"}
    await confirms(fake, card)
    await sees(fake, f"{len(orders)} done", after=after, kind="text")
    assert {company.order(order) for order in orders} == {"void"}
    assert sum(shown.kind == "card" for shown in fake.shown[after:]) == has_buttons(fake)


async def cancels_several_orders(company, fake):
    orders, after = [company.new_order() for _ in range(3)], len(fake.shown)
    await fake.say(fake.account("alice"), "cancel " + ", ".join(orders))
    await confirms_one_plan(company, fake, orders, after)
    card = await asks(fake, "undo", "until you confirm")
    await confirms(fake, await card_of(fake, card) if has_buttons(fake) else card)
    await sees(fake, "Reopen an order", "3 done", after=after)
    assert {company.order(order) for order in orders} == {"new"}


async def edits_a_card_by_a_question(company, fake):
    order, alice = company.new_order("done"), fake.account("alice")
    card = await asks(fake, f"refund 20 on {order}", "until you confirm")
    after = len(fake.shown)
    await (fake.click(alice, await card_of(fake, card), "Edit") if has_buttons(fake) else fake.say(alice, "edit"))
    await sees(fake, "What is the amount?", after=after)
    card = await asks(fake, "35", "35.00", "until you confirm")
    await confirms(fake, await card_of(fake, card) if has_buttons(fake) else card)
    await eventually(lambda: company.order(order, "refunded") == 35, "the refund")


async def cancels_the_orders_in_a_file(company, fake):
    """Some platforms send a document and its words as two messages."""
    orders, alice = [company.new_order() for _ in range(3)], fake.account("alice")
    rows = "".join(f"青松,{order}\r\n" for order in orders)
    sheet = File(name="订单.csv", media_type="text/csv", content=f"Customer,Order\r\n{rows}".encode("utf-8-sig"))
    after = len(fake.shown)
    if fake.settings["type"] in ("slack", "teams", "telegram"):
        await fake.attach(alice, sheet, caption="cancel these")
    else:
        await fake.attach(alice, sheet)
        await sees(fake, "订单.csv", after=after)
        await fake.say(alice, "cancel these")
    await confirms_one_plan(company, fake, orders, after)


async def test_forms_are_filled_in_and_cards_are_edited(tmp_path):
    async with company_on(tmp_path, *WITH_FORMS) as company, company.running():
        await company.everywhere(fills_in_a_form_with_a_mistake, edits_a_card_in_a_group)


async def test_several_orders_in_a_message_or_a_file_make_one_plan(tmp_path):
    async with company_on(tmp_path, *WITH_DOCUMENTS) as company, company.running():
        await company.everywhere(cancels_several_orders, cancels_the_orders_in_a_file)


async def test_without_forms_a_card_is_edited_by_a_question(tmp_path):
    names = "telegram", "wecom", "wecom_robot", "dingtalk", "dingtalk_typed"
    async with company_on(tmp_path, *names) as company, company.running():
        await company.everywhere(edits_a_card_by_a_question)
