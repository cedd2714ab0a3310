"""Slack and a model on loopback. They hold every stack to the same work, and fail the run if one does other work."""

import asyncio
import hmac
import itertools
import json
import re
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from benchmarks.speed.tools import TOOLS

SIGNING_SECRET = "speed-signing-secret"
PATIENCE = 180
ORDER = re.compile(r"SO-\d{7}")
TOOL_NAMES = sorted(tool.__name__ for tool in TOOLS)


class UnequalWorkError(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise UnequalWorkError(complaint)


@dataclass(frozen=True)
class Script:
    """What a person says, and the tool that the model calls for it."""

    text: str
    tool: str | None


SMALL_TALK = Script("Good morning. I have been asked to explain {order} to my manager, so bear with me.", None)
QUESTION = Script("Where is order {order}, and should I warn the customer if it is late?", "get_order")
LOOKUP = Script("where is order {order}", "get_order")
CANCELLATION = Script("Please cancel order {order}, as the customer has changed their mind.", "cancel_order")


@dataclass
class Conversation:
    hook: str
    user: str
    channel: str
    posts: asyncio.Queue = field(default_factory=asyncio.Queue)
    history: int = 0
    """How many messages the model must be sent before the next one."""


@dataclass
class Turn:
    script: Script
    history: int
    model_calls: int = 0
    ack_seconds: float = 0.0
    reply_seconds: float = 0.0


class Fakes:
    def __init__(self, http):
        self.url = ""
        self.model_seconds = 0.0
        self.model_answers = asyncio.Event()
        """While it is clear, the model keeps every request waiting."""
        self.model_answers.set()
        self.waiting = 0
        self._http = http
        self._numbers = itertools.count(1)
        self._conversations = {}
        self._turns = {}
        self._faults = []

    @asynccontextmanager
    async def conversation(self, hook, user):
        opened = Conversation(hook, user, f"D{next(self._numbers):09}")
        self._conversations[opened.channel] = opened
        yield opened
        del self._conversations[opened.channel]
        require(opened.posts.empty(), "a message got more replies than one")

    async def turn(self, conversation, script, *, model_calls=None):
        """One message and its one reply. Unless told otherwise, a tool takes two model calls and small talk one."""
        order = f"SO-{next(self._numbers):07}"
        turn = self._turns[order] = Turn(script, conversation.history)
        started = time.perf_counter()
        await self.say(conversation, script.text.format(order=order))
        turn.ack_seconds = time.perf_counter() - started
        reply = (await self.next_post(conversation))["text"]
        turn.reply_seconds = time.perf_counter() - started
        del self._turns[order]
        expected = (2 if script.tool else 1) if model_calls is None else model_calls
        require(turn.model_calls == expected, f"{turn.model_calls} model calls, not {expected}, for: {reply}")
        require((f"PK{order}" if script.tool == "get_order" else order) in reply, f"a wrong reply: {reply}")
        conversation.history += 4 if turn.model_calls == 2 else 2
        return turn

    async def say(self, conversation, text):
        number, now = next(self._numbers), int(time.time())
        place = {"channel": conversation.channel, "channel_type": "im", "team": "T1", "ts": f"{now}.{number:06}"}
        envelope = {
            "type": "event_callback",
            "team_id": "T1",
            "api_app_id": "A1",
            "event_id": f"Ev{number}",
            "event_time": now,
            "authorizations": [{"team_id": "T1", "user_id": "UBOT", "is_bot": True}],
            "event": {"type": "message", "user": conversation.user, "text": text, **place},
        }
        await self._deliver(conversation, json.dumps(envelope), "application/json")

    async def click(self, conversation, card):
        """Press a card's first button."""
        click = {
            "type": "block_actions",
            "user": {"id": conversation.user, "team_id": "T1"},
            "channel": {"id": conversation.channel},
            "actions": card["blocks"][-1]["elements"][:1],
        }
        await self._deliver(
            conversation, urlencode({"payload": json.dumps(click)}), "application/x-www-form-urlencoded"
        )

    async def next_post(self, conversation):
        async with asyncio.timeout(PATIENCE):
            post = await conversation.posts.get()
        self.check()
        return post

    def check(self):
        require(not self._faults, "; ".join(self._faults[:3]))

    async def _deliver(self, conversation, body, content_type):
        now = str(int(time.time()))
        signature = "v0=" + hmac.digest(SIGNING_SECRET.encode(), f"v0:{now}:{body}".encode(), "sha256").hex()
        headers = {"Content-Type": content_type, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
        async with self._http.post(conversation.hook, data=body, headers=headers) as response:
            require(response.status == 200, f"the webhook answered {response.status}")

    async def slack(self, request):
        if request.match_info["method"] == "auth.test":
            return web.json_response({"ok": True, "team_id": "T1", "user_id": "UBOT", "bot_id": "B1"})
        post = await request.json()
        if request.match_info["method"] == "chat.postMessage":
            if conversation := self._conversations.get(post["channel"]):
                conversation.posts.put_nowait(post)
            else:
                self._faults.append(f"a reply that nobody waits for: {post['text']}")
        return web.json_response({"ok": True, "channel": post["channel"], "ts": f"{time.time():.6f}"})

    async def model(self, request):
        body = await request.json()
        try:
            message = self._completion(body)
        except UnequalWorkError as error:
            self._faults.append(str(error))
            message = {"content": str(error)}
        self.waiting += 1
        await self.model_answers.wait()
        await asyncio.sleep(self.model_seconds)
        self.waiting -= 1
        finish = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        usage = {"prompt_tokens": 900, "completion_tokens": 30, "total_tokens": 930}
        about = {"id": f"chatcmpl-{next(self._numbers)}", "object": "chat.completion", "created": int(time.time())}
        return web.json_response({**about, "model": body["model"], "choices": [choice], "usage": usage})

    def _completion(self, body):
        said = [message for message in body["messages"] if message["role"] not in ("system", "developer")]
        history = max(index for index, message in enumerate(said) if message["role"] == "user")
        order = ORDER.search(said[history]["content"])
        require(order and order[0] in self._turns, f"a model call that no message asked for: {said[history]}")
        order, turn = order[0], self._turns[order[0]]
        turn.model_calls += 1
        offered = {tool["function"]["name"].removeprefix("shop__"): tool for tool in body.get("tools", ())}
        require(sorted(offered) == TOOL_NAMES, f"the tools offered were {sorted(offered)}")
        require(history == turn.history, f"{history} messages of history, not {turn.history}")
        if not turn.script.tool:
            return {"content": f"Good morning. Ask me anything about {order}."}
        if turn.model_calls == 1:
            function = {
                "name": offered[turn.script.tool]["function"]["name"],
                "arguments": json.dumps({"order_id": order}),
            }
            return {"content": None, "tool_calls": [{"id": f"call_{order}", "type": "function", "function": function}]}
        require(said[-1].get("tool_call_id") == f"call_{order}", "the second request has no tool result")
        if turn.script.tool != "get_order":
            return {"content": f"Please confirm that for {order}."}
        require(f"PK{order}" in said[-1]["content"], f"the tool's result was {said[-1]['content']}")
        return {
            "content": f"Order {order} has shipped in parcel PK{order}. It is on time, so there is no need to warn."
        }


@asynccontextmanager
async def running_fakes():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        fakes, application = Fakes(http), web.Application()
        application.router.add_post("/api/{method}", fakes.slack)
        application.router.add_post("/v1/chat/completions", fakes.model)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        fakes.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield fakes
            fakes.check()
        finally:
            await runner.cleanup()
