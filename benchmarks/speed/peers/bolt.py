"""Slack through Bolt, and the model through the openai SDK, each on a shared aiohttp session: their cheapest form."""

import aiohttp
from openai import AsyncOpenAI, DefaultAioHttpClient
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from benchmarks.speed.peers.common import BOT_TOKEN, FAKES, SIGNING_SECRET, serve


def model_options():
    return {"base_url": f"{FAKES}/v1", "api_key": "speed-model-key"}


def openai_client():
    return AsyncOpenAI(**model_options(), http_client=DefaultAioHttpClient())


async def serve_slack(answer):
    async with aiohttp.ClientSession() as session:
        client = AsyncWebClient(BOT_TOKEN, base_url=f"{FAKES}/api/", session=session)
        app = AsyncApp(client=client, signing_secret=SIGNING_SECRET)

        @app.event("message")
        async def reply(event, say):
            await say(await answer(event["channel"], event["text"]))

        await serve(app.web_app())
