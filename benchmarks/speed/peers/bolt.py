"""Slack through Bolt, and the model through the openai SDK.

Their guides use the default HTTP clients. Tuned, each has a shared aiohttp session instead, which is cheaper.
"""

import aiohttp
from openai import AsyncOpenAI, DefaultAioHttpClient
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from benchmarks.speed.peers.common import BOT_TOKEN, FAKES, SIGNING_SECRET, TUNED, serve


def model_options():
    return {"base_url": f"{FAKES}/v1", "api_key": "speed-model-key"}


def http_client():
    return DefaultAioHttpClient() if TUNED else None


def openai_client():
    return AsyncOpenAI(**model_options(), http_client=http_client())


async def serve_slack(answer):
    async with aiohttp.ClientSession() as session:
        client = AsyncWebClient(BOT_TOKEN, base_url=f"{FAKES}/api/", session=session if TUNED else None)
        app = AsyncApp(client=client, signing_secret=SIGNING_SECRET)

        @app.event("message")
        async def reply(event, say):
            await say(await answer(event["channel"], event["text"]))

        await serve(app.web_app())
