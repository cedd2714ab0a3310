"""The people. Each sends a message once the one before is acknowledged, and answers cards as they appear."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from benchmarks.faults.plan import ADMIN, APPROVERS, PEOPLE, REFERENCE
from benchmarks.faults.services import REPLICA
from benchmarks.faults.verdict import Sighting

_RETRY_AFTER = 0.3
_CONNECTIONS = 12
"""To each replica. With no bound, a slow machine spends all its time on webhooks that have already timed out."""


class Crowd:
    def __init__(self, plan, evidence, slacks, urls, tasks):
        self._evidence, self._slacks, self._urls, self._tasks = evidence, slacks, urls, tasks
        self._dice = plan.dice("crowd")
        self._requests = {request.reference: request for request in evidence.requests}
        self._keyboards = defaultdict(asyncio.Lock)
        self._connections = {url: asyncio.Semaphore(_CONNECTIONS) for url in urls}
        self.busy = set()
        for tenant, slack in slacks.items():
            owners = {slack.direct_chat(slack.account(name)): name for name in (*PEOPLE, ADMIN)}
            slack.on_shown = partial(self._notice, tenant, owners)

    def begin(self, request):
        self._spawn(self._say(request))

    def _spawn(self, work):
        task = self._tasks.create_task(work)
        self.busy.add(task)
        task.add_done_callback(self.busy.discard)

    async def _say(self, request):
        slack = self._slacks[request.tenant]
        async with self._keyboards[request.tenant, request.person]:
            if request.kind == "event":
                send = partial(slack.send_event, request.reference)
            else:
                message = slack.message(slack.account(request.person), request.text)
                send = partial(slack.send_message, slack.envelope(message))
            await self._until_acknowledged(send)
            request.acknowledged = True
        if request.repeated:
            await asyncio.sleep(self._dice.uniform(0, 3))
            await self._until_acknowledged(send)

    async def _until_acknowledged(self, send, url=None):
        """Through the load balancer, or at one replica for as long as it takes."""
        while True:
            REPLICA.set(target := url or self._balance())
            async with self._connections[target]:
                if (await send()).acknowledged:
                    return
            await asyncio.sleep(_RETRY_AFTER * self._dice.uniform(1, 5))

    def _balance(self):
        return self._dice.choice([url for url in self._urls if not self._connections[url].locked()] or self._urls)

    def _notice(self, tenant, owners, shown):
        if shown.kind not in ("text", "card"):
            return
        value = shown.buttons.get("Confirm") or shown.buttons.get("Approve")
        self._evidence.sightings.append(Sighting(tenant, owners.get(shown.chat), shown.text, value))
        request = self._requests.get(next(iter(REFERENCE.findall(shown.text)), None))
        if value and request and value not in request.cards:
            request.cards.add(value)
            answer = self._confirm if "Confirm" in shown.buttons else self._approve
            self._spawn(answer(request, shown, dict(shown.buttons), owners[shown.chat]))

    async def _confirm(self, request, card, buttons, reader):
        await asyncio.sleep(self._dice.uniform(0, 1))
        if request.answer == "stranger":
            await self._click_twice(request, PEOPLE[PEOPLE.index(reader) - 1], card, buttons["Confirm"])
        elif request.answer == "confirm":
            request.confirmed_at = request.confirmed_at or time.time()
            await self._click_twice(request, request.person, card, buttons["Confirm"])
        else:
            await self._click_twice(request, request.person, card, buttons["Cancel"])
            await self._click_twice(request, request.person, card, buttons["Confirm"])

    async def _approve(self, request, card, buttons, reader):
        await self._click_twice(request, request.person, card, buttons["Approve"])
        request.tried_self_approval = True
        await asyncio.sleep(1)
        others = [person for person in APPROVERS if person != request.person]
        if request.approve:
            request.approved_at = request.approved_at or time.time()
        value = buttons["Approve" if request.approve else "Reject"]
        await asyncio.gather(*(self._click_twice(request, person, card, value) for person in others))

    async def _click_twice(self, request, person, card, value):
        slack = self._slacks[request.tenant]
        click = partial(slack.click, slack.account(person), card, None, value=value)
        urls = self._dice.sample(self._urls, 2) if len(self._urls) > 1 else self._urls * 2
        await asyncio.gather(*(self._until_acknowledged(click, url) for url in urls))
