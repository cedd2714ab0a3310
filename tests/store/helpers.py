import asyncio

from reachbot._store.protocol import Commit, Enqueue, Finish, Put, StoreDownError

AWKWARD = ["", "a", "a:b", "a\0", "a\0b", "a*", "a%", "a_", "a/b", "A", "[a]", "订单", "\ud83d", "\uffff", "😀", "%3A"]


async def send(tenant, key, payload="p", **options):
    await tenant.commit(Commit(enqueues=[Enqueue("q", key, payload, **options)]))


async def put(tenant, key, value, *, ttl=None, version=None, critical=False):
    await tenant.commit(Commit(puts=[Put(key, value, ttl, version)], critical=critical))


async def claim(tenant, *, limit=100, lease=600):
    return await asyncio.wait_for(tenant.claim("q", limit=limit, lease=lease), 30)


async def until_idle(tenant):
    """Long enough for a claimer that has just started to find nothing."""
    for _ in range(3):
        await tenant.count("round trips", 1, window=60)


async def drain(tenant):
    """Finish every item, and return (key, payload) in the order they came."""
    seen = []
    while await tenant.backlog("q"):
        for one in await claim(tenant):
            seen.append((one.key, one.payload))
            await tenant.commit(Commit(one, Finish()))
    return seen


async def eventually(attempt):
    """The first true answer, through any outage."""
    async with asyncio.timeout(60):
        while True:
            try:
                if answer := await attempt():
                    return answer
            except StoreDownError:
                pass
            await asyncio.sleep(0.02)


async def is_up(store):
    await store.ping()
    return True


async def is_gone(tenant, key):
    return await tenant.get(key) is None
