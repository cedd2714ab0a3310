"""slack-bolt and the openai SDK, with no store."""

import asyncio

from benchmarks.speed.peers.bolt import openai_client, serve_slack
from benchmarks.speed.peers.common import DEFINITIONS, MODEL, plain_loop


async def main():
    client = openai_client()

    async def complete(messages):
        completion = await client.chat.completions.create(model=MODEL, messages=messages, tools=DEFINITIONS)
        return completion.choices[0].message.to_dict()

    await serve_slack(plain_loop(complete))


asyncio.run(main())
