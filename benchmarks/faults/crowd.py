"""The people. Each sends a message once the one before is acknowledged, and answers cards as they appear."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from benchmarks.faults.evidence import Sighting
from benchmarks.faults.scenario import ADMIN, APPROVERS, PEOPLE, REFERENCE, root
from benchmarks.faults.services import REPLICA
from reachbot._calls.requests.cards import NO, YES
from reachbot._calls.requests.lifecycle import CODE_LENGTH

_RETRY_AFTER = 0.3
_CONNECTIONS = 12
"""To each replica. With no bound, a slow machine spends all its time on webhooks that have already timed out."""


class Crowd:
    def __init__(self, scenario, evidence, slacks, urls, tasks):
        self._evidence, self._slacks, self._urls, self._tasks = evidence, slacks, urls, tasks
        self._dice = scenario.dice("crowd")
        self._requests = {}
        self._followed_up, self._scheduled_cards = set(), set()
        self._keyboards = defaultdict(asyncio.Lock)
        self._connections = {url: asyncio.Semaphore(_CONNECTIONS) for url in urls}
        self.busy = set()
        for tenant, slack in slacks.items():
            owners = {slack.direct_chat(slack.account(name)): name for name in (*PEOPLE, ADMIN)}
            slack.on_shown = partial(self._notice, tenant, owners)

    def begin(self, request):
        self._requests[request.reference] = request
        self._evidence.requests.append(request)
        self._spawn(self._say(request))

    def notice_write(self, reference):
        """A plan is stopped only once it runs, so that it always owes a summary."""
        if request := self._requests.get(root(reference)):
            self._follow_up(request, "stop")

    def _follow_up(self, request, step):
        if request.then == step and request.code and request.reference not in self._followed_up:
            self._followed_up.add(request.reference)
            self.begin(request.follow_up())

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
        self._slacks[tenant].forget()
        # Labels vary with the card, and values do not.
        yes, no = (next((v for v in shown.buttons.values() if v.startswith(start)), None) for start in (YES, NO))
        self._evidence.sightings.append(seen := Sighting(tenant, owners.get(shown.chat), shown.text, yes))
        references = REFERENCE.findall(shown.text)
        if request := self._requests.get(root(references[0]) if references else None):
            if yes and yes not in request.cards:
                request.cards.add(yes)
                self._spawn((self._approve if "Approve" in shown.buttons else self._confirm)(request, shown, yes, no))
            elif seen.summary.counts["done"] if seen.summary else not request.is_plan and "Done: " in seen.text:
                self._follow_up(request, "undo")
        elif yes and yes not in self._scheduled_cards and "Take stock" in shown.text:
            # After an unknown outcome, each later run of the schedule waits for its owner.
            self._scheduled_cards.add(yes)
            self._spawn(self._click_twice(tenant, seen.reader, shown, yes))

    async def _confirm(self, request, card, yes, no):
        request.code = yes.removeprefix(YES)[:CODE_LENGTH]
        request.items = request.items or tuple(dict.fromkeys(REFERENCE.findall(card.text)))
        click = partial(self._click_twice, request.tenant)
        await asyncio.sleep(self._dice.uniform(0, 1))
        if request.answer == "stranger":
            await click(PEOPLE[PEOPLE.index(request.person) - 1], card, yes)
        elif request.answer == "confirm":
            request.confirmed_at = request.confirmed_at or time.time()
            await click(request.person, card, yes)
        else:
            await click(request.person, card, no)
            await click(request.person, card, yes)

    async def _approve(self, request, card, yes, no):
        await self._click_twice(request.tenant, request.person, card, yes)
        request.tried_self_approval = True
        await asyncio.sleep(1)
        others = [person for person in APPROVERS if person != request.person]
        if request.approve:
            request.approved_at = request.approved_at or time.time()
        value = yes if request.approve else no
        await asyncio.gather(*(self._click_twice(request.tenant, person, card, value) for person in others))

    async def _click_twice(self, tenant, person, card, value):
        slack = self._slacks[tenant]
        click = partial(slack.click, slack.account(person), card, None, value=value)
        urls = self._dice.sample(self._urls, 2) if len(self._urls) > 1 else self._urls * 2
        await asyncio.gather(*(self._until_acknowledged(click, url) for url in urls))
