"""Forms, for a channel whose `Capabilities.forms` is `inline` or `modal`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from reachbot._types.messages import Button, Card, Click, ClickResult, Form, FormField
from reachbot.testing._contract.checks import ContractPart, reads, same, still_hears, survives
from reachbot.testing._host import Running
from reachbot.testing._platform import Delivery, FormPlatform, Shown, eventually
from reachbot.testing._samples import PINGS_AND_LINKS, damaged

_FORM = Form(
    title="Refund part of an order to its customer",
    fields=(
        FormField(name="order_id", label="Order", required=True, value="SO-1"),
        FormField(name="amount", label="金额", type="number", required=True, hint="At most the total"),
        FormField(name="due", label="Pay by", type="date"),
        FormField(name="region", label="Region", type="choice", options=(("east", "华东"), ("west", "West"))),
        FormField(name="submit", label="Reason"),
    ),
    submit=Button(label="Continue", value="form:" + "a1" * 29, style="primary"),
)
_CARD = Card(id="c-1", title="Refund an order", text="", buttons=(Button(label="Fill in", value="open:c-1"),))
_TYPED = {"金额": "12.5", "Pay by": "2025-03-01", "Region": "华东", "Reason": "<b>torn</b> & 2025-03-01 +0800"}
_FIELDS = {"order_id": "SO-1", "amount": "12.5", "due": "2025-03-01", "region": "east", "submit": _TYPED["Reason"]}


class FormContract(ContractPart):
    """More tests, to inherit beside `ChannelContract` if the `platform` is a `FormPlatform`."""

    async def test_a_form_shows_its_fields_and_reports_what_was_typed(self, bot: Running) -> None:
        shown = await _opened(bot, _FORM)
        reads([shown], _FORM.title, "At most the total")
        same(shown.inputs, {"Order": "SO-1", "金额": "", "Pay by": "", "Region": "", "Reason": ""})
        await _submit(bot, shown, _TYPED, ClickResult(status="accepted", notice="", card=replace(_CARD, buttons=())))
        alice, member = bot.platform.account("alice"), bot.channel.capabilities.members
        same(bot.host.clicks[-1], Click(value=_FORM.submit.value, account=alice, member=member, fields=_FIELDS))
        await eventually(lambda: not shown.inputs, "the form to close")

    async def test_a_field_that_is_left_empty_is_reported_as_empty(self, bot: Running) -> None:
        await _submit(bot, await _opened(bot, _FORM), {"金额": "7"}, ClickResult(status="accepted", notice=""))
        same(bot.host.clicks[-1].fields, {"order_id": "SO-1", "amount": "7", "due": "", "region": "", "submit": ""})

    async def test_a_mistake_is_shown_and_loses_nothing_that_was_typed(self, bot: Running) -> None:
        shown, errors = await _opened(bot, _FORM), {"amount": "Over the total of 10"}
        fields = tuple(replace(f, value=_FIELDS[f.name], error=errors.get(f.name, "")) for f in _FORM.fields)
        again = replace(_FORM, fields=fields)
        card = replace(_CARD, form=again) if bot.channel.capabilities.forms == "inline" else None
        await _submit(bot, shown, _TYPED, ClickResult(status="accepted", notice="", card=card, form=again))
        await eventually(lambda: errors["amount"] in shown.text, "the error")
        same(shown.inputs, {"Order": "SO-1", **_TYPED})
        await _submit(bot, shown, {"金额": "10"}, ClickResult(status="accepted", notice=""))
        same(bot.host.clicks[-1].fields, _FIELDS | {"amount": "10"})

    async def test_a_form_that_is_refused_tells_its_sender_why(self, bot: Running) -> None:
        await _submit(bot, await _opened(bot, _FORM), _TYPED, ClickResult(status="expired", notice="It has expired"))
        [told] = await eventually(lambda: [s for s in bot.platform.shown if "It has expired" in s.text], "the notice")
        same(told.only_for, bot.platform.account("alice"))

    async def test_a_value_that_its_control_cannot_hold_is_kept(self, bot: Running) -> None:
        odd = {"order_id": "a\nb", "amount": "1,200 yuan", "due": "next week", "region": "north", "submit": "x" * 900}
        shown = await _opened(bot, replace(_FORM, fields=tuple(replace(f, value=odd[f.name]) for f in _FORM.fields)))
        await _submit(bot, shown, {}, ClickResult(status="accepted", notice=""))
        same(bot.host.clicks[-1].fields, odd)

    async def test_a_full_and_hostile_form_is_plain_text(self, bot: Running) -> None:
        options = tuple((f"v{number}", f"{number} {PINGS_AND_LINKS[3]}") for number in range(50))
        fields = [FormField(name=f"f{n}", label=f"{n} {t}", hint=t, value=t) for n, t in enumerate(PINGS_AND_LINKS * 4)]
        fields[0] = FormField(name="f0", label="Pick", type="choice", options=options, value="v49")
        shown = await _opened(bot, replace(_FORM, title=PINGS_AND_LINKS[0], fields=tuple(fields)))
        reads([shown], *PINGS_AND_LINKS)
        await _submit(bot, shown, {}, ClickResult(status="accepted", notice=""))
        same(bot.host.clicks[-1].fields, {field.name: field.value for field in fields})

    async def test_a_damaged_submission_blocks_no_message(self, bot: Running) -> None:
        shown = await _opened(bot, replace(_FORM, fields=_FORM.fields[2:4]))
        delivery = await _submit(bot, shown, {"Region": "West"}, ClickResult(status="accepted", notice=""))
        for payload in damaged(delivery.payload):
            await survives(bot, payload, click=True)
        await still_hears(bot)
        entered = [value for click in bot.host.clicks for value in (click.fields or {}).values()]
        assert all(isinstance(value, str) for value in entered), entered


async def _opened(bot: Running, form: Form) -> Shown:
    message = await bot.hear("refund")
    if bot.channel.capabilities.forms == "inline":
        return (await bot.send_card(message.chat, replace(_CARD, form=form)))[1]
    _, card = await bot.send_card(message.chat, _CARD)
    bot.host.verdict = ClickResult(status="accepted", notice="", form=form)
    await bot.platform.click(message.account, card, "Fill in")
    return (await eventually(lambda: [shown for shown in bot.platform.shown if shown.kind == "modal"], "the modal"))[0]


async def _submit(bot: Running, form: Shown, typed: Mapping[str, str], verdict: ClickResult) -> Delivery:
    bot.host.verdict = verdict
    delivery = await cast(FormPlatform, bot.platform).submit(bot.platform.account("alice"), form, typed)
    await eventually(lambda: delivery.acknowledged, "the form to be acknowledged")
    return delivery
