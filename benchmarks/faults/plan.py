"""What a run does. The seed fixes every request and the order of the faults, but not how processes interleave."""

import random
import re
from dataclasses import dataclass, field

PEOPLE = tuple(f"person{number}" for number in range(10))
APPROVERS = PEOPLE[:3]
ADMIN = "admin"
SCHEDULED = "stocktake"
REFERENCE = re.compile(r"\b(?:PK|PY|RF|LG|NT|EV)-\d+")

# For each kind of request: the prefix of its reference, and its words.
KINDS = {
    "track": ("PK", "where is parcel {}"),
    "pay": ("PY", "pay invoice {}"),
    "refund": ("RF", "refund claim {}"),
    "export": ("LG", "export ledger {}"),
    "archive": ("NT", "archive note {}"),
    "event": ("EV", "restock for event {}"),
}


@dataclass(frozen=True)
class Plan:
    tenants: int
    messages: int
    confirmations: int
    events: int
    kills: int
    stalls: int
    lease: float
    hang: float
    """How long the platform keeps a hung send waiting."""
    store: str = "redis"
    seed: int = 1

    @property
    def replicas(self):
        return 1 if self.store == "sqlite" else 3

    @property
    def tenant_names(self):
        return [f"tenant{number:02}" for number in range(self.tenants)]

    @property
    def period(self):
        """Of each tenant's schedule: longer than a takeover, so that a skipped run seldom hides a double one."""
        return 3 * self.lease

    def dice(self, purpose):
        return random.Random(f"{self.seed}/{purpose}")


FULL = Plan(tenants=20, messages=10_000, confirmations=1000, events=200, kills=30, stalls=4, lease=10, hang=35)
SHORT = Plan(tenants=2, messages=200, confirmations=30, events=8, kills=2, stalls=1, lease=2, hang=1)


@dataclass
class Request:
    """A message or an event, what its sender will do about it, and when they did."""

    reference: str
    kind: str
    tenant: str
    person: str
    repeated: bool
    answer: str | None = None
    """To its card: `confirm`, `cancel`, or `stranger` if only somebody else clicks."""
    approve: bool | None = None
    """What a second person decides, once the requester has tried to approve it."""
    acknowledged: bool = False
    confirmed_at: float | None = None
    approved_at: float | None = None
    tried_self_approval: bool = False
    cards: set = field(default_factory=set)

    @property
    def text(self):
        return KINDS[self.kind][1].format(self.reference)


def requests_of(plan):
    """Beside the confirmed writes there are some that are not, and some that need no confirmation."""
    dice, tenth = plan.dice("requests"), plan.confirmations // 10
    wishes = [
        *[("refund", "confirm", True)] * tenth,
        *[("refund", "confirm", False)] * tenth,
        *[("export", "confirm", None)] * tenth,
        *[("pay", "confirm", None)] * (plan.confirmations - 3 * tenth),
        *[("pay", "cancel", None), ("pay", "stranger", None), ("archive", None, None)] * tenth,
    ]
    wishes += [("track", None, None)] * (plan.messages - len(wishes))
    repeated = [number % 5 == 0 for number in range(plan.messages)]
    dice.shuffle(repeated)
    everything = [*zip(wishes, repeated, strict=True), *[(("event", "confirm", None), True)] * plan.events]
    dice.shuffle(everything)
    requests = []
    for number, ((kind, answer, approve), again) in enumerate(everything, 10_000):
        # A refund comes from someone who holds the approvers' role, so that only the rule against it stops them.
        person = PEOPLE[0] if kind == "event" else dice.choice(APPROVERS if kind == "refund" else PEOPLE)
        tenant = dice.choice(plan.tenant_names)
        requests.append(Request(f"{KINDS[kind][0]}-{number}", kind, tenant, person, again, answer, approve))
    return requests


def faults_of(plan):
    faults = ["kill"] * plan.kills + ["stall"] * plan.stalls
    plan.dice("faults").shuffle(faults)
    if plan.store != "sqlite":
        faults.insert(len(faults) // 2, "restart" if plan.store == "redis" else "failover")
    return faults
