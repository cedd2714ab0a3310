import asyncio
import csv
import html
import json
import re
import sqlite3
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from reachbot import ToolContext
from reachbot._audit.stats import HOUR, Bucket, Use
from reachbot._console.access import tool_access
from reachbot._console.usage import last_days
from reachbot._store.protocol import Commit, Put
from reachbot._web.app import application
from tests.desk import call
from tests.fakes.model import FakeModel, garbage
from tests.harness import running_bot, until
from tests.web.pages.visitors import company, config, link_for, tenant, words_of

pytestmark = pytest.mark.usefixtures("desk")
APPROVAL = {"tools": ["tickets.close"], "approvers": {"roles": ["finance"]}}


async def rejected_request(bot):
    asked = await bot.say("alice", "please close T-77")
    await bot.decide("alice", asked.confirmation)
    card = (await bot.heard("carol", "T-77"))["confirmation"]["id"]
    await bot.decide("carol", card, "cancel", reason="Still leaking")
    return asked


async def test_one_box_finds_a_whole_request_and_the_export_is_what_was_found(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company(guard=[APPROVAL]))) as bot:
        asked = await rejected_request(bot)
        await bot.say("dave", "show ticket T-1")
        audrey = await visitor(bot, "audrey")
        story = r"Alice Chen.*please close T-77 Confirmed Alice Chen.*Rejected Carol Diaz \S+ Still leaking Not run"
        for text in (
            "t-77",
            "Chen",
            "陈经理",
            "alice@example.com",
            "Carol Diaz",
            asked.confirmation[:6],
            asked["trace_id"],
        ):
            shown = await audrey.read(f"/audit?q={text}")
            assert re.search(story, shown) and "T-1" not in shown, text
        rows = list(csv.DictReader((await audrey.get("/admin/acme/audit.csv?q=T-77")).body.splitlines()))
        assert {row["trace_id"] for row in rows} == {asked["trace_id"]} and "rejected" in [
            row["status"] for row in rows
        ]
        assert "Rejected ticket id T-77" in await audrey.read("/audit?kind=decision&user=Carol+Diaz")
        assert "已驳回" in await audrey.read("/audit?kind=decision&lang=zh")


async def test_an_auditor_reads_every_page_and_changes_nothing(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company())) as bot:
        await bot.say("alice", "close ticket T-1")
        await bot.say("alice", "plugh")
        audrey, changes = await visitor(bot, "audrey"), 0
        for path in ("", "/waiting", "/audit", "/misses", "/usage", "/access", "/access?user=alice"):
            page = await audrey.get(f"/admin/acme{path}")
            assert page.status == 200 and 'method="post"' not in page.body.partition("<main")[2], path
        for route in application(bot.runtime).router.routes():
            if route.method == "POST" and route.resource.canonical.startswith("/admin/"):
                refused = await audrey.submit(route.resource.canonical.format(tenant="acme", id="0" * 24))
                changes += 1
                assert refused.status == 403 and "change nothing" in refused.body
        assert changes >= 8 and [each.id for each in bot.assistant.directory.admins()] == ["erin"]


async def test_what_is_open_is_listed_with_who_can_decide_and_an_admin_can_end_it(tmp_path, visitor, desk):
    @desk.domain.tool(action="query", background=True, examples=["crunch the backlog", "crunch all of the backlog"])
    async def crunch(ctx: ToolContext):
        """Crunch the backlog."""
        desk.ran.append(("crunch",))
        await asyncio.Event().wait()

    async with running_bot(
        tmp_path,
        config(
            acme=company(guard=[APPROVAL], helpdesk="desk", destinations={"desk": {"channel": "api", "chat": "it"}})
        ),
    ) as bot:
        await bot.do("alice", "close ticket T-1")
        unconfirmed = await bot.say("alice", "credit 20 on ticket T-2")
        await bot.do("alice", "show ticket T-3 every Monday at 9")
        await bot.do("alice", "talk to a human")
        await bot.say("alice", "crunch the backlog")
        await until(lambda: ("crunch",) in desk.ran)
        await bot.edit('"Dave Okafor", "roles": ["finance"]', '"Dave Okafor", "roles": ["support"]')

        erin = await visitor(bot, "erin")
        page = await erin.get("/admin/acme/waiting")
        shown = words_of(page)
        for heading in ("approvals", "the requester", "tasks and plans", "the help desk", "Schedules"):
            assert f"{heading} 1 " in shown
        assert "Carol Diaz" in shown and "Dave" not in shown
        for path in re.findall(r'action="(/admin/acme/(?:requests|schedules|hand-overs)/\w+)"', page.body):
            assert (await erin.submit(path, owner="alice")).status == 200
        await bot.heard("alice", "Erin Walsh, an admin, withdrew")

        async def all_ended():
            return not re.search(r'class="badge warn">\d', (await erin.get("/admin/acme/waiting")).body)

        await until(all_ended)
        assert (await bot.decide("alice", unconfirmed.confirmation)).status == 409 and not desk.writes
        assert [each.user for each in await bot.audit("kind:admin")] == ["erin"] * 5


@pytest.mark.slow
async def test_a_refused_config_is_shown_with_its_reason_to_its_own_tenant_until_it_is_mended(tmp_path, visitor):
    good = json.dumps(json.loads(config(acme=tenant(), globex=tenant())), indent=1)
    async with running_bot(tmp_path, good) as bot:
        ours, theirs = await visitor(bot, "erin"), await visitor(bot, "erin", "globex")
        (tmp_path / "reach.yaml").write_text(good.replace('"console"', '"consoel"', 1))
        await until(lambda: bot.audit("kind:config", "status:refused"))
        assert re.search(r"reach.yaml:\d+: tenants.acme.roles.admin.consoel.*Edit refused", await ours.read(""))
        elsewhere = words_of(await theirs.get("/admin/globex"))
        assert "Edit refused" in elsewhere and "consoel" not in elsewhere

        (tmp_path / "reach.yaml").write_text(good.replace('"tickets.*"', '"tickets.gte"', 1))
        await until(lambda: bot.audit("kind:config", "status:mended"))
        shown = await ours.read("")
        assert "Edit refused" not in shown and "allows tickets.gte, which names no tool" in shown


async def test_a_misspelt_hidden_field_is_shown_as_a_problem(tmp_path, visitor):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE customers (name TEXT, phone TEXT)")
    model = {"entities": {"customers": {"key": "name", "fields": {"name": {}, "phone": {}}}}}
    own = tenant(guard=[{"tools": ["data.*"], "hide": ["customers.phnoe", "phone"]}])
    own["domains"]["data"] = {"database": "sqlite:///shop.db", "model": model}
    async with running_bot(tmp_path, config(acme=own)) as bot:
        shown = await (await visitor(bot, "erin")).read("")
        assert re.findall(r"a rule hides (\S+),", shown) == ["customers.phnoe"]


@pytest.mark.parametrize(
    "rule",
    [
        {"bind": {"region": "user.region"}},
        {"when": "user.region == 'East'", "deny": True},
        {"when": "user.id == 'erin'", "deny": True},
        {"when": "args.ticket_id == 'T-2'", "deny": True},
    ],
)
async def test_access_says_what_the_guard_does(tmp_path, rule):
    own = company(guard=[{"tools": ["tickets.get"], **rule}])
    own["users"]["alice"]["attributes"], own["users"]["dave"]["attributes"] = {"region": "East"}, {"region": " "}
    async with running_bot(tmp_path, config(acme=own)) as bot:
        for person in bot.assistant.directory.people.values():
            said = tool_access(bot.runtime.loaded, bot.assistant, person, "tickets.get")
            assert said.allowed == ((await call(bot, person.id, "tickets.get", ticket_id="T-1")).status == "ok"), person


async def test_a_person_is_found_by_alias_or_email_with_her_rows_and_hidden_fields(tmp_path, visitor):
    own = company(guard=[{"tools": ["tickets.get"], "bind": {"region": "user.region"}, "hide": ["phone"]}])
    own["users"]["alice"]["attributes"] = {"region": "East"}
    async with running_bot(tmp_path, config(acme=own)) as bot:
        erin = await visitor(bot, "erin")
        for text in ("陈经理", "ALICE@ex"):
            shown = await erin.read(f"/access?person={text}&tool=tickets.get")
            assert (
                "Allowed Only rows with region = East Hidden: phone the role support allows tickets.* reach.yaml:1"
                in shown
            )
        assert re.search(
            "Not allowed .*user.region has no value", await erin.read("/access?user=dave&tool=tickets.get")
        )


@pytest.mark.slow
async def test_the_figures_are_those_of_known_traffic(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company(guard=[APPROVAL]))) as bot:
        await rejected_request(bot)
        await bot.do("alice", "credit 20 on ticket T-1")
        await bot.say("alice", "credit 5 on ticket T-2", conversation="never confirmed")
        for text in ("show ticket T-1", "show ticket T-404", "close ticket T-1", "plugh"):
            await bot.say("carol", text, conversation=text)
        await bot.say("audrey", "show ticket T-1")
        erin = await visitor(bot, "erin")
        await erin.say("show ticket T-1")

        async def counted():
            return (shown := await erin.read("/usage")).count("Messages 9 ") and shown

        shown = await until(counted)
        assert "Messages 9 Done 33.3% Without a model 100%" in shown
        for row in (
            "Payables 4 25% ",
            "support 3 33.3% ",
            "admin 1 100% ",
            "tickets.credit 2 50% ",
            "api 8 25% ",
            "web 1 100% ",
        ):
            assert row in shown
        page = await erin.get("/admin/acme?days=30")
        assert f"{datetime.now(ZoneInfo('UTC')):%Y-%m-%d}: 9" in words_of(page)
        links = re.findall(r'href="/admin/acme(/audit\?[^"]+)">([\w.]+)</a></td>\s*<td>(\d+)', page.body)
        assert {tool: count for _, tool, count in links} == {"tickets.get": "3", "tickets.credit": "1"}
        for link, tool, count in links:
            assert (await erin.read(html.unescape(link))).count(tool) == int(count)


async def test_tokens_and_cost_are_what_the_model_billed(tmp_path, visitor):
    def billed(prompt, output, **message):
        usage = {"prompt_tokens": prompt, "completion_tokens": output}
        return garbage({"choices": [{"message": {"role": "assistant", **message}}], "usage": usage})

    def asks(tool):
        function = {"name": tool, "arguments": '{"ticket_id": "T-1"}'}
        return billed(1000, 100, tool_calls=[{"id": tool, "type": "function", "function": function}])

    async with FakeModel() as model:
        main = {"base_url": model.url, "name": "fake", "api_key": "not-a-key", "price": {"input": 100, "output": 1000}}
        async with running_bot(tmp_path, config(acme=company(models={"main": main}))) as bot:
            model.script(asks("tickets__get"), billed(2000, 200, content="A jam."), billed(500, 50, content="No."))
            await bot.say("alice", "what on earth is going on with T-1")
            for _ in range(2):  # A message that is sent again is not billed again.
                await bot.say("carol", "will it rain on my holiday", id="once")
            await bot.say("carol", "whoami")
            assert len(model.requests) == 3
            erin = await visitor(bot, "erin")

            async def counted():
                return (shown := await erin.read("/usage")).count("Messages 3 ") and shown

            shown = await until(counted)
            assert "Without a model 33.3% Model spend 0.70" in shown
            for row in (r"support 1 \S+ 0% 3,300 0.60", r"Payables 2 \S+ 50% 550 0.10", r"api 3 \S+ 33.3% 3,850 0.70"):
                assert re.search(row, shown)
            assert re.search("Messages 3 .*Model spend 0.70", await erin.read(""))


@pytest.mark.parametrize(("zone", "hours"), [("Asia/Shanghai", [24, 24, 2]), ("America/New_York", [24, 25, 2])])
async def test_days_are_calendar_days_where_the_admin_is(tmp_path, zone, hours):
    now = datetime(2026, 11, 2, 1, 30, tzinfo=ZoneInfo(zone)).timestamp()
    async with running_bot(tmp_path, config()) as bot:
        for start in (int(now // HOUR - back) * HOUR for back in range(100)):
            bucket = Bucket(start=start, use={"channel": {"api": Use(messages=1)}})
            await bot.assistant.store.commit(
                Commit(puts=[Put(f"audit/hour/{start:012d}", bucket.model_dump_json(), 60)])
            )
        days = await last_days(bot.assistant.store, now, 3, ZoneInfo(zone))
    assert [sum(hour.use["channel"]["api"].messages for hour in day) for day in days] == hours


async def test_an_empty_console_leads_to_a_first_question(tmp_path, visitor):
    async with running_bot(tmp_path, config()) as bot:
        erin = await visitor(bot, "erin")
        assert re.search("1 Connect a chat app.*Done Add people 3 Ask a first.*show ticket T-1", await erin.read(""))
        await bot.say("erin", "show ticket T-1")
        assert "Get started" not in await erin.read("")


async def test_a_sign_in_returns_to_the_console_and_someone_with_no_role_is_told_so(tmp_path, visitor):
    async with running_bot(tmp_path, config()) as bot:
        erin = await visitor(bot)
        await erin.get("/admin/acme/audit?q=T-1")
        assert (await erin.follow(await link_for(bot.assistant, "erin"))).url.path_qs == "/admin/acme/audit?q=T-1"
        link = await link_for(bot.assistant, "erin")
        await bot.edit('"roles": ["admin"]', '"roles": []')
        for page in (await erin.get("/admin/acme"), await erin.follow(link)):
            assert "has no role here" in page.body and "expired" not in page.body
