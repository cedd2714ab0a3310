"""A claims office whose cards show what was paid so far, for tests of a request's life cycle."""

import itertools
import time
from collections import defaultdict
from typing import Annotated

from pydantic import Field

from reachbot import Domain, ToolContext
from tests.desk import plant
from tests.harness import TOKEN

ClaimId = Annotated[str, Field(pattern=r"^C-\d+$")]
CLOCKS = {"none": lambda: "today", "reads": itertools.count().__next__, "seconds": lambda: time.strftime("%H:%M:%S")}


class Claims:
    def __init__(self, folder, clock="none"):
        self.paid, self.payments, domain = defaultdict(int), [], Domain("claims")
        plant(folder, domain)

        @domain.tool(
            action="update",
            examples=["pay 20 on claim C-1", "pay 35 for C-2", "please pay claim C-3 with 10"],
            confirm_text="Pay {{ args.amount }} on {{ args.claim }}?\nPaid so far: {{ preview.paid }} {{ preview.at }}"
            "{{ '\nPhone: ' ~ preview.phone if preview.phone is string else '' }}",
            reply="Paid.",
        )
        async def pay(ctx: ToolContext, claim: ClaimId, amount: float):
            """Pay an amount on a claim."""
            self.payments.append((ctx.invocation_id, self.paid[claim]))
            self.paid[claim] += int(amount)

        @pay.preview
        async def before(ctx: ToolContext, claim: str):
            return {"paid": self.paid[claim], "at": CLOCKS[clock](), "phone": "555-0100", "unshown": time.time()}


def config(*rules):
    return f"""
domain_paths: [domains]
limits: {{messages_per_user: 100000/min}}
tenants:
  acme:
    channels: {{api: {{type: api, token: {TOKEN}, approvals: true}}}}
    domains: {{claims: {{}}}}
    roles: {{staff: {{allow: ["claims.*"]}}, finance: {{}}}}
    users: {{alice: {{roles: [staff]}}, bob: {{roles: [staff]}},
            carol: {{roles: [finance]}}, dave: {{roles: [finance]}}}}
    guard: [{{tools: [claims.pay], when: "args.amount > 500", approvers: {{roles: [finance]}}}}, {", ".join(rules)}]
"""
