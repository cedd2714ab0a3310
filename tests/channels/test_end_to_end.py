"""The channels with the real core, in one process."""

import asyncio
import json
import sys

import pytest

from reachbot._config.problems import ConfigError
from reachbot.testing import eventually
from tests.channels.company import FAKES, THE_WHOLE_JOB, asks, company_on, confirms, sees, typed_code
from tests.fakes import dingtalk, telegram
from tests.harness import until
from tests.servers.redis import RedisServer


async def python(*arguments):
    process = await asyncio.create_subprocess_exec(
        sys.executable, *map(str, arguments), stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_every_channel_does_the_whole_job(tmp_path):
    async with company_on(tmp_path) as company, company.running():
        await company.everywhere(*THE_WHOLE_JOB)


@pytest.mark.parametrize(("asked_in", "approved_in"), [("slack", "feishu"), ("teams", "feishu"), ("feishu", "teams")])
async def test_a_refund_asked_on_one_platform_is_approved_on_another(tmp_path, asked_in, approved_in):
    async with company_on(tmp_path, asked_in, approved_in) as company:
        here, there = company.fakes.values()
        del company.tenant["users"][f"carol_{asked_in}"]
        async with company.running():
            order = company.new_order("done", 900)
            card = await asks(here, f"refund 600 on {order}", order, group=True)
            await confirms(here, card)
            request = await sees(there, order, "Alice", "600", kind="card")
            assert request.chat == there.direct_chat(there.account("carol"))
            await there.click(there.account("bob"), request, "Approve")
            await eventually(lambda: any(each.only_for == there.account("bob") for each in there.shown), "a refusal")
            assert company.order(order, "refunded") == 0

            await there.click(there.account("carol"), request, "Approve")
            outcome = await sees(here, "600", order, kind="text")
            await eventually(lambda: all("Done" in each.text and not each.buttons for each in (card, request)))
            assert (outcome.thread, company.order(order, "refunded")) == (card.thread, 600)


@pytest.mark.parametrize("name", ["slack", "teams"])
async def test_a_guest_gets_no_default_role_unless_listed(tmp_path, name):
    async with company_on(tmp_path, name) as company:
        fake = company.fakes[name]
        company.tenant["channels"][name]["default_roles"] = ["staff"]
        fake.guests |= {fake.account("gus"), fake.account("alice")}
        async with company.running():
            for person, answer in (("gus", "don't have access"), ("newcomer", "Birch Books"), ("alice", "Birch Books")):
                await asks(fake, "where is SO-2025-00001", answer, by=person)


async def test_a_feishu_message_sent_again_six_hours_and_a_restart_later_runs_once(tmp_path):
    async with company_on(tmp_path, "feishu") as company:
        feishu = company.fakes["feishu"]
        event = feishu.message(feishu.account("alice"), "text", {"text": "where is SO-2025-00001"}, age=6 * 3600)
        async with company.running():
            delivery = await feishu.deliver(event)
            await sees(feishu, "SO-2025-00001")
        async with company.running():
            delivery.acknowledged = False
            await feishu.redeliver(delivery)
            await asks(feishu, "where is SO-2025-00002", "SO-2025-00002")
        assert delivery.acknowledged and sum("SO-2025-00001" in shown.text for shown in feishu.shown) == 1


async def test_a_card_that_feishu_refuses_with_230099_is_confirmed_by_its_code(tmp_path):
    async with company_on(tmp_path, "feishu") as company, company.running():
        feishu, order = company.fakes["feishu"], company.new_order()
        feishu.fail_next_send("bad_content")
        text = await asks(feishu, f"cancel {order}", order, "青松")
        assert text.kind == "text"
        await asks(feishu, typed_code(text), order, "is cancelled")
        assert company.order(order) == "void"


async def test_a_reply_that_draws_846609_is_sent_on_a_new_socket(tmp_path):
    async with company_on(tmp_path, "wecom_robot") as company, company.running():
        robot = company.fakes["wecom_robot"]
        robot.forgetful = True
        await asks(robot, "where is SO-2025-00001", "Birch Books")
        await asks(robot, "where is SO-2025-00002", "Cobalt Cycles")
        assert (robot.subscriptions, len(robot.seen_in("Alice", "text"))) == (2, 2)


async def test_a_telegram_send_is_tried_until_it_leaves_and_piles_up_no_copies(tmp_path):
    async with company_on(tmp_path, "telegram") as company, company.running():
        fake = company.fakes["telegram"]
        for fate in ("never_sent", "doubtful", "doubtful"):
            fake.fail_next_send(fate)
        await fake.say(fake.account("alice"), "where is SO-2025-00001")
        await asks(fake, "where is SO-2025-00002", "Cobalt Cycles")
        assert ["Birch Books" in shown.text for shown in fake.shown if shown.kind == "text"] == [True, True, False]


async def test_telegrams_anonymous_admin_gets_no_role_and_is_refused_in_the_config(tmp_path):
    async with company_on(tmp_path, "telegram") as company:
        fake = company.fakes["telegram"]
        company.tenant["channels"]["telegram"]["default_roles"] = ["staff"]
        async with company.running():
            post = fake.message("1087968824", "where is SO-2025-00001", group=True) | {"sender_chat": telegram.GROUP}
            await fake.deliver({"message": post})
            assert "Birch Books" not in (await sees(fake, kind="text")).text
            await asks(fake, "where is SO-2025-00001", "don't have access", fake.account("stranger"), by="stranger")
        company.tenant["users"]["bob_telegram"]["accounts"]["telegram"] = 1087968824
        with pytest.raises(ConfigError, match="anonymous admins"):
            await company.running().__aenter__()


async def test_two_dingtalk_senders_with_no_staff_id_get_no_role_and_their_own_answers(tmp_path):
    async with company_on(tmp_path, "dingtalk") as company:
        fake = company.fakes["dingtalk"]
        company.tenant["channels"]["dingtalk"]["default_roles"] = ["staff"]
        async with company.running():
            for sender, text in (("one", "查一下订单 SO-2025-00001"), ("two", "where is SO-2025-00001")):
                post = fake.message(sender, text) | {"senderStaffId": ""}
                await fake.answer_to(dingtalk.MESSAGES, json.dumps(post))
            await eventually(lambda: len(fake.shown) == 2)
    [one], [two] = fake.seen_in("one"), fake.seen_in("two")
    assert not one.text.isascii() and "Birch Books" not in one.text + two.text
    assert "$one" not in two.text and "$two" not in one.text


async def test_with_the_store_down_a_message_comes_again_or_the_person_is_asked_to_repeat(tmp_path):
    with RedisServer() as redis:
        async with company_on(tmp_path, "slack", "dingtalk", "wecom_robot") as company:
            slack, *never_resending = company.fakes.values()
            company.config |= {"store": redis.url, "server": {"lease": 60}}
            async with company.running() as bot:
                redis.kill()
                delivery = await slack.say(slack.account("alice"), "where is SO-2025-00001")
                await asyncio.gather(*(asks(fake, "where is SO-2025-00001", "again") for fake in never_resending))
                assert not (delivery.acknowledged or slack.shown)

                redis.start()
                await until(lambda: is_ready(bot))
                await slack.redeliver(delivery)
                await sees(slack, "Birch Books")
                await asks(company.fakes["dingtalk"], "where is SO-2025-00001", "Birch Books")


async def is_ready(bot):
    return not await bot.runtime.not_ready()


async def test_check_live_names_what_is_missing_on_each_channel(tmp_path):
    async with company_on(tmp_path) as company:
        fakes = company.fakes
        fakes["slack"].scopes.remove("files:write")
        fakes["slack_socket"].app_token = "xapp-replaced"
        fakes["feishu"].scopes.remove("im:resource")
        fakes["wecom"].trusts_caller = False
        fakes["dingtalk"].permissions.remove("Card.Instance.Write")
        for name in ("telegram_polling", "feishu_socket", "wecom_robot", "dingtalk_typed", "teams"):
            fakes[name].revoke()
        status, output = await python("-m", "reachbot", "check", "--live", "--json", "-c", company.save())
    report = json.loads(output[output.index("{\n") :])
    wanted = ("files:write", "app_token", "public_url", "`token`", "im:resource", "`app_secret`", "trusted IPs")
    wanted += ("`bot_id`", "Card.Instance.Write", "`client_secret`", "`app_secret`")
    assert status == 1 and len(report["errors"]) == len(FAKES)
    for name, words in zip(FAKES, wanted, strict=True):
        [error] = [error for error in report["errors"] if f"channels.{name}:" in error]
        assert words in error
    assert not any(fake.shown for fake in fakes.values())


SERVE_AND_LIST_MODULES = """
import asyncio, pathlib, sys
from tests.harness import running_bot

async def main():
    async with running_bot(pathlib.Path(sys.argv[1])):
        await asyncio.sleep(0)
    print(*sys.modules)

asyncio.run(main())
"""


async def test_lark_oapi_is_not_imported_without_feishu(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.chdir(pytestconfig.rootpath)
    async with company_on(tmp_path, *(name for name in FAKES if "feishu" not in name)) as company:
        status, output = await python("-c", SERVE_AND_LIST_MODULES, company.save().parent)
    modules = set(output.split())
    assert status == 0 and {"slack_bolt", "telegram"} <= modules, output
    assert not modules & {"lark_oapi", "reachbot_channels.feishu"}
