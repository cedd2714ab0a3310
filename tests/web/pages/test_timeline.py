import re

import pytest

from reachbot import ToolContext
from reachbot._turn.personal.erasing import erase
from tests.desk import TicketId
from tests.fakes.model import FakeModel
from tests.harness import running_bot, until
from tests.web.pages.visitors import company, config


@pytest.fixture(autouse=True)
def customers(desk):
    @desk.domain.tool(action="query", sensitive=["card"], examples=["show the customer", "who is the customer"])
    async def customer(ctx: ToolContext):
        """Show the customer."""
        ctx.trace("sql", "SELECT name FROM customers")
        return {"name": "Kite Toys", "phone": "555-0100", "card": "4111-1111"}


async def test_a_turn_is_explained_until_its_person_is_erased(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company())) as bot:
        erin, path = await visitor(bot, "erin"), "/turns/" + (await bot.say("alice", "show the customer"))["trace_id"]
        shown = await erin.read(path)
        for part in ("Understood as tickets.customer", "SQL SELECT name", '"phone": "555-0100"'):
            assert part in shown
        assert "4111" not in shown
        close_call = await bot.say("alice", "show the credit on ticket T-1")
        assert re.search(r"Runners-up tickets\.\w+ [\d.]+%", await erin.read(f"/turns/{close_call['trace_id']}"))
        await erase(bot.assistant, "alice", by="erin")
        shown = await erin.read(path)
        assert "Kite" not in shown and "no longer kept" in shown


async def test_an_explanation_is_kept_only_as_long_as_the_config_says(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company(retention={"explanations": 0.05}))) as bot:
        erin, trace = await visitor(bot, "erin"), (await bot.say("alice", "show the customer"))["trace_id"]

        async def gone():
            return "no longer kept" in await erin.read(f"/turns/{trace}")

        await until(gone)


async def test_what_the_model_was_sent_is_masked_and_takes_the_viewers_own_permissions(tmp_path, visitor):
    async with FakeModel() as model:
        settings = {"main": {"base_url": model.url, "name": "fake", "api_key": "not-a-real-key"}}
        own = company(models=settings, guard=[{"tools": ["*"], "for_roles": ["lead"], "hide": ["phone"]}])
        own["roles"]["lead"], own["users"]["lena"] = {"allow": ["*"], "console": True}, {"roles": ["lead"]}
        async with running_bot(tmp_path, config(acme=own)) as bot:
            model.say("Noted.").call("tickets__customer").say("Call them on 555-0100.")
            await bot.say("alice", "by the way my password is hunter2")
            path = "/turns/" + (await bot.say("alice", "how would I reach these folks by voice"))["trace_id"]

            shown = await (await visitor(bot, "erin")).read(path)
            assert "What the model was sent" in shown and "my password is ***" in shown and "Kite Toys" in shown
            assert "hunter2" not in shown and "4111" not in shown
            assert "555-0100" not in await (await visitor(bot, "lena")).read(path)
            assert "Kite Toys" not in await (await visitor(bot, "audrey")).read(path)


async def test_an_auditor_reads_no_answer_card_or_watch_that_their_own_roles_would_keep_back(tmp_path, visitor, desk):
    @desk.domain.tool(action="query", examples=["where is the parcel of T-1", "track the parcel for T-2"])
    async def parcel(ctx: ToolContext, ticket_id: TicketId):
        """Track the parcel."""
        return {"status": "impounded"}

    rule = {"tools": ["tickets.credit", "tickets.parcel"], "for_roles": ["lead"], "hide": ["amount", "status"]}
    own = company(guard=[rule])
    own["roles"] |= {"lead": {"allow": ["*"], "console": "read"}, "reader": {"allow": ["*"], "console": "read"}}
    own["roles"]["operator"] = {"console": True}
    own["users"] |= {role: {"roles": [role]} for role in ("lead", "reader", "operator")}
    async with running_bot(tmp_path, config(acme=own)) as bot:
        texts = ("show the customer", "credit 20 on ticket T-1", "pending", "close ticket T-2")
        read, card, listed, close = [
            "/turns/" + (await bot.say("alice", text, conversation=text))["trace_id"] for text in texts
        ]
        await bot.say("alice", "where is the parcel of T-1")
        asked = await bot.say("alice", "notify me when the parcel of T-1 changes")
        await bot.decide("alice", asked.confirmation)
        watch = f"/turns/{asked['trace_id']}"
        withheld = "The answer may hold data"
        for user, closed in {
            "audrey": [read, card, listed, watch],
            "lead": [card, listed, watch],
            "reader": [],
            "operator": [],
        }.items():
            viewer = await visitor(bot, user)
            assert [
                path for path in (read, card, listed, close, watch) if withheld in await viewer.read(path)
            ] == closed
            for path in (watch, "/waiting", "/audit", "/audit?q=alice"):
                assert not closed or "impounded" not in await viewer.read(path), (user, path)
            assert ("impounded" in await viewer.read("/waiting")) == (not closed)


@pytest.mark.slow
async def test_passages_and_unreadable_files_need_their_sources_roles(tmp_path, visitor):
    (tmp_path / "finance").mkdir()
    (tmp_path / "finance" / "bonuses.md").write_text("# Bonus pool\n\nThe bonus pool this year is 900,000 dollars.\n")
    (tmp_path / "finance" / "layoffs.pdf").write_bytes(b"not a PDF")
    own = company(domains={"tickets": {}, "knowledge": {"sources": [{"path": "finance", "roles": ["finance"]}]}})
    own["roles"]["finance"]["allow"] = ["knowledge.ask"]
    own["users"]["dave"]["roles"] = ["finance", "admin"]
    async with running_bot(tmp_path, config(acme=own)) as bot:
        answer = await bot.say("carol", "how big is the bonus pool this year?")
        assert "900,000" in answer.text
        paths = ("", f"/turns/{answer['trace_id']}", "/audit", "/audit?q=carol", "/audit.csv", "/audit.jsonl")
        for user, may in (("dave", True), ("erin", False)):
            admin = await visitor(bot, user)
            shown = "".join([(await admin.get(f"/admin/acme{path}")).body for path in paths])
            assert [each in shown for each in ("900,000", "bonuses.md", "layoffs.pdf")] == [may] * 3
            assert "Documents that cannot be read" in shown
