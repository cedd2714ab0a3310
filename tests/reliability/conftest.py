from contextlib import AsyncExitStack

import aiohttp
import pytest

from tests.fakes.business import Business
from tests.fakes.slack import FakeSlack
from tests.reliability.shop import Shop
from tests.servers.redis import RedisServer


@pytest.fixture
def redis():
    with RedisServer(appendonly="yes") as server:
        yield server


@pytest.fixture
async def shop(tmp_path):
    """On SQLite."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        http, slack, business = [
            await enter(each) for each in (aiohttp.ClientSession(), FakeSlack(), Business().serving())
        ]
        shop = Shop(tmp_path, stack, http, "sqlite:///reach.db", slack, business)
        yield shop
        shop.witness.release()


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request):
    return request.getfixturevalue("redis").url if request.param == "redis" else "sqlite:///reach.db"


@pytest.fixture
def any_shop(store_url, shop):
    """On each store. The order of the arguments lets Redis outlive the bots."""
    shop.config["store"] = store_url
    return shop
