"""Everything around the bot: a flaky Slack, a flaky model, and the company's system, which witnesses each write."""

import asyncio
import base64
import hmac
import itertools
import json
import re
import time
from contextvars import ContextVar

import aiohttp
from aiohttp import web

from benchmarks.faults.evidence import Write
from benchmarks.faults.scenario import KINDS, REFERENCE
from reachbot.testing import Delivery
from tests.fakes import model
from tests.fakes.business import Business
from tests.fakes.slack import SENDS, FakeSlack

REPLICA = ContextVar("REPLICA")
"""The URL that this task's webhooks go to."""
EVENT_KEY = b"the signing key of a sample company"
SLACK_DEADLINE = aiohttp.ClientTimeout(total=3)
PLATFORM_FAULTS = {"429": 0.02, "500": 0.01, "hang": 0.003}
MODEL_FAULTS = {"429": 0.02, "500": 0.02, "hang": 0.005}
_PASTED = re.compile(f"{REFERENCE.pattern}(?:, {REFERENCE.pattern})*")


def draw(dice, shares):
    return dice.choices([*shares, None], [*shares.values(), 1 - sum(shares.values())])[0]


class FlakySlack(FakeSlack):
    def __init__(self, tenant, scenario, tally):
        super().__init__(team=f"T{tenant.upper()}")
        self._tenant, self._hang, self._tally = tenant, scenario.hang, tally
        self._dice = scenario.dice(f"slack/{tenant}")

    async def post(self, body, *, headers, path=None):
        url = REPLICA.get() + (path or f"/hooks/{self._tenant}/slack")
        try:
            async with self.http.post(url, data=body, headers=headers, timeout=SLACK_DEADLINE) as response:
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError):
            return 502, b""

    async def send_event(self, reference):
        """Not Slack's doing, but it goes the same way to the same replicas."""
        body, now = json.dumps({"reference": reference}), int(time.time())
        signature = base64.b64encode(hmac.digest(EVENT_KEY, f"{reference}.{now}.{body}".encode(), "sha256")).decode()
        headers = {"webhook-id": reference, "webhook-timestamp": str(now), "webhook-signature": f"v1,{signature}"}
        status, _ = await self.post(body, headers=headers, path=f"/events/{self._tenant}/restock")
        return Delivery(chat="", acknowledged=status == 202)

    def forget(self):
        """What the fake keeps for tests to look at, which a long run has no room for."""
        self.shown.clear()
        self._history.clear()

    async def send_message(self, payload):
        await self._deliver(delivery := Delivery(chat="", payload=payload))
        return delivery

    async def _api(self, request):
        fault = draw(self._dice, PLATFORM_FAULTS) if request.match_info["method"] in SENDS else None
        if fault is None:
            return await super()._api(request)
        self._tally[f"platform {fault}s"] += 1
        if fault == "429":
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        if self._dice.random() < 0.5:  # The bot cannot tell whether it was shown.
            await super()._api(request)
        if fault == "500":
            return web.Response(status=500)
        await asyncio.sleep(self._hang)
        return self.hang_up(request)


class FlakyModel(model.FakeModel):
    """Calls the tool that the reference's prefix stands for, and passes on what a lookup found."""

    def __init__(self, scenario, tally):
        super().__init__(respond=self._respond)
        self._dice, self._tally = scenario.dice("model"), tally

    def _respond(self, body):
        self.requests.clear()
        self.headers.clear()
        if fault := draw(self._dice, MODEL_FAULTS):
            self._tally[f"model {fault}s"] += 1
            return model.hang() if fault == "hang" else model.fail(int(fault))
        last = body["messages"][-1]
        if not body.get("tools"):
            return "They asked about parcels and invoices."
        if last["role"] == "tool":
            found = json.loads(last["content"]).get("result")
            return "Parcel {reference} of {tenant}, reading {reading}.".format(**found) if found else "Understood."
        references = _PASTED.findall(last["content"])[-1].split(", ")
        kind = next(kind for kind, (prefix, _) in KINDS.items() if references[0].startswith(prefix))
        return model.calls(*(model.call(f"shop__{kind}", reference=reference) for reference in references))


class Witness(Business):
    """Applies every write that reaches it, with no regard for idempotency keys, and numbers every answer."""

    def __init__(self, scenario, writes):
        super().__init__()
        self._writes, self._dice, self._readings = writes, scenario.dice("witness"), itertools.count(1)
        self._latency = scenario.latency
        self.on_write = None
        self.on("*", self._answer)

    async def _answer(self, seen):
        self.seen.clear()
        tenant, kind = seen.request.path.strip("/").split("/")
        asked = seen.json if seen.method == "POST" else seen.query
        if seen.method == "POST":
            self._writes.append(Write(asked["reference"], tenant, asked["by"], time.time(), seen.headers["X-Trace-Id"]))
            if self.on_write:
                self.on_write(asked["reference"])
        await asyncio.sleep(self._dice.uniform(0, self._latency * {"export": 3, "track": 0.2}.get(kind, 1)))
        return {"reference": asked.get("reference"), "tenant": tenant, "reading": next(self._readings)}
