"""The CPU and memory that `reach serve` has taken by the time that it listens for many tenants."""

from benchmarks.speed.report import table, target
from benchmarks.speed.servers import laboratory


async def measure(*, count=200, unlike=10):
    """Tenants whose tools differ cannot share a matcher, so `unlike` of those are measured too, with no target."""
    setups = {
        f"{count} with Slack, a model, 8 tools and 100 people": lambda lab: lab.reach("SQLite", tenants=count),
        f"{count} sample companies": lambda lab: lab.samples(count),
        f"{unlike} sample companies, each with a tool of its own": lambda lab: lab.samples(unlike, alike=False),
    }
    costs = {}
    for name, start in setups.items():
        async with laboratory() as lab:
            server = await start(lab)
            costs[name] = server.cpu(), server.megabytes(peak=True)
    rows = [[name, f"{cpu:.1f}", f"{size:.0f}"] for name, (cpu, size) in costs.items()]
    table(["Tenants", "CPU seconds", "Peak RSS MB"], rows)
    alike = list(costs.items())[:2]
    return [target(f"{name}: under 10 s of CPU and 400 MB", cpu < 10 and size < 400) for name, (cpu, size) in alike]
