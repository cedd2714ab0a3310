import asyncio

import pytest

from tests.fakes.business import eventually, recipe
from tests.servers.redis import RedisServer

STREAM = "warehouse:requests"


@pytest.fixture
def redis():
    with RedisServer(password="redis-password") as server:
        yield server


@pytest.fixture
async def tools(declare, redis):
    return await declare(recipe("connectors/data.md", "redis_stream").replace("${EVENTS_REDIS}", redis.url))


async def test_the_recipe_publishes_one_entry_that_says_who_asked(tools, redis):
    result = await tools.call("warehouse.restock", sku="SKU-12")

    fields = {b"kind": b"restock", b"sku": b"SKU-12", b"reach_user": b"alice", b"reach_invocation_id": b"call-1"}
    assert redis.command("XRANGE", STREAM, "-", "+") == [(result["id"].encode(), fields)]
    assert await tools.live_problems() == {}


async def test_a_publish_that_redis_turned_down_or_never_got_did_not_run(tools, redis, declare):
    redis.command("SET", STREAM, "not a stream")
    assert await tools.failure("warehouse.restock", sku="SKU-1") == ("BACKEND_ERROR", "not run")
    wrong = redis.url.replace("redis-password", "wrong")
    stranger = await declare(recipe("connectors/data.md", "redis_stream").replace("${EVENTS_REDIS}", wrong))
    assert await stranger.failure("warehouse.restock", sku="SKU-1") == ("SIGN_IN_FAILED", "not run")
    assert await stranger.live_problems()
    redis.kill()
    assert await tools.failure("warehouse.restock", sku="SKU-1") == ("UNREACHABLE", "not run")


async def test_a_publish_whose_answer_is_lost_is_unknown_and_not_sent_again(tools, redis):
    redis.command("CLIENT", "PAUSE", 60_000, "WRITE")
    failure = asyncio.create_task(tools.failure("warehouse.restock", sku="SKU-1"))
    await eventually(lambda: redis.command("INFO")["blocked_clients"])
    redis.command("CLIENT", "KILL", "TYPE", "normal")
    redis.command("CLIENT", "UNPAUSE")

    assert await failure == ("CONNECTION_LOST", "unknown")
    assert redis.command("XLEN", STREAM) == 0
