"""Bare aiohttp: the least that this turn can cost."""

import asyncio
import hmac
import json

import aiohttp
from aiohttp import web

from benchmarks.speed.peers.common import BOT_TOKEN, DEFINITIONS, FAKES, MODEL, SIGNING_SECRET, plain_loop, serve


async def main():
    session, tasks = aiohttp.ClientSession(FAKES), set()

    async def post(path, token, body):
        async with session.post(path, json=body, headers={"Authorization": f"Bearer {token}"}) as response:
            return await response.json()

    async def complete(messages):
        body = {"model": MODEL, "messages": messages, "tools": DEFINITIONS}
        return (await post("/v1/chat/completions", "speed-model-key", body))["choices"][0]["message"]

    answer = plain_loop(complete)

    async def reply(event):
        text = await answer(event["channel"], event["text"])
        await post("/api/chat.postMessage", BOT_TOKEN, {"channel": event["channel"], "text": text})

    async def receive(request):
        body = await request.read()
        signed = f"v0:{request.headers['X-Slack-Request-Timestamp']}:".encode() + body
        signature = "v0=" + hmac.digest(SIGNING_SECRET.encode(), signed, "sha256").hex()
        if not hmac.compare_digest(signature, request.headers["X-Slack-Signature"]):
            return web.Response(status=401)
        tasks.add(task := asyncio.create_task(reply(json.loads(body)["event"])))
        task.add_done_callback(tasks.discard)
        return web.Response()

    application = web.Application()
    application.router.add_post("/slack/events", receive)
    await serve(application)


asyncio.run(main())
