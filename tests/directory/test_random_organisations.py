"""Random organisations and edits, against an account of who may approve that shares no code with the bot's."""

import random
from itertools import product

import pytest

from reachbot._calls.following.review import review_all
from reachbot._calls.requests import lifecycle
from tests.automation.company import said_to, traced
from tests.directory.company import company
from tests.directory.test_approvals import open_cards, reload
from tests.harness import running_bot, until

NAMES = ["ann", "bo", "cy", "dee", "eli", "fay"]
STEPS = 30


class Organisation:
    def __init__(self, dice):
        self.dice, self.named = dice, {}
        self.users = {name: {} for name in NAMES}
        for name, field in product(NAMES, ("roles", "manager", "deputy")):
            self.change(name, field)
        self.rules = [self.new_rule() for _ in range(dice.choice([1, 1, 2]))]

    def change(self, name, field):
        dice = self.dice
        self.users[name][field] = {
            "roles": ["clerk", *dice.sample(["finance", "director"], dice.choice([0, 1, 1, 2]))],
            "manager": dice.choice([*NAMES, None]),
            "deputy": dice.choice([*(each for each in NAMES if each != name), None, None]),
            "disabled": dice.random() < 0.5,
        }[field]

    def new_rule(self):
        who = self.dice.choice([{"manager": True}, {"roles": ["finance"]}, {"manager": True, "roles": ["finance"]}])
        return who | {"count": self.dice.choice([1, 2, 2]), "deputy_roles": self.dice.choice([[], ["director"]])}

    def config(self, folder):
        users = {name: {key: value for key, value in user.items() if value} for name, user in self.users.items()}
        return company(folder, users=users, guard=[{"tools": ["shop.pay"], "approvers": each} for each in self.rules])

    def works(self, name):
        return not self.users[name].get("disabled")

    def principals(self, name):
        return {each for each in NAMES if self.named.get(each, self.users[each]["deputy"]) == name}

    def votes(self, requester, rule, name, earlier=()):
        """The people in whose right `name` may approve."""
        line = [requester]
        while (above := self.users[line[-1]]["manager"]) and above not in line:
            line.append(above)
        levels = (1 if "roles" in rule else rule["count"]) if rule.get("manager") else 0
        managers = set([each for each in line[1:] if self.works(each)][:levels])
        holders = {each for each in NAMES if set(self.users[each]["roles"]) & set(rule.get("roles", ()))}
        voters = {each for each in managers | holders if self.works(each) and each != requester}
        trusted = set(self.users[name]["roles"]) & {*rule.get("roles", ()), *rule["deputy_roles"]}
        lent = {each for each in {*self.principals(name), *earlier} if trusted or each in managers}
        return voters & {name, *lent} if self.works(name) and name != requester else set()

    def is_met(self, requester, rule, givers):
        choices = [[None, *self.votes(requester, rule, name, earlier)] for name, earlier in givers.items()]
        return any(len(set(cast) - {None}) >= rule["count"] for cast in product(*choices))


class Run:
    def __init__(self, bot, folder, organisation):
        self.bot, self.folder, self.org, self.dice = bot, folder, organisation, organisation.dice
        self.open, self.bills, self.ran = {}, 0, 0

    async def ask(self):
        if self.org.works(name := self.dice.choice(NAMES)):
            self.bills += 1
            offer = await self.bot.say(name, f"pay 5 on B-{self.bills}")
            await self.bot.decide(name, offer.confirmation)
            self.open[offer.confirmation] = name, f"paid 5 on B-{self.bills}", {}

    async def click(self):
        if not self.open:
            return await self.ask()
        key, name = self.dice.choice(list(self.open)), self.dice.choice(NAMES)
        (requester, _, givers), call = self.open[key], await lifecycle.load(self.bot.assistant, key)
        votes = [self.org.votes(requester, rule, name) for rule in self.org.rules]
        answer = await self.bot.decide(name, f"{key}-{call.approval_round}")
        assert (answer.status == 200) == (any(votes) and name not in givers), (name, call, self.org.users)
        if answer.status == 200:
            givers[name] = set().union(*votes) - {name}
        return None

    async def edit(self):
        if self.dice.random() < 0.2:
            self.org.rules[0] = self.org.new_rule()
        else:
            self.org.change(
                name := self.dice.choice(NAMES), self.dice.choice(["roles", "manager", "deputy", "disabled"])
            )
            if not self.org.works(name):
                self.org.named = {key: each for key, each in self.org.named.items() if name not in (key, each)}
        await reload(self.bot, self.org.config(self.folder))
        await until(self.delegations_agree)

    def delegations_agree(self):
        stored = self.bot.assistant.directory.stored.delegations
        return {key: each.deputy for key, each in stored.items() if each.deputy} == self.org.named

    async def appoint(self):
        name, deputy = self.dice.sample(NAMES, 2)
        if self.org.works(name) and self.org.works(deputy):
            await self.bot.do(name, f"{deputy} approves for me until next week")
            self.org.named[name] = deputy

    async def settled(self):
        await review_all(self.bot.assistant)
        calls = [await lifecycle.load(self.bot.assistant, key) for key in self.open]
        return all(call.state in ("approving", "ended") for call in calls) and [calls]

    async def check(self):
        org, bot = self.org, self.bot
        for call in (await until(self.settled))[0]:
            requester, trace, givers = self.open[call.id]
            unmet = [rule for rule in org.rules if not org.is_met(requester, rule, givers)]
            possible = all(org.is_met(requester, rule, dict.fromkeys(NAMES, ()) | givers) for rule in unmet)
            assert requester not in call.approved_by
            assert traced(self.folder).count(trace) == (org.works(requester) and not unmet)
            assert (call.state == "approving") == bool(org.works(requester) and unmet and possible)
            for name in NAMES:
                awaited = call.id in [each.id for each in await lifecycle.personal(bot.assistant, name, "awaited")]
                could = call.state == "approving" and name not in givers
                assert awaited or not (could and any(org.votes(requester, rule, name) for rule in unmet))
                assert not awaited or (could and any(org.votes(requester, rule, name) for rule in org.rules))
                assert awaited == any(card.id.startswith(call.id) for card in await open_cards(bot, name))
            if call.state == "ended":
                del self.open[call.id]
                self.ran += call.status == "ok"
                if org.works(requester) and unmet:
                    assert "can't reach enough" in (await bot.heard(requester, "can't reach enough"))["text"]
                    assert any(call.code in text for text in await said_to(bot, "erin"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
async def test_nobody_approves_their_own_or_counts_twice_and_no_request_is_stranded(tmp_path, seed):
    organisation = Organisation(random.Random(seed))
    async with running_bot(tmp_path, organisation.config(tmp_path)) as bot:
        run = Run(bot, tmp_path, organisation)
        for _ in range(STEPS):
            await organisation.dice.choice([run.ask, run.edit, run.edit, run.appoint, *[run.click] * 5])()
            await run.check()
        assert run.bills
