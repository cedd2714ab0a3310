import asyncio
import re

import pytest

from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.approvals import REMINDER, awaiting_approval
from reachbot._calls.requests.lifecycle import EXPIRY
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot.testing import eventually
from tests.automation.company import company, said_to, traced
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot

RULES = (
    "guard:",
    "  - {tools: [shop.pay], when: args.amount > 100, approvers: {roles: [finance]}}",
    "  - {tools: [shop.pay], when: args.amount > 1000, approvers: {roles: [finance], count: 2}}",
    "  - {tools: [shop.pay], when: args.amount > 1000, approvers: {roles: [director]}, message: It is a lot.}",
)


@pytest.fixture
async def bot(tmp_path):
    async with running_bot(tmp_path, company(tmp_path, *RULES)) as bot:
        yield bot


async def request(bot, user="alice", amount=200):
    """The request's code, and the id of its approval card."""
    asked = await bot.do(user, f"pay {amount} on B-1")
    (call,) = await awaiting_approval(bot.assistant)
    assert call.code in asked.text
    return call.code, f"{call.id}-1"


async def ring(bot, kind, card):
    commit = Commit()
    set_timer(commit, Timer(kind=kind, subject=card.partition("-")[0]), 0)
    await bot.assistant.store.commit(commit)


async def open_cards(bot, user):
    letters, _ = await InboxClient(bot.assistant, "api", user).inbox.read(0)
    return [card for card in {each.card.id: each.card for _, each in letters if each.card}.values() if card.buttons]


async def test_every_rule_needs_its_count_of_different_people_also_across_a_restart(tmp_path):
    async with running_bot(tmp_path, company(tmp_path, *RULES)) as bot:
        _, card = await request(bot, amount=5000)
        text = (await bot.heard("dora", "Approval needed"))["text"]
        assert all(words in text for words in ("Alice", "Pay 5000 on B-1?", "It is a lot."))
        statuses = [(await bot.decide(user, card)).status for user in ("bob", "erin", "carol", "carol", "dora")]
        assert statuses == [403, 403, 200, 409, 200]
        assert traced(tmp_path) == []
        assert [len(await open_cards(bot, user)) for user in ("carol", "dave", "dora")] == [0, 1, 0]
    async with running_bot(tmp_path) as bot:
        await bot.decide("dave", card)
        await bot.heard("alice", "Paid B-1.")
        assert traced(tmp_path) == ["paid 5000 on B-1"]
        assert (await bot.audit("kind:call", "status:ok"))[0].approved_by == ("carol", "dora", "dave")
        assert await awaiting_approval(bot.assistant) == []


async def test_two_approvers_at_once_run_it_once_and_a_late_code_is_told_so(bot, tmp_path):
    code, card = await request(bot)
    answers = await asyncio.gather(bot.decide("carol", card), bot.decide("dave", card))
    assert sorted(answer.status for answer in answers) == [200, 409]
    for user, words in (("dave", "approve"), ("alice", "confirm"), ("alice", "cancel")):
        assert "already been decided" in (await bot.say(user, f"{words} {code}")).text
    assert traced(tmp_path) == ["paid 200 on B-1"]


async def test_asked_in_slack_and_approved_in_feishu_but_never_by_the_requester(tmp_path):
    async with FakeSlack() as slack, FakeFeishu() as feishu:
        carol, her_other, dave = slack.account("carol"), feishu.account("carol"), feishu.account("dave")
        channels = {"slack": slack.settings, "feishu": feishu.settings | {"default_roles": ["finance"]}}
        config = company(tmp_path, *RULES, channels=channels)
        config = config.replace("Carol,", f"Carol, accounts: {{slack: {carol}, feishu: {her_other}}},")
        async with running_bot(tmp_path, config.replace("Dave,", f"Dave, accounts: {{feishu: {dave}}},")) as bot:
            await slack.connect(f"{bot.url}/hooks/acme/slack")
            await feishu.connect(f"{bot.url}/hooks/acme/feishu")
            await slack.click(carol, await slack.ask(carol, "pay 200 on B-1"), "Confirm")
            (card,) = await eventually(lambda: feishu.seen_in(feishu.direct_chat(dave), "card"))
            code = re.search(r"reject (\w+)", card.text)[1]

            await feishu.click(her_other, card, "Approve")
            await feishu.click(feishu.account("unlisted"), card, "Approve")
            assert "your own" in (await feishu.ask(her_other, f"approve {code}")).text
            assert len(await bot.audit("status:refused")) == 3 and traced(tmp_path) == []

            await feishu.click(dave, card, "Approve")
            await eventually(lambda: any("Paid B-1." in each.text for each in slack.shown) and not card.buttons)
            assert await open_cards(bot, "dave") == []


async def test_a_rejection_is_final_carries_its_reason_and_closes_every_copy(bot, tmp_path):
    code, card = await request(bot, amount=5000)
    await bot.decide("carol", card)
    assert (await bot.say("dave", f"approve {code} if it is due")).calls == []
    await bot.say("dave", f"reject {code}: paid last week")
    await bot.heard("alice", "Rejected by Dave: paid last week")
    assert (await bot.decide("dora", card)).status == 409
    assert [await open_cards(bot, user) for user in ("alice", "carol", "dave", "dora")] == [[]] * 4
    assert traced(tmp_path) == []


async def test_pending_shows_each_their_own_and_only_the_requester_withdraws(bot):
    code, card = await request(bot)
    assert [code in (await bot.say(user, "pending")).text for user in ("alice", "carol", "bob")] == [True, True, False]
    assert "already waiting" in (await bot.say("alice", "pay 200 on B-1")).text
    assert "Withdrawn" not in (await bot.say("carol", f"withdraw {code}")).text
    assert "Withdrawn" in (await bot.say("alice", "withdraw")).text
    assert (await bot.decide("carol", card)).status == 409
    assert await open_cards(bot, "dave") == await awaiting_approval(bot.assistant) == []


async def test_those_who_have_not_answered_are_reminded_and_then_it_expires(bot, tmp_path):
    _, card = await request(bot, amount=5000)
    assert await bot.assistant.store.backlog("timers") == 4
    await bot.decide("carol", card)
    await ring(bot, REMINDER, card)
    await bot.heard("dave", "still waiting")
    assert not any("still waiting" in text for text in await said_to(bot, "carol"))
    bot.clock.ahead = 3 * 86400 + 1
    assert (await bot.decide("dave", card)).status == 410
    await ring(bot, EXPIRY, card)
    await bot.heard("alice", "has expired")
    assert await open_cards(bot, "dave") == traced(tmp_path) == []


async def test_too_few_reachable_approvers_is_said_at_once(bot):
    assert "can't reach enough" in (await bot.do("carol", "pay 5000 on B-1")).text
    await bot.edit("approvals: true", "approvals: false")
    assert "can't reach enough" in (await bot.do("alice", "pay 200 on B-1")).text
    assert await said_to(bot, "dave") == []


async def test_a_token_that_may_not_approve_is_told_which_setting_it_lacks(bot):
    _, card = await request(bot)
    await bot.edit("approvals: true", "approvals: false")
    refused = await bot.decide("carol", card)
    assert refused.status == 403 and "`approvals: true`" in refused["error"]["message"]


async def test_a_requester_who_lost_the_role_meanwhile_is_refused(bot, tmp_path):
    _, card = await request(bot)
    await bot.edit("Alice, roles: [clerk]", "Alice, roles: [guest]")
    await bot.decide("carol", card)
    await bot.heard("alice", "permission")
    assert traced(tmp_path) == []


async def test_an_approval_lapses_with_its_givers_role_and_new_holders_are_asked(bot, tmp_path):
    _, card = await request(bot, amount=5000)
    await bot.decide("dora", card)
    await bot.edit("Dora, roles: [director]", "Dora, roles: [guest]")
    await bot.edit("Bob, roles: [guest]", "Bob, roles: [director]")
    await bot.decide("carol", card)
    await bot.decide("dave", card)
    assert (await lifecycle.load(bot.assistant, card.partition("-")[0])).state == "approving"
    await ring(bot, REMINDER, card)
    await bot.decide("bob", (await bot.heard("bob", "Approval needed"))["confirmation"]["id"])
    assert traced(tmp_path) == ["paid 5000 on B-1"]


async def test_a_request_ends_once_nobody_is_left_to_approve_it(bot):
    _, card = await request(bot)
    await bot.edit("roles: [finance]}\n", "roles: [guest]}\n")
    assert (await bot.decide("carol", card)).status == 403
    await ring(bot, REMINDER, card)
    await bot.heard("alice", "can't reach enough")
    assert await open_cards(bot, "carol") == []


async def test_a_request_expires_also_if_the_stores_clock_is_a_little_ahead(tmp_path):
    config = company(tmp_path, *RULES, "retention: {approvals: 60s}")
    async with running_bot(tmp_path, config, ahead=-60) as bot:
        await bot.do("alice", "pay 200 on B-1")
        await bot.heard("alice", "has expired")
        assert await open_cards(bot, "dave") == []


async def test_another_bots_message_decides_nothing_and_gets_no_sign_in_link(bot, tmp_path):
    async def relayed(user, text):
        headers = {"Authorization": f"Bearer {bot.token}", "X-Reach-Hops": "1"}
        return (await bot.request("POST", "messages", json={"user": user, "text": text}, headers=headers)).text

    card = (await bot.say("alice", "pay 5 on B-2")).confirmation
    assert "Only the person" in await relayed("alice", f"confirm {card[:6]}")
    code, _ = await request(bot)
    assert "may not decide" in await relayed("carol", f"approve {code}")
    assert len(await awaiting_approval(bot.assistant)) == 1 and traced(tmp_path) == []
    await bot.edit("    channels:", "    channels:\n      web: {type: web, links_from: [api]}")
    assert "/link#" in (await bot.say("alice", "login")).text
    assert "not given out" in await relayed("alice", "login")
