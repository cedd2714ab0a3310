"""What people say to the sample company between requests: no, it, this one, and a mention."""

import pytest

from reachbot import Attachment, Chat, Message
from reachbot._calls.scheduled.schedules import listed, own_key
from reachbot._cli.sample import write_sample
from reachbot._turn import intake
from reachbot._turn.client import InboxClient
from tests.harness import TOKEN, running_bot
from tests.turn.shop import idle


@pytest.fixture
async def bot(tmp_path):
    config = write_sample(tmp_path).read_text().partition("    schedules:")[0]
    config = config.replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}, approvals: true}}")
    async with running_bot(tmp_path, config) as running:
        yield running


async def receive(bot, user, text, **more):
    message = Message(key=text, account=user, member=True, chat=Chat(id="default"), text=text, **more)
    await intake.accept(bot.assistant, "api", message)
    return await InboxClient(bot.assistant, "api", user).result(text)


async def test_a_typed_no_closes_the_card(bot):
    for words in ("no", "Never mind.", "oh wait, no", "cancel", "算了", "不用了"):
        card = (await bot.say("alice", "refund 20 on SO-2025-00002")).confirmation
        assert (await bot.say("alice", words)).calls == [("orders.refund", "aborted")], words
        assert (await bot.decide("alice", card)).status == 409


@pytest.mark.parametrize(
    ("words", "label"), [("cancel SO-2025-00001", "No, keep it"), ("取消订单 SO-2025-00001", "保留")]
)
async def test_a_card_that_cancels_has_no_button_called_cancel(bot, words, label):
    card = (await receive(bot, "alice", words)).letters[-1].card
    assert card.buttons[1].label == label
    assert (await bot.say("alice", f"keep {card.id[:6]}")).calls == [("orders.cancel", "aborted")]


async def test_an_approver_and_someone_refused_read_words_and_no_code(bot):
    await bot.do("alice", "refund 600 on SO-2025-00004")
    card = (await bot.heard("carol", "Approval needed"))["text"]
    assert "500" in card and "args." not in card and "preview." not in card and "reply:" not in card
    refusal = (await bot.say("bob", "cancel SO-2025-00001")).text
    assert "Cancel an order" in refusal and "orders.cancel" not in refusal


async def test_a_schedules_card_names_its_period_plainly(bot):
    assert "yesterday)" in (await bot.say("alice", "send me yesterday's sales every day at 9")).text


@pytest.mark.parametrize(
    "words",
    [["list my schedules", "cancel it"], ["cancel my daily report"], ["取消每日报表"], ["stop the sales report"]],
)
async def test_cancelling_a_schedule_never_aims_at_the_order_in_focus(bot, words):
    await bot.do("alice", "send me the sales report every day at 9")
    await idle(bot)
    await bot.say("alice", "where is SO-2025-00001")
    answers = [await bot.say("alice", each) for each in words]
    assert not answers[-1].confirmation and await listed(bot.assistant, own_key("alice")) == []


async def test_a_schedule_that_does_not_fit_the_words_is_listed_and_kept(bot):
    await bot.do("alice", "send me the sales report every Monday at 9")
    assert "Your schedules" in (await bot.say("alice", "cancel my daily report")).text
    await bot.say("alice", "where is SO-2025-00001")
    assert (await bot.say("alice", "cancel it")).calls == [("orders.cancel", "pending")]
    assert len(await listed(bot.assistant, own_key("alice"))) == 1


async def test_this_one_is_what_the_quoted_message_is_about(bot):
    await bot.say("alice", "where is SO-2025-00001")
    answer = await bot.say("alice", "cancel this one", quote="Refund 50 on SO-2025-00002, please")
    assert [(call["tool"], call["params"]["order_id"]) for call in answer["calls"]] == [
        ("orders.cancel", "SO-2025-00002")
    ]
    await bot.say("alice", "where is SO-2025-00001")
    assert (await bot.say("alice", "cancel this one", quote="…")).calls == []
    assert (await receive(bot, "alice", "", quote="cancel SO-2025-00001")).calls == ()


async def test_an_attachment_that_is_not_read_is_named(bot):
    picture = Attachment(name="broken.png", media_type="image/png")
    result = await receive(bot, "alice", "where is SO-2025-00001", attachments=(picture,))
    assert "can't read the attachment broken.png" in result.letters[0].text and "pending" in result.letters[0].text


async def test_a_mention_stands_for_the_linked_account(bot):
    result = await receive(bot, "alice", "send the sales report to @Caz", mentions={"@Caz": "carol"})
    assert [(call.tool, call.params["to"]) for call in result.calls] == [("reports.send", "carol")]


async def test_a_part_of_a_products_name_does_not_alone_make_a_question_about_data(bot):
    assert "costs 6 USD" in (await bot.say("alice", "how much is shipping?")).text


@pytest.mark.parametrize("words", ["do we refund shipping costs", "Can we refund a delivered order?"])
async def test_a_question_about_a_policy_gets_no_figure(bot, words):
    assert not [tool for tool, _ in (await bot.say("alice", words)).calls if tool.startswith("data.")]
