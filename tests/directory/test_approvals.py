import re
from datetime import date
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from reachbot._calls.following.review import review_all
from reachbot._calls.requests import lifecycle
from reachbot._calls.requests.approvals import awaiting_approval
from reachbot._calls.requests.clicks import CardAnswer, decide
from reachbot._cli.sample import write_sample
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot._turn.commands.deputies import _days
from tests.automation.company import said_to, traced
from tests.directory.company import ENTERPRISE, Provider, company
from tests.harness import running_bot, until

PEOPLE = {
    "ann": {"name": "Ann", "roles": ["clerk"], "manager": "max"},
    "max": {"name": "Max", "roles": ["clerk"], "manager": "vera"},
    "vera": {"name": "Vera", "roles": ["clerk"]},
    "dave": {"name": "Dave Okafor", "aliases": ["小戴"], "roles": ["clerk"]},
    "carol": {"name": "Carol", "roles": ["clerk", "finance"]},
    "fay": {"name": "Fay", "roles": ["clerk", "finance"]},
    "dora": {"name": "Dora", "roles": ["clerk", "director"]},
}


def config(folder, approvers, **changes):
    users = {key: user | changes.get(key, {}) for key, user in PEOPLE.items()}
    return company(folder, users=users, guard=[{"tools": ["shop.pay"], "approvers": approvers}])


async def reload(bot, text):
    await bot.edit(bot.runtime.loaded.path.read_text(), text)


async def open_cards(bot, user):
    messages, _ = await InboxClient(bot.assistant, "api", user).inbox.read(0)
    return [card for card in {each.card.id: each.card for _, each in messages if each.card}.values() if card.buttons]


async def card_of(bot, user):
    return (await until(lambda: open_cards(bot, user)))[-1].id


async def asked(bot):
    (call,) = await until(lambda: awaiting_approval(bot.assistant))
    return sorted({copy.approver for copy in call.copies})


async def has_no_card(bot, user):
    async def closed():
        return not await open_cards(bot, user)

    await until(closed)
    return "Nothing" in (await bot.say(user, "pending")).text


@pytest.mark.parametrize(
    ("approvers", "changes", "expected"),
    [
        ({}, {}, ["max"]),
        ({"count": 2}, {}, ["max", "vera"]),
        ({"roles": ["director"]}, {}, ["dora", "max"]),
        ({}, {"max": {"disabled": True, "deputy": "dave"}}, ["vera"]),
        ({}, {"max": {"deputy": "dave"}, "dave": {"deputy": "fay"}}, ["dave", "max"]),
        ({}, {"max": {"deputy": "ann"}}, ["max"]),
        ({"escalate": {"after": "4h", "roles": ["director"]}}, {"ann": {"manager": "ann"}}, ["dora"]),
    ],
    ids=["manager", "two levels", "or a role", "gone", "no handing on", "deputy asks", "own manager"],
)
async def test_who_is_asked(tmp_path, approvers, changes, expected):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True, **approvers}, **changes)) as bot:
        await bot.do("ann", "pay 5 on B-1")
        assert await asked(bot) == expected
        card = await card_of(bot, expected[0])
        assert {(await bot.decide(user, card)).status for user in PEOPLE.keys() - expected} == {403}
        for user in expected[: approvers.get("count", 1)]:
            assert not traced(tmp_path)
            await bot.decide(user, card)
        assert traced(tmp_path) == ["paid 5 on B-1"]


async def test_a_line_that_turns_back_to_the_requester_has_nobody_and_admins_hear(tmp_path):
    changes = {"max": {"manager": "ann", "disabled": True}}
    async with running_bot(tmp_path, config(tmp_path, {"manager": True}, **changes)) as bot:
        assert "approval from the requester's manager" in (await bot.do("ann", "pay 5 on B-1")).text
        await bot.heard("erin", "of Ann")


@pytest.mark.parametrize(("roles", "next_up"), [(["director"], "dora"), ([], "vera")])
async def test_it_escalates_after_a_time_and_the_first_card_stays_good(tmp_path, roles, next_up):
    approvers = {"manager": True, "escalate": {"after": "4h", "roles": roles}}
    async with running_bot(tmp_path, config(tmp_path, approvers)) as bot:
        await bot.do("ann", "pay 5 on B-1")
        card = await card_of(bot, "max")
        assert (await bot.decide(next_up, card)).status == 403
        bot.clock.ahead = 4 * 3600
        await review_all(bot.assistant)
        assert await card_of(bot, next_up) == card == await card_of(bot, "max")
        await bot.heard("ann", "asked before can still approve")
        await bot.decide(next_up, card)
        assert traced(tmp_path) == ["paid 5 on B-1"] and await has_no_card(bot, "max")


async def test_the_escalation_has_a_timer_of_its_own(tmp_path):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True, "escalate": {"after": "200ms"}})) as bot:
        await bot.do("ann", "pay 5 on B-1")
        assert await card_of(bot, "vera")


async def test_a_request_follows_the_directory_until_nobody_is_left(tmp_path):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True})) as bot:
        scim = Provider(bot)
        top, old = await scim.add("top"), await scim.add("old")
        new = await scim.add("new", work={"manager": top})
        joe = await scim.add("joe", work={"manager": old})
        await bot.do("joe", "pay 5 on B-1")
        card = await card_of(bot, "old")
        await scim.set(joe, f"{ENTERPRISE}:manager", new)
        assert await card_of(bot, "new") and await has_no_card(bot, "old")
        assert (await bot.decide("old", card)).status == 403
        assert "Pay 5" in (await bot.say("new", "pending")).text
        await scim.request("DELETE", f"/Users/{new}")
        assert await card_of(bot, "top")
        await scim.set(top, "active", False)
        await bot.heard("joe", "can't reach enough")
        await bot.heard("erin", "of joe")
        assert await awaiting_approval(bot.assistant) == traced(tmp_path) == []


async def test_a_request_follows_a_changed_rule_and_ignores_other_edits(tmp_path):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True})) as bot:
        await bot.do("ann", "pay 5 on B-1")
        heard = [await said_to(bot, user) for user in ("ann", "max")]
        await reload(bot, config(tmp_path, {"manager": True}, ann={"attributes": {"desk": 4}}))
        await review_all(bot.assistant)
        assert await asked(bot) == ["max"] and [await said_to(bot, user) for user in ("ann", "max")] == heard
        await reload(bot, config(tmp_path, {"roles": ["director"]}))
        card = await card_of(bot, "dora")
        assert await has_no_card(bot, "max")
        await bot.decide("dora", card)
        assert traced(tmp_path) == ["paid 5 on B-1"]


@pytest.mark.parametrize(("yes", "outcome"), [(True, "Paid B-1"), (False, "Rejected by Max")])
async def test_a_click_is_not_lost_while_the_request_is_being_reassigned(tmp_path, yes, outcome):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True})) as bot:
        await bot.do("ann", "pay 5 on B-1")
        (call,), job, saving = await awaiting_approval(bot.assistant), Commit(), Commit()
        lifecycle.advance(job, call, "reassign")
        lifecycle.save(bot.assistant, saving, call)
        await bot.assistant.store.commit(saving)
        answer = CardAnswer(card_id=f"{call.id}-1", by=InboxClient(bot.assistant, "api", "max").origin, yes=yes)
        clicking = Commit()
        assert (await decide(bot.assistant, clicking, answer)).status == "accepted"
        await bot.assistant.store.commit(clicking)
        await bot.assistant.store.commit(job)
        await bot.heard("ann", outcome)


async def test_a_deputy_named_in_chat_gets_what_is_open_and_the_audit_names_both(tmp_path):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True})) as bot:
        await bot.do("ann", "pay 5 on B-1")
        offer = await bot.say("max", "Dave approves for me until Friday")
        assert "Let Dave Okafor approve in your place until the end of Friday" in offer.text
        assert await asked(bot) == ["max"]
        await bot.decide("max", offer.confirmation)
        await bot.heard("dave", "Max has asked you")
        (card,) = await until(lambda: open_cards(bot, "dave"))
        assert ("As deputy of", "Max") in card.facts
        await bot.decide("dave", card.id)
        (decision,), (call,) = await bot.audit("status:approved"), await bot.audit("tool:shop.pay", "status:ok")
        assert (decision.user, decision.detail) == ("dave", {"in_place_of": ["max"]})
        assert (call.approved_by, call.detail) == (("dave",), {"in_place_of": {"dave": ["max"]}})


@pytest.mark.parametrize("how", ["time", "chat"])
async def test_a_deputy_s_cards_close_when_it_ends_and_what_they_approved_stands(tmp_path, how):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True, "count": 2})) as bot:
        await bot.do("max", "让小戴代我审批到今天")
        await bot.do("ann", "pay 5 on B-1")
        await bot.decide("dave", first := await card_of(bot, "dave"))
        await bot.do("ann", "pay 6 on B-2")
        second = await card_of(bot, "dave")
        if how == "time":
            bot.clock.ahead = 86400
        else:
            assert "no longer" in (await bot.say("max", "I'm back")).text
        assert await has_no_card(bot, "dave") and (await bot.decide("dave", second)).status == 403
        assert "Nobody approves" in (await bot.say("max", "who is my deputy?")).text
        await bot.decide("vera", first)
        assert traced(tmp_path) == ["paid 5 on B-1"]


async def test_a_deputy_and_their_principal_count_once_and_so_does_a_deputy_of_two(tmp_path):
    approvers = {"roles": ["finance"], "count": 2, "deputy_roles": ["director"]}
    changes = {"carol": {"deputy": "dora"}, "fay": {"deputy": "dave"}}
    async with running_bot(tmp_path, config(tmp_path, approvers, **changes)) as bot:
        await bot.do("ann", "pay 5 on B-1")
        assert await asked(bot) == ["carol", "dora", "fay"]
        card = await card_of(bot, "dora")
        await bot.decide("dora", card), await bot.decide("carol", card)
        assert traced(tmp_path) == []
        await bot.decide("fay", card)
        assert traced(tmp_path) == ["paid 5 on B-1"]

        assert "may not stand in for you as finance" in (await bot.say("fay", "make Max my deputy")).text
        await bot.do("fay", "make Dora my deputy")
        await bot.do("ann", "pay 6 on B-2")
        await bot.decide("dora", await card_of(bot, "dora"))
        assert len(traced(tmp_path)) == 1
        assert "can't reach enough" in (await bot.do("carol", "pay 7 on B-3")).text


async def test_what_names_a_deputy_and_what_does_not(tmp_path):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True})) as bot:
        for text in (
            "Let Dave approve on my behalf through tomorrow, please",
            "I'm on vacation next week, Dave approves for me",
            "until Friday, Dave Okafor is my deputy",
            "delegate my approvals to @dave for two weeks",
            "my deputy is Dave",
            "周五前由小戴代我审批",
            "小戴替我审批到下周五",
            "下周请Dave帮我审批",
            "把我的审批委托给小戴到月底",
        ):
            offer = await bot.say("max", text)
            assert "Dave Okafor" in offer.text and offer.confirmation, (text, offer.text)
            await bot.decide("max", offer.confirmation, "cancel")
        for text, words in (
            ("Dave approves for me up to 500", "can't tell which days"),
            ("Dave approves for me until the audit is over", "can't tell which days"),
            ("Dave approves for me until yesterday", "already over"),
            ("Zed approves for me until Friday", "Zed"),
            ("Max approves for me", "other than you"),
            ("who approves for me?", "Nobody approves"),
            ("did Dave approve for me?", ""),
            ("don't let Dave approve for me", ""),
            ("不要让小戴代我审批", ""),
        ):
            answer = await bot.say("max", text)
            assert words in answer.text and not answer.confirmation, (text, answer.text)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("until friday", None, "2027-01-01"),
        ("until tuesday", None, "2026-12-29"),
        ("till jan 5", None, "2027-01-05"),
        ("until december 31", None, "2026-12-31"),
        ("until the end of the month", None, "2026-12-31"),
        ("from monday to friday", "2027-01-04", "2027-01-08"),
        ("from monday until next friday", "2027-01-04", "2027-01-08"),
        ("next week", "2027-01-04", "2027-01-10"),
        ("this week", None, "2027-01-03"),
        ("for 3 days", None, "2026-12-31"),
        ("from tomorrow for a week", "2026-12-30", "2027-01-05"),
        ("from thursday", "2026-12-31", None),
        ("周五之前", None, "2027-01-01"),
        ("从明天到1月5日", "2026-12-30", "2027-01-05"),
        ("未来两周", None, "2027-01-11"),
    ],
)
def test_the_days_are_the_coming_ones(text, first, last):
    days = {name: str(day) for name, day in _days(text, date(2026, 12, 29)).items()}
    assert (days.get("first"), days.get("last")) == (first, last)


async def test_a_plan_has_one_card_which_a_deputy_can_decide(tmp_path):
    async with running_bot(tmp_path, config(tmp_path, {"manager": True})) as bot:
        offer = await bot.say("ann", "pay 5 on B-1 and pay 6 on B-2", plan=True)
        await bot.decide("ann", offer.confirmation)
        await card_of(bot, "max")
        await bot.do("max", "Dave approves for me")
        card = await card_of(bot, "dave")
        await bot.decide("dave", card)
        await until(lambda: len(traced(tmp_path)) == 2)
        first, *_ = await until(lambda: bot.audit("tool:shop.pay", "status:ok"))
        assert first.detail["in_place_of"] == {"dave": ["max"]}


async def test_the_manual_s_page_leads_from_the_sample_to_manager_approval(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "approvals.md").read_text()
    people, keys = (dedent(re.search(rf"(?s)```{kind}\n(.*?) *```", page)[1]) for kind in ("csv", "yaml"))
    sample = yaml.safe_load(write_sample(tmp_path).read_text())
    sample["tenants"]["acme"] |= yaml.safe_load(keys)
    sample["tenants"]["acme"]["channels"]["api"] = {"type": "api", "token": "test-api-token", "approvals": True}
    (tmp_path / "people.csv").write_text(people)
    async with running_bot(tmp_path, yaml.safe_dump(sample)) as bot:
        await bot.do("alice", "refund 600 on SO-2025-00004")
        assert await asked(bot) == ["carol"]
        assert (await bot.decide("carol", await card_of(bot, "carol"))).calls == [("orders.refund", "ok")]


async def test_the_demo_s_deputy(tmp_path):
    text = write_sample(tmp_path).read_text().replace("# api: {", "api: {approvals: true, ")
    async with running_bot(tmp_path, text.replace("${API_TOKEN}", "test-api-token")) as bot:
        await bot.do("alice", "refund 1200 on SO-2025-00004")
        await bot.do("erin", "Bob approves for me until Friday")
        await bot.decide("bob", card := await card_of(bot, "bob"))
        assert (await bot.decide("carol", card)).calls == [("orders.refund", "ok")]
