import asyncio
import csv
import html
import json
import re
from datetime import UTC, datetime

import pytest

from reachbot import ToolContext
from reachbot._audit.entries import Entry, audit
from reachbot._audit.stats import Bucket
from reachbot._calls.replies.inbox import InboxMessage, add_to_inbox
from reachbot._calls.replies.undelivered import undelivered
from reachbot._calls.requests.unknowns import unknown_calls
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot._types.messages import File
from reachbot._web.app import application
from reachbot._web.pages.chat import Polls
from reachbot._web.pages.markup import ReplyMarkdown
from reachbot._web.pages.plots import plots
from reachbot._web.site import Replica, TenantState
from tests.desk import TicketId
from tests.harness import Api, running_bot, until
from tests.web.pages.visitors import config, lose_reply, tenant

pytestmark = pytest.mark.usefixtures("desk")
OPEN = ("sign-in", "link", "demo", "oidc", "callback")


@pytest.fixture
def hanging(desk):
    @desk.domain.tool(action="update", timeout=0.05, examples=["escalate ticket T-1", "please escalate T-2"])
    async def escalate(ctx: ToolContext, ticket_id: TicketId):
        """Escalate one support ticket."""
        await asyncio.Event().wait()


async def attach(assistant, user, content):
    commit, origin = Commit(), InboxClient(assistant, "web", user).origin
    file = File(name="a.html", media_type="text/html", content=content)
    letter = add_to_inbox(assistant, commit, origin, InboxMessage(trace_id="", conversation="", text=""), [file])
    await assistant.store.commit(commit)
    return letter.files[0].id


async def test_one_tenants_admin_gets_nothing_of_anothers_on_any_route(tmp_path, visitor, hanging, monkeypatch):
    rules = [{"tools": ["tickets.close"], "approvers": {"roles": ["admin"]}}]
    theirs = tenant(guard=rules)
    theirs["users"]["globex-only"] = {"roles": ["support"]}
    async with running_bot(tmp_path, config(acme=tenant(), globex=theirs)) as bot:
        globex, api = bot.runtime.assistant("globex"), Api(bot.http, bot.url, "globex")
        trace = (await api.say("globex-only", "globex-only gibberish"))["trace_id"]
        await api.do("globex-only", "close ticket T-1")
        await api.do("globex-only", "escalate ticket T-1")
        ids = {
            "files": await attach(globex, "erin", b"globex-only"),
            "undelivered": await lose_reply(globex, "globex-only"),
            "unknown": (await unknown_calls(globex))[0].id,
            "turns": trace,
        }
        state = TenantState(channels={"web": "globex-only"}, open_breakers=["globex-only"])
        replicas = [*bot.runtime.replicas, Replica(id="other", config="", tenants={"globex": state})]
        monkeypatch.setattr(type(bot.runtime), "replicas", replicas)

        def routes(name):
            for route in application(bot.runtime).router.routes():
                path = route.resource.canonical
                if "{tenant}" in path and path.startswith(("/chat", "/admin", "/{area}")) and route.method != "HEAD":
                    own = ids.get(path.split("/")[-2], "0" * 24)
                    yield route.method, path.format(tenant=name, area="admin", id=own, trace=own, format="csv")

        async def walk(who, name, methods=("GET", "POST")):
            options = {"params": {"wait": 0}, "allow_redirects": False, "headers": {"X-Reach-Csrf": who.csrf}}
            return {
                (method, path): await who.request(method, path, data={"happened": "yes"}, **options)
                for method, path in routes(name)
                if method in methods and not path.endswith("acme/sign-out")
            }

        ours, their_admin = await visitor(bot, "erin"), await visitor(bot, "erin", "globex")
        assert sum("globex-only" in each.body for each in (await walk(their_admin, "globex", ["GET"])).values()) == 10

        (cookie,) = ours.http.cookie_jar
        ours.http.cookie_jar.update_cookies({cookie.key.replace("acme", "globex"): cookie.value})
        abroad, at_home = await walk(ours, "globex"), await walk(ours, "acme")
        assert {each.status for (_, path), each in abroad.items() if not path.endswith(OPEN)} == {401}
        for route, answer in {**abroad, **at_home}.items():
            assert "globex-only" not in answer.body and answer.status < 500, route
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"], route
        assert len(await undelivered(globex)) == len(await unknown_calls(globex)) == 1

        staff = await walk(await visitor(bot, "alice"), "acme")
        assert {each.status for (_, path), each in staff.items() if "/admin/" in path and not path.endswith(OPEN)} == {
            403
        }


async def test_an_admin_resends_a_reply_and_records_an_unknown_outcome_once(tmp_path, visitor, hanging):
    async with running_bot(tmp_path, config()) as bot:
        erin, lost = await visitor(bot, "erin"), await lose_reply(bot.assistant, "Your order has shipped")
        await bot.do("alice", "escalate ticket T-7")
        page = (await erin.get("/admin/acme/waiting")).body
        resolve, resend = re.findall(r'action="(/admin/acme/un[^"]+)"', page)
        assert "T-7" in page and lost in resend

        assert (await erin.submit(resolve, happened="perhaps")).status == 400
        assert [(await erin.submit(resolve, happened="no", note="Not in the queue")).status for _ in "12"] == [200, 404]
        await bot.heard("alice", "Not in the queue")
        assert (await erin.submit(resend)).status == 200
        assert (await erin.submit("/admin/acme/undelivered/none")).status == 404
        assert [(each.status, each.user) for each in await bot.audit("kind:admin")] == [
            ("resolved", "erin"),
            ("resent", "erin"),
        ]
        hour = Bucket(start=0)
        for entry in await bot.audit("kind:call"):
            hour.add(entry)
        assert hour.tools == {"tickets.escalate": (1, 1)}


async def test_the_audit_log_is_searched_paged_and_exported(tmp_path, visitor):
    async with running_bot(tmp_path, config()) as bot:
        erin, commit = await visitor(bot, "erin"), Commit()
        for number in range(120):
            audit(commit, Entry(kind="call", status="ok", user=("bob", "=carol")[number % 2], code=f"n{number}."))
        await bot.assistant.store.commit(commit)

        first = (await erin.get("/admin/acme/audit?user=bob")).body
        second = (
            await erin.get("/admin/acme/audit" + html.unescape(re.search(r'rel="next" href="(.*?)"', first)[1]))
        ).body
        assert re.findall(r">n(\d+)\.", first + second) == [str(number) for number in range(118, -1, -2)]
        assert 'rel="next"' not in second

        today = datetime.now(UTC).date()
        for query, found in ((f"until={today}", True), ("until=2020-01-01", False), ("since=2999-01-01", False)):
            assert ("n119." in (await erin.get(f"/admin/acme/audit?{query}")).body) == found
        for query in ("since=yesterday", "until=9999-12-31", "before=-1"):
            assert (await erin.get(f"/admin/acme/audit?{query}")).status == 400

        rows = list(csv.DictReader((await erin.get("/admin/acme/audit.csv?user==carol")).body.splitlines()))
        assert [row["user"] for row in rows] == ["'=carol"] * 60
        lines = (await erin.get("/admin/acme/audit.jsonl?user=bob")).body.splitlines()
        assert [json.loads(line)["user"] for line in lines] == ["bob"] * 60
        assert len(await bot.audit("status:exported")) == 2


async def test_any_replica_serves_the_chat_and_a_repeated_message_runs_once(tmp_path, visitor, desk):
    async with running_bot(tmp_path, config()) as one, running_bot(tmp_path) as other:
        alice = await visitor(one, "alice")
        for alice.url in (one.url, other.url):
            assert (await alice.say("show ticket T-1", "a" * 32)).status == 202
        await alice.say("whoami")
        shown = await alice.read_until("Alice Chen")
        assert (shown.count("show ticket T-1"), shown.count("Printer jam"), len(desk.ran)) == (1, 1, 1)
        assert [(await alice.say(text)).status for text in (" ", "x" * 40_001)] == [400, 413]

        path = "/chat/acme/files/" + await attach(one.assistant, "alice", b"<p>hers")
        assert (await alice.get(path)).headers["Content-Disposition"].startswith("attachment")
        assert (await (await visitor(one, "erin")).get(path)).status == 404


async def test_a_waiting_page_gets_nothing_once_shut_out_and_is_answered_when_the_server_stops(
    tmp_path, visitor, monkeypatch
):
    waiting, waking = [], Polls.waking
    monkeypatch.setattr(Polls, "waking", lambda polls, event: waiting.append(event) or waking(polls, event))
    async with running_bot(tmp_path, config()) as bot:
        people = [await visitor(bot, user) for user in ("alice", "erin")]
        alice, erin = (asyncio.create_task(each.fetch("/chat/acme/letters?after=0")) for each in people)
        await until(lambda: len(waiting) == 2)
        await bot.edit('"name": "Alice Chen"', '"disabled": true')
        await attach(bot.assistant, "alice", b"late")
        assert (await alice).status == 401
    assert (await erin).status == 200


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("<script>x</script>", "&lt;script&gt;x&lt;/script&gt;"),
        ("[a](javascript:x) [b](/admin/acme)", "[a](javascript:x) [b](/admin/acme)"),
        ("![a](data:image/png;base64,AA)", "![a](data:image/png;base64,AA)"),
        ("**注意：**中文", "<strong>注意：</strong>中文"),
        ("**a_b**和**c**", "<strong>a_b</strong>和<strong>c</strong>"),
        (r"\*\*注意\*\*", "**注意**"),
    ],
)
def test_a_reply_is_drawn_with_nothing_that_runs_or_loads(source, shown):
    assert ReplyMarkdown().render(source) == f"<p>{shown}</p>\n"


def test_plots_weigh_by_traffic_and_leave_a_gap_where_nothing_happened():
    hours = [
        Bucket(start=0, turns=3, reply_seconds=3, calls=9999, failures=1, cost=0.5),
        Bucket(start=3600, turns=1, reply_seconds=5, calls=1),
        Bucket(start=7200),
        Bucket(start=10800),
    ]
    traffic, reply_time, success, spend = plots([hours[:2], hours[2:]])
    assert [each.overall for each in (traffic, reply_time, success, spend)] == ["4", "2.0 s", "99.9%", "0.50"]
    assert [point.share for point in traffic.points] == [100, 0]
    assert [point.share for point in reply_time.points] == [100, None]
