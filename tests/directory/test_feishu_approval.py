import pytest

from reachbot._calls.requests.approvals import awaiting_approval
from tests.automation.company import traced
from tests.directory.company import company
from tests.fakes.feishu_company import FakeFeishuCompany
from tests.harness import running_bot, until

pytestmark = pytest.mark.slow


@pytest.fixture
async def feishu():
    async with FakeFeishuCompany() as feishu:
        yield feishu


def config(folder, feishu, *rules, every="1h", code="PAY"):
    users = {
        name: {"name": name.title(), "roles": ["clerk"], "accounts": {"feishu": feishu.account(name)}}
        for name in ("ann", "max")
    }
    users |= {"joe": {"roles": ["clerk"]}, "dora": {"roles": ["director"]}}
    rule = {
        "tools": ["shop.pay"],
        "approvers": {"feishu": {"channel": "feishu", "approval_code": code, "every": every}},
    }
    return company(folder, users=users, channels={"feishu": feishu.settings}, guard=[rule, *rules], directory=None)


async def request(bot, feishu):
    await feishu.connect(f"{bot.url}/hooks/acme/feishu")
    assert "Feishu Approval" in (await bot.do("ann", "pay 200 on B-1")).text

    async def opened():
        return [call for call in await awaiting_approval(bot.assistant) if call.approval.flows[0].status == "open"]

    await until(opened)
    (instance,) = feishu.instances.values()
    return instance


async def test_one_instance_is_opened_however_often_it_is_tried_and_the_call_runs_once(tmp_path, feishu):
    feishu.lose_answers = 1
    async with running_bot(tmp_path, config(tmp_path, feishu)) as bot:
        instance = await request(bot, feishu)
        assert (instance["open_id"], instance["values"]["widget2"]) == (feishu.account("ann"), 200)
        assert "Pay 200 on B-1?" in instance["values"]["widget1"]
        await feishu.announce(instance, "APPROVED")
        (call,) = await awaiting_approval(bot.assistant)
        assert (await bot.decide("max", f"{call.id}-1")).status in (403, 404) and traced(tmp_path) == []

        await feishu.settle(instance, "APPROVED", feishu.account("max"))
        await feishu.announce(instance, "APPROVED")
        await bot.heard("ann", "Paid B-1.")
        await feishu.announce(instance, "APPROVED")
        assert [each.approved_by for each in await bot.audit("kind:call", "status:ok")] == [("max",)]
    assert traced(tmp_path) == ["paid 200 on B-1"]


async def test_polling_hears_a_result_that_came_while_the_bot_was_down(tmp_path, feishu):
    async with running_bot(tmp_path, config(tmp_path, feishu, every="100ms")) as bot:
        instance = await request(bot, feishu)
    await feishu.settle(instance, "APPROVED", feishu.account("someone unlisted"), event=False)
    async with running_bot(tmp_path) as bot:
        await bot.heard("ann", "Paid B-1.")
    assert len(feishu.instances) == 1


@pytest.mark.parametrize(
    ("status", "names", "words"),
    [
        ("REJECTED", ["max"], "Rejected by Max: too much"),
        ("CANCELED", [], "Withdrawn"),
        ("APPROVED", ["ann"], "other than you"),
        ("APPROVED", [], "other than you"),
    ],
    ids=["rejected", "withdrawn", "by the requester", "by nobody"],
)
async def test_any_other_result_runs_nothing(tmp_path, feishu, status, names, words):
    async with running_bot(tmp_path, config(tmp_path, feishu)) as bot:
        await feishu.settle(await request(bot, feishu), status, *map(feishu.account, names), comment="too much")
        await bot.heard("ann", words)
        assert await awaiting_approval(bot.assistant) == traced(tmp_path) == []


async def test_withdrawing_here_withdraws_there(tmp_path, feishu):
    async with running_bot(tmp_path, config(tmp_path, feishu)) as bot:
        instance = await request(bot, feishu)
        await bot.say("ann", "withdraw")
        await until(lambda: instance["status"] == "CANCELED")


async def test_another_rule_must_be_met_too_and_a_hidden_field_is_not_sent(tmp_path, feishu):
    rules = [{"tools": ["shop.pay"], "approvers": {"roles": ["director"]}}]
    rules += [{"tools": ["shop.pay"], "for_roles": ["finance"], "hide": ["amount"]}]
    async with running_bot(tmp_path, config(tmp_path, feishu, *rules)) as bot:
        instance = await request(bot, feishu)
        assert "widget2" not in instance["values"]
        await feishu.settle(instance, "APPROVED", feishu.account("max"))
        await bot.heard("ann", "Max approved")
        assert traced(tmp_path) == []
        await bot.decide("dora", (await bot.heard("dora", "Approval needed"))["confirmation"]["id"])
        assert traced(tmp_path) == ["paid 200 on B-1"]


async def test_a_changed_rule_moves_the_request_to_its_new_flow(tmp_path, feishu):
    feishu.flows["OTHER"] = feishu.flows["PAY"]
    async with running_bot(tmp_path, config(tmp_path, feishu)) as bot:
        await request(bot, feishu)
        await bot.edit('"PAY"', '"OTHER"')
        await until(lambda: [each["status"] for each in feishu.instances.values()] == ["CANCELED", "PENDING"])


async def test_a_request_that_feishu_cannot_take_ends_and_people_are_told(tmp_path, feishu):
    async with running_bot(tmp_path, config(tmp_path, feishu, code="TYPO")) as bot:
        assert "no Feishu account" in (await bot.do("joe", "pay 200 on B-1")).text
        await bot.do("ann", "pay 200 on B-1")
        await bot.heard("ann", "would not take")
        await bot.heard("erin", "approval code not found")


async def test_an_outage_is_told_and_outlasted(tmp_path, feishu):
    feishu.outage = True
    async with running_bot(tmp_path, config(tmp_path, feishu, every="50ms")) as bot:
        await bot.do("ann", "pay 200 on B-1")
        await bot.heard("ann", "keep trying")
        await bot.heard("erin", "does not answer")
        feishu.outage = False
        await until(lambda: feishu.instances)
