"""The sample company whose store is kept as a fixture. Its config is as a release found it: do not modernise it."""

from reachbot import BackendError, Domain, File, ToolContext
from tests.desk import plant
from tests.harness import TOKEN

EVENT_SECRET = "whsec_c2FtcGxlLXNlY3JldC1mb3ItYS1maXh0dXJl"


def config(slack):
    return f"""
domain_paths: [domains]
audit: {{key: a-sample-key-that-seals-only-this-fixture}}
tenants:
  acme:
    channels:
      api: {{type: api, token: {TOKEN}, approvals: true}}
      web: {{type: web, links_from: [api]}}
      slack: {slack}
    domains: {{depot: {{}}}}
    roles:
      staff: {{allow: ["*"]}}
      finance: {{inherits: [staff], console: true}}
    users:
      alice: {{roles: [staff], accounts: {{slack: U0ALICE}}}}
      carol: {{roles: [finance]}}
    guard:
      - {{tools: [parcels.recall], when: "args.parcel_id == 'PK-9'", approvers: {{roles: [finance]}}}}
    tools:
      - name: parcels.recall
        description: Call a parcel back to the depot.
        action: update
        examples: [recall parcel PK-1, call PK-2 back, please recall PK-3]
        parameters:
          {{type: object, properties: {{parcel_id: {{type: string, pattern: '^PK-\\d+$'}}}}, required: [parcel_id]}}
        reply: "{{{{ args.parcel_id }}}} is recalled."
        script: {{command: [echo, "[]"]}}
    schedules:
      yearly: {{cron: "0 9 1 7 *", run_as: carol, tool: depot.count}}
    events:
      late: {{secret: {EVENT_SECRET}, notify: [carol], text: "{{{{ event.id }}}} is late."}}
"""


def plant_depot(folder):
    domain = Domain("depot")
    plant(folder, domain)

    @domain.tool(
        action="query", examples=["count the stock", "stock count"], reply="Count {{ result }}.", background=True
    )
    async def count(ctx: ToolContext):
        ctx.remember("counts", counts := (await ctx.recall("counts") or 0) + 1)
        ctx.attach(File(name="stock.txt", media_type="text/plain", content="库存".encode()))
        return counts

    @domain.tool(action="create", examples=["book a van", "order a van"])
    async def book_van(ctx: ToolContext):
        raise BackendError("DROPPED", "The line dropped.", may_have_run=True)
