"""What a run does. The seed fixes every request and the order of the faults, but not how processes interleave."""

import random
import re
from dataclasses import dataclass, field

PEOPLE = tuple(f"person{number}" for number in range(10))
APPROVERS = PEOPLE[:3]
ADMIN = "admin"
SCHEDULED = "stocktake"
REFERENCE = re.compile(r"\b(?:PK|PY|RF|LG|NT|EV|CR|UN)-\d+")
ROWS_SHOWN = 5
"""A longer plan has its list in a file, and its summary names only what was not done."""

# For each tool: the prefix of its references, and its words.
KINDS = {
    "track": ("PK", "where is parcel {}"),
    "pay": ("PY", "pay invoice {}"),
    "refund": ("RF", "refund claim {}"),
    "export": ("LG", "export ledger {}"),
    "archive": ("NT", "archive note {}"),
    "event": ("EV", "restock for event {}"),
    "ship": ("CR", "ship crate {}"),
    "undo": ("UN", "void entry {}"),
}


@dataclass(frozen=True)
class Scenario:
    tenants: int
    messages: int
    confirmations: int
    """Of single writes."""
    plans: int
    events: int
    kills: int
    stalls: int
    partitions: int
    lease: float
    period: float
    """Of each tenant's schedule."""
    hang: float
    """How long the platform keeps a hung send waiting."""
    latency: float = 0.6
    """The longest that the company's system takes over a write."""
    replicas: int = 3
    store: str = "redis"
    seed: int = 1
    minutes: float | None = None
    """After so long no further request is begun."""
    without: str | None = None
    """A guarantee that is patched out of the replicas."""

    @property
    def tenant_names(self):
        return [f"tenant{number:02}" for number in range(self.tenants)]

    def dice(self, purpose):
        return random.Random(f"{self.seed}/{purpose}")


def full(messages):
    """A fault for about every thousand messages."""
    scale = max(1, messages // 4000)
    shares = {"confirmations": messages // 10, "plans": messages // 50, "events": messages // 50}
    return Scenario(
        20, messages, **shares, kills=2 * scale, stalls=scale, partitions=scale, lease=10, period=30, hang=35
    )


SHORT = Scenario(
    2, 200, confirmations=30, plans=12, events=8, kills=2, stalls=1, partitions=1, lease=2, period=6, hang=1
)


@dataclass
class Request:
    """A message or an event, what its sender will do about it, and when they did."""

    reference: str
    """It ends in 0, and those of a plan's further items in 1, 2 and so on."""
    kind: str
    tenant: str
    person: str
    repeated: bool
    text: str = ""
    items: tuple = ()
    """The references that it asks for. Those of an undo are read from its card."""
    answer: str | None = None
    """To its card: `confirm`, `cancel`, or `stranger` if only somebody else clicks."""
    approve: bool | None = None
    """What a second person decides, once the requester has tried to approve it."""
    then: str | None = None
    """What they send next: `stop` once the first item has run, or `undo` once they hear that it is done."""
    code: str | None = None
    acknowledged: bool = False
    confirmed_at: float | None = None
    approved_at: float | None = None
    tried_self_approval: bool = False
    cards: set = field(default_factory=set)

    @property
    def is_plan(self):
        return len(self.items) > 1

    def follow_up(self):
        number, same = self.reference[3:], (self.tenant, self.person, self.repeated)
        if self.then == "stop":
            return Request(f"ST-{number}", "stop", *same, f"cancel task {self.code}")
        answer = "cancel" if number.endswith("00") else "confirm"
        text = f"undo {self.code if self.is_plan else self.reference}"
        return Request(f"UN-{number}", "undo", *same, text, answer=answer)


def root(reference):
    """The reference of the request that an item belongs to."""
    return reference[:-1] + "0"


_PLANS = (
    ("pay", "confirm", None, "undo"),
    ("refund", "confirm", True, None),
    ("ship", "confirm", None, "stop"),
    ("pay", "confirm", None, None),
    ("refund", "confirm", False, None),
    ("pay", "cancel", None, None),
    ("ship", "confirm", None, "undo"),
    ("refund", "confirm", True, None),
    ("ship", "confirm", None, "stop"),
    ("pay", "stranger", None, None),
)


def requests_of(scenario):
    """Beside the confirmed writes there are some that are not, and some that need no confirmation."""
    dice, tenth = scenario.dice("requests"), scenario.confirmations // 10
    singles = [
        *[("refund", "confirm", True, None), ("refund", "confirm", False, None)] * tenth,
        *[("export", "confirm", None, None), ("pay", "confirm", None, "undo")] * tenth,
        *[("pay", "confirm", None, None)] * (scenario.confirmations - 4 * tenth),
        *[("pay", "cancel", None, None), ("pay", "stranger", None, None), ("archive", None, None, None)] * tenth,
    ]
    singles += [("track", None, None, None)] * (scenario.messages - scenario.plans - len(singles))
    plans = [_PLANS[number % len(_PLANS)] for number in range(scenario.plans)]
    wishes = [(wish, 1) for wish in singles] + [(wish, _size(dice, wish[-1])) for wish in plans]
    repeated = [number % 5 == 0 for number in range(len(wishes))]
    dice.shuffle(repeated)
    event = (("event", "confirm", None, None), 1)
    everything = [*zip(wishes, repeated, strict=True), *[(event, True)] * scenario.events]
    dice.shuffle(everything)
    requests = []
    for number, (((kind, *conduct), size), again) in enumerate(everything, 10_000):
        # A refund comes from someone who holds the approvers' role, so that only the rule against it stops them.
        person = PEOPLE[0] if kind == "event" else dice.choice(APPROVERS if kind == "refund" else PEOPLE)
        tenant, (prefix, words) = dice.choice(scenario.tenant_names), KINDS[kind]
        items = tuple(f"{prefix}-{number}{place}" for place in range(size))
        requests.append(Request(items[0], kind, tenant, person, again, words.format(", ".join(items)), items, *conduct))
    return requests


def _size(dice, then):
    """A plan that is stopped must last, and one that is undone must fit on its card."""
    return dice.randint(6, 10) if then == "stop" else dice.randint(2, ROWS_SHOWN if then else 8)


def faults_of(scenario):
    """Only a single Redis is reached through the proxies: Sentinel hands out the servers' own addresses."""
    faults = ["kill"] * scenario.kills + ["stall"] * scenario.stalls
    faults += ["partition"] * scenario.partitions * (scenario.store == "redis")
    scenario.dice("faults").shuffle(faults)
    if scenario.store == "sentinel":
        faults.insert(len(faults) // 2, "failover")
    elif scenario.store == "redis" and not scenario.without:
        for place in range(2, len(faults), 40):
            faults.insert(place, "restart")
    return faults
