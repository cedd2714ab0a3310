"""The CPU that the executor adds to a read: its breaker, concurrency cap, timeout and the check of the result."""

import time
from statistics import median

from benchmarks.speed.fakes import require
from benchmarks.speed.report import table, target
from benchmarks.speed.tools import get_order
from reachbot._calls.execution.executor import Executor
from reachbot._tools.spec import ToolSpec

ARGUMENTS = {"order_id": "SO-0000001"}
FIELDS = ["id", "status", "customer", "total", "parcel"]
RETURNS = {"type": "object", "properties": {name: {"type": "string"} for name in FIELDS}, "required": FIELDS}


async def measure(*, rounds=5, calls=5000):
    added = {
        name: median([await added_milliseconds(returns, calls) for _ in range(rounds)])
        for name, returns in {"A read": None, "A read whose result is checked against `returns`": RETURNS}.items()
    }
    table(["Call", "CPU ms added"], [[name, f"{cost:.3f}"] for name, cost in added.items()])
    return [target("under 0.3 ms", max(added.values()) < 0.3)]


async def added_milliseconds(returns, calls):
    executor = Executor(time.time, lambda tool, is_open: None)
    tool = ToolSpec(
        name="shop.get_order",
        description=get_order.__doc__,
        action="query",
        parameters={},
        returns=returns,
        run=lambda context, arguments: get_order(**arguments),
        definition="benchmark",
    )
    started = time.process_time()
    for _ in range(calls):
        result = await tool.run(None, ARGUMENTS)
    bare = time.process_time()
    for _ in range(calls):
        ending = await executor.run(tool, None, ARGUMENTS)
    finished = time.process_time()
    require(ending.result == result, f"the executor answered {ending}")
    return ((finished - bare) - (bare - started)) * 1000 / calls
