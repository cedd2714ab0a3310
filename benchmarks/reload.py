"""How long a workspace with many tools takes to apply a config in which one person is disabled.

python benchmarks/reload.py [--tools 1000]
"""

import argparse
import asyncio
import random
import tempfile
import time
from pathlib import Path

import yaml

from reachbot._config.loader import load_config
from reachbot._runtime.runtime import open_runtime
from reachbot._store import open_store


def config(tools, disabled):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghilmnoprstu", k=6)) for _ in range(3000)]
    declared = [
        {
            "name": f"area{number % 50}.tool{number}",
            "description": " ".join(rng.sample(words, 8)),
            "action": "query",
            "parameters": {"type": "object", "properties": {"to": {"type": "string", "format": "recipient"}}},
            "examples": [" ".join(rng.sample(words, 5)) for _ in range(5)],
            "http": {"url": f"http://127.0.0.1:9/{number}?to={{to}}"},
        }
        for number in range(tools)
    ]
    users = {f"user{number}": {"name": f"User {number}", "roles": ["staff"]} for number in range(200)}
    users["user0"]["disabled"] = disabled
    tenant = {"roles": {"staff": {"allow": ["*"]}}, "users": users, "tools": declared}
    return yaml.safe_dump({"version": 1, "tenants": {"acme": tenant}})


async def measure(path, tools):
    path.write_text(config(tools, False))
    started = time.process_time()
    store = await open_store("sqlite:///reach.db", folder=path.parent)
    async with open_runtime(load_config(path), store) as runtime:
        print(f"first start: {time.process_time() - started:.2f} s of CPU")
        path.write_text(config(tools, True))
        started = time.process_time()
        loaded = load_config(path)
        read = time.process_time()
        await runtime.apply(loaded)
        applied = time.process_time()
        print(f"one person disabled: {read - started:.2f} s to read the file, {applied - read:.2f} s to apply it")
    await store.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=int, default=1000)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder, "reach.yaml"), parser.parse_args().tools))
