"""CPU a turn with ten times the sessions, audit entries, history, tenants or users."""

from benchmarks.speed.fakes import LOOKUP
from benchmarks.speed.report import table, target
from benchmarks.speed.rounds import Contender, each, interleaved, someone
from benchmarks.speed.servers import STORES, laboratory


async def with_sessions(lab, store, count):
    """Each is left by a real turn, with its three audit entries."""
    server = await lab.reach(store)

    async def visit(_):
        async with someone(lab.fakes, server) as conversation:
            await lab.fakes.turn(conversation, LOOKUP, model_calls=0)

    await each(range(count), visit, 50)
    return Contender(server)


async def with_history(lab, store, count):
    return Contender(await lab.reach(store), history=count)


async def with_tenants(lab, store, count):
    return Contender(await lab.reach(store, tenants=count))


async def with_users(lab, store, count):
    return Contender(await lab.reach(store, users=count))


GROWTHS = {
    "sessions": (with_sessions, 1000),
    "history": (with_history, 10),
    "tenants": (with_tenants, 5),
    "users": (with_users, 1000),
}


async def measure(*, rounds=5, turns=200, only=""):
    ratios = {name: await growth(*GROWTHS[name], rounds, turns) for name in GROWTHS if only in ("", name)}
    rows = [
        [name, f"{GROWTHS[name][1]:,} to {10 * GROWTHS[name][1]:,}", *(f"{ratio:.2f}x" for ratio in by_store)]
        for name, by_store in ratios.items()
    ]
    table(["What grows", "From and to", *STORES], rows)
    return [target(f"{name}: within 1.2x", max(by_store) <= 1.2) for name, by_store in ratios.items()]


async def growth(prepare, size, rounds, turns):
    async with laboratory() as lab:
        contenders = [await prepare(lab, store, count) for store in STORES for count in (size, 10 * size)]
        costs = await interleaved(lab.fakes, contenders, rounds=rounds, turns=turns, at_once=1)
    return [large.server / small.server for small, large in zip(costs[::2], costs[1::2], strict=True)]
