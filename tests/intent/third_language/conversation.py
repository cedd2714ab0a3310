"""Prints the bot's replies to the messages given as arguments. It runs where the Spanish pack is installed."""

import asyncio
import json
import sys
from pathlib import Path

from tests.harness import TOKEN, running_bot

CONFIG = f"""
    version: 1
    store: sqlite:///reach.db
    domain_paths: ["{Path(__file__).with_name("domains")}"]
    tenants:
      acme:
        language: es
        channels: {{api: {{type: api, token: {TOKEN}}}}}
        domains: {{expenses: {{}}}}
        roles: {{staff: {{allow: ["*"]}}}}
        users: {{ana: {{name: Ana, roles: [staff]}}}}
"""


async def main(folder, *messages):
    async with running_bot(Path(folder), CONFIG) as bot:
        print(json.dumps([(await bot.say("ana", message)).text for message in messages]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
