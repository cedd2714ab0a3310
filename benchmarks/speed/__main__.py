"""python -m benchmarks.speed MEASURE [options], from the root of a checkout. It exits with 1 if a target is missed."""

import argparse
import asyncio
import inspect
import random
import resource
import sys
from importlib import import_module

MEASURES = ("turn", "lookup", "day", "burst", "scale", "soak", "start", "tenants", "executor", "replicas", "footprint")
HELP = {
    "peers": "the Python of the environment made from benchmarks/speed/peers/requirements.txt",
    "tuned": "0 leaves out the peers that share an aiohttp session",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name in MEASURES:
        module = import_module(f"benchmarks.speed.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(measure=module.measure)
        for option in inspect.signature(module.measure).parameters.values():
            text = HELP.get(option.name, "default: %(default)s")
            command.add_argument(f"--{option.name}", type=type(option.default), default=option.default, help=text)
    options = vars(parser.parse_args())
    random.seed(0)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    sys.exit(0 if all(asyncio.run(options.pop("measure")(**options))) else 1)


main()
