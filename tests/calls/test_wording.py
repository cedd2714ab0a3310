"""Cards and replies say each thing once, in a person's words, and promise nothing that will not happen."""

from dataclasses import replace
from typing import Annotated

import pytest
from pydantic import Field

from reachbot import BackendError, Domain, Period, ToolContext
from reachbot._calls.requests.clicks import CardAnswer, decide
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot._types.channel import Capabilities
from tests.desk import TicketId, call, config, plant
from tests.harness import running_bot

APPROVAL = "{tools: [tickets.close], approvers: {roles: [admin]}}"


@pytest.fixture
def lab(tmp_path, desk):
    domain = Domain("lab")
    plant(tmp_path, domain)
    return domain


def lab_bot(folder, *rules, more=""):
    text = config(*rules, more=more).replace("{tickets: {}}", "{tickets: {}, lab: {}}")
    return running_bot(folder, text.replace("type: api,", "type: api, approvals: true,"))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Pay {{ args.amount }} on {{ args.ticket_id }}.", ["Amount"]),
        ("为工单{{ args.ticket_id }}付款", ["Amount"]),
        ("Pay, as on T-10 and XT-1 and T-1.5.", ["Ticket id", "Amount"]),
    ],
)
async def test_a_card_leaves_out_only_an_identifier_that_its_text_shows(tmp_path, lab, text, labels):
    @lab.tool(action="update", confirm_text=text)
    async def pay(ctx: ToolContext, ticket_id: TicketId, amount: Annotated[str, Field(pattern=r"^\d+$")]): ...

    async with lab_bot(tmp_path) as bot:
        asked = await call(bot, "erin", "lab.pay", ticket_id="T-1", amount="20")
    assert [label for label, _ in asked.call.description["en"].facts] == labels


async def test_a_card_names_its_recipient_and_spells_out_its_period(tmp_path, lab):
    @lab.tool(action="send")
    async def mail(
        ctx: ToolContext, to: Annotated[str, Field(json_schema_extra={"format": "recipient"})], period: Period
    ): ...

    async with lab_bot(tmp_path) as bot:
        asked = await call(bot, "erin", "lab.mail", to="alice", period="2026-01-01..2026-01-31")
        assert "To: Alice Chen\n" in asked.said and "Period: 2026-01-01 to 2026-01-31" in asked.said
        await bot.edit("carol: {", "carol: {name: Alice Chen, ")
        asked = await call(bot, "erin", "lab.mail", to="carol", period="2026-01-01..2026-01-01")
        assert "To: Alice Chen (carol)\n" in asked.said and "Period: 2026-01-01\n" in asked.said


async def test_a_fact_of_the_preview_stays_when_it_happens_to_equal_the_amount(tmp_path, lab, desk):
    desk.credited = 25
    async with lab_bot(tmp_path) as bot:
        assert "Credited: 25" in (await bot.say("alice", "give a credit of 25 for T-9")).text


async def test_the_same_amount_is_the_same_request_however_it_is_written(tmp_path, lab):
    async with lab_bot(tmp_path) as bot:
        asked = [await call(bot, "alice", "tickets.credit", ticket_id="T-1", amount=n) for n in (20, 20.0, "20.00")]
    assert len({each.call.id for each in asked}) == 1


async def test_a_card_that_cannot_be_redrawn_later_says_only_what_stays_true(tmp_path, lab):
    async with lab_bot(tmp_path, APPROVAL) as bot:
        links = {"api": replace(bot.assistant.links["api"], capabilities=Capabilities(redraws=False))}

        async def note(user, card):
            by = InboxClient(bot.assistant, "api", user).origin
            clicked = await decide(
                replace(bot.assistant, links=links), Commit(), CardAnswer(card_id=card, by=by, yes=True)
            )
            return clicked.card.note

        card = (await bot.say("alice", "close ticket T-1")).confirmation
        assert await note("alice", card) == "Confirmed."
        await bot.decide("alice", card)
        assert await note("erin", f"{card}-1") == "Approved."


async def test_an_outdated_approval_card_does_not_claim_an_approval(tmp_path, lab):
    async with lab_bot(tmp_path, APPROVAL) as bot:
        card = (await bot.say("alice", "close ticket T-1")).confirmation
        await bot.decide("alice", card)
        await bot.edit("roles: [admin]}}", "roles: [support]}}")
        await bot.decide("erin", f"{card}-1")
        await bot.edit("carol: {roles: [support]", "carol: {roles: [support, admin]")
        assert "asked for anew" in (await InboxClient(bot.assistant, "api", "carol").click(f"y:{card}-1")).card.note


async def test_a_task_is_not_called_started_while_it_awaits_approval(tmp_path, lab):
    async with lab_bot(tmp_path, APPROVAL, more="tools: [{name: tickets.close, background: true}]") as bot:
        card = (await bot.say("alice", "close ticket T-1")).confirmation
        await bot.decide("alice", card)
        await bot.heard("alice", "needs approval")
        assert "Started task" not in (await bot.replies("alice")).text
        await bot.decide("erin", f"{card}-1")
        await bot.heard("alice", "Started task")


@pytest.mark.parametrize("rows", ["{{ result | table }}", "{% for row in result %}\n- {{ row.id }}\n{% endfor %}"])
async def test_a_template_sees_the_whole_result_and_a_long_reply_comes_in_pages(tmp_path, lab, rows):
    @lab.tool(action="query", examples=["list the lab samples"], reply="{{ result | length }} samples\n\n" + rows)
    async def samples(ctx: ToolContext, count: int = 60):
        return [{"id": f"S{n:02}"} for n in range(count)]

    async with lab_bot(tmp_path) as bot:
        pages = [(await bot.say("erin", text)).text for text in ("list the lab samples", "more", "more")]
        assert "S59" in (await call(bot, "erin", "lab.samples")).said
        assert len((await call(bot, "erin", "lab.samples", count=100_000)).said) < 300_000
    assert pages[0].startswith("60 samples") and ['"more"' in page for page in pages] == [True, True, False]
    assert all(sum(f"S{n:02}" in page for page in pages) == 1 for n in range(60))
    assert all(("| id |\n| --- |\n| S" in page) == ("table" in rows) for page in pages)


async def test_more_is_offered_only_where_it_works(tmp_path, lab):
    @lab.tool(action="query", examples=["list the lab samples"], retries=0)
    async def samples(ctx: ToolContext):
        raise BackendError("DOWN", "The lab is down.", may_have_run=False)

    @lab.tool(action="query", examples=["open the archive"])
    async def archive(ctx: ToolContext):
        return [{"id": f"S{n}"} for n in range(1, 41)]

    async with lab_bot(tmp_path, more="tools: [{name: lab.samples, fallback: {tool: lab.archive}}]") as bot:
        assert '"more"' in (await bot.say("erin", "list the lab samples")).text
        assert "6–10 of 40" in (await bot.say("erin", "more")).text
        await bot.edit("}}]", "}}, {name: lab.archive, background: true}]")
        await bot.say("erin", "open the archive")
        assert (await bot.heard("erin", "has ended"))["text"].endswith("1–30 of 40.")
