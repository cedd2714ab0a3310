"""Every channel on two `reach serve` processes that share a Redis. They are slow to start, so it is one story."""

import asyncio

from reachbot.testing import eventually
from tests.channels.company import THE_WHOLE_JOB, asks, company_on, confirms, looks_up, sees
from tests.fakes.slack import BOT, GROUP
from tests.harness import until
from tests.servers.reach import ReachServer
from tests.servers.redis import RedisServer

ON_EVERY_REPLICA = ("slack_socket", "feishu_socket", "dingtalk", "dingtalk_typed")


async def test_two_replicas_do_the_whole_job_and_one_carries_on_alone(tmp_path):
    with RedisServer() as redis:
        async with company_on(tmp_path) as company:
            company.config |= {"store": redis.url, "server": {"port": "${PORT}", "lease": 5}}
            fakes = company.fakes
            async with ReachServer(company.save()) as first:
                await company.connect(first.url)  # So the first holds both leases.
                async with ReachServer(company.path) as second:
                    await company.connect(first.url, second.url)
                    await until(lambda: all(len(fakes[name].sockets) == 2 for name in ON_EVERY_REPLICA), timeout=90)
                    await a_twin_mention_draws_one_reply(fakes["slack"])
                    await company.everywhere(*THE_WHOLE_JOB)
                    assert fakes["wecom_robot"].evictions == 0
                    await the_leases_pass_on(company, first, second)
                    await company.everywhere(looks_up)
    assert not any("Traceback" in replica.log.read_text() for replica in (first, second))


async def a_twin_mention_draws_one_reply(slack):
    alice = slack.account("alice")
    for order in (1, -1):
        event = slack.message(alice, f"<@{BOT}> where is SO-2025-00001", channel=GROUP, channel_type="channel")
        for twin in [event, slack.as_mention(event)][::order]:
            assert await slack.send_raw(slack.envelope(twin)) == 200
        # A thread's messages are answered in order, so a second reply would come before this one.
        await asks(slack, "where is SO-2025-00002", "Cobalt Cycles", group=True, thread=event["ts"])
        assert len([shown for shown in slack.seen_in(GROUP, "text") if shown.thread == event["ts"]]) == 2


async def the_leases_pass_on(company, holder, heir):
    """A card that the holder sent is confirmed through its heir, and a message sent in between waits at Telegram."""
    robot, telegram = company.fakes["wecom_robot"], company.fakes["telegram_polling"]
    orders = {fake: company.new_order() for fake in (robot, telegram)}
    for fake, order in orders.items():
        await fake.say(fake.account("alice"), f"cancel {order}")
    cards = {fake: await sees(fake, order, kind="card") for fake, order in orders.items()}
    subscriptions = robot.subscriptions

    holder.kill()
    await asks(telegram, "where is SO-2025-00003", "Harbor Coffee", by="bob")
    await eventually(lambda: robot.subscriptions > subscriptions, "the heir to connect", timeout=40)
    await company.connect(heir.url)
    for fake, card in cards.items():
        await confirms(fake, card)
    await asyncio.gather(*(sees(fake, order, "is cancelled") for fake, order in orders.items()))
    assert [company.order(order) for order in orders.values()] == ["void", "void"]
