"""Tools with up to three examples, alone and among the sample company's well-taught ones."""

import asyncio
from typing import Annotated, Literal

import pytest
from pydantic import Field

from reachbot import Domain, ToolContext
from reachbot._tools.instances import open_domain
from tests.intent.chat import Chat, tool

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DECLARED = (
    tool("parcels.track", examples=["where is parcel PK-1", "包裹 PK-1 到哪了"], parcel_id={"pattern": r"^PK-\d+$"}),
    tool("notes.add", "create", ['note "buy milk"', '记一下 "买牛奶"'], text=TEXT),
    tool("todo.add", "create", ["add a todo: water the plants"], item=TEXT),
    tool("stock.check", examples=["how many desks are in stock", "台灯还有多少库存"], product=TEXT),
    tool("weather.get", examples=["weather in Berlin", "北京天气怎么样"], city=TEXT),
    tool("wiki.search", examples=["search the wiki for onboarding"], query=TEXT),
    tool("invoices.get", examples=["show invoice 4711", "查发票 4711"], invoice_id=WHOLE),
    tool("invoices.approve", "update", ["approve invoice 4711", "批准发票 4711"], invoice_id=WHOLE),
    tool("rooms.book", "create", ["book room Vega for 6 people"], ["room"], room={"enum": ["Vega"]}, people=WHOLE),
    tool("accounts.unlock", "update", ["unlock the account of jsmith"], username=TEXT),
    tool("lights.set", "update", ["turn the lights on", "turn off the lights"], state={"enum": ["on", "off"]}),
    tool("invoices.retry", "update", ["retry invoice 4711"], invoice_id=WHOLE),
    tool("assets.locate", examples=["who has laptop LT-20"], asset_id=TEXT),
)
tickets = Domain("tickets")
TicketId = Annotated[str, Field(pattern=r"^T-\d+$")]


@tickets.tool(action="query", examples=["show ticket T-17"])
def get(ctx: ToolContext, ticket_id: TicketId) -> None:
    """One support ticket."""


@tickets.tool(action="delete", examples=["close ticket T-17", "关闭工单 T-17"])
def close(ctx: ToolContext, ticket_id: TicketId) -> None:
    """Close one support ticket for good."""


@tickets.tool(action="update", examples=["set T-17 to high priority"])
def prioritize(ctx: ToolContext, ticket_id: TicketId, priority: Literal["low", "high"]) -> None:
    """Set a ticket's priority."""


@tickets.tool(action="create", examples=["open a ticket: no toner", "提个工单：打印机坏了"])
def create(ctx: ToolContext, title: str) -> None:
    """Open a support ticket."""


async def python_tools():
    async with open_domain(tickets, "tickets", None) as opened:
        return list(opened.tools.values())


@pytest.fixture(scope="module", params=["alone", "in the sample company"])
def learnt(request, company):
    return Chat.about(*DECLARED, *asyncio.run(python_tools()), *(company[1] if request.param != "alone" else ()))


@pytest.fixture
def chat(learnt):
    return Chat(learnt.matcher, learnt.tools.values())


@pytest.mark.parametrize(
    ("talk", "name", "values"),
    [
        ('note "call Bob"', "notes.add", ["call Bob"]),
        ("note: refund Alice", "notes.add", ["refund Alice"]),
        ("note call Bob about the invoice", "notes.add", ["call Bob about the invoice"]),
        ("can you note that Bob called?", "notes.add", ["Bob called"]),
        ("帮我记一下明天交报告", "notes.add", ["明天交报告"]),
        ("add stamps to my todo list", "todo.add", ["stamps"]),
        ("new ticket: no wifi on floor 3", "tickets.create", ["no wifi on floor 3"]),
        ("open a ticket for the broken kettle please", "tickets.create", ["the broken kettle"]),
        ("帮我提工单，显示器不亮", "tickets.create", ["显示器不亮"]),
        ("open a ticket >> the server is down", "tickets.create", ["the server is down"]),
        ("how many desks are in stock", "stock.check", ["desks"]),
        ("is the X200 in stock", "stock.check", ["X200"]),
        ("椅子还有多少库存", "stock.check", ["椅子"]),
        ("how many desks are in stock >> and tables?", "stock.check", ["tables"]),
        ("what's the weather in Rio de Janeiro", "weather.get", ["Rio de Janeiro"]),
        ("天津天气怎么样", "weather.get", ["天津"]),
        ("search wiki for how to book a room", "wiki.search", ["how to book a room"]),
        ("where is PK-7 >> track it", "parcels.track", ["PK-7"]),
        ("where is PK-7 >> when will it arrive", "parcels.track", ["PK-7"]),
        ("where is PK-7 >> 到哪了", "parcels.track", ["PK-7"]),
        ("where is PK-7 >> show T-4 >> track the parcel", "parcels.track", ["PK-7"]),
        ("track PK-1 and PK-2 >> track the second one", "parcels.track", ["PK-2"]),
        ("track pk 7", "parcels.track", ["PK-7"]),
        ("track PK7", "parcels.track", ["PK-7"]),
        ("where is LT-42", "assets.locate", ["LT-42"]),
        ("show T-4 >> close it", "tickets.close", ["T-4"]),
        ("show T-4 >> 把它关了", "tickets.close", ["T-4"]),
        ("show T-4 >> 这个关掉了吗", "tickets.get", ["T-4"]),
        ("查一下工单T-4", "tickets.get", ["T-4"]),
        ("unlock mlopez", "accounts.unlock", ["mlopez"]),
        ("turn the lights off", "lights.set", ["off"]),
        ("show invoice 88 >> retry", "invoices.retry", [88]),
        ("is invoice 88 approved?", "invoices.get", [88]),
        ("book Vega for two people", "rooms.book", ["Vega", 2]),
    ],
)
def test_a_plain_request_draws_no_question(chat, talk, name, values):
    assert [(called, list(params.values())) for called, params in chat.calls(*talk.split(" >> "))] == [(name, values)]


@pytest.mark.parametrize(
    "talk",
    [
        *("note taken", 'show the note "call Bob"', 'delete the note "call Bob"', "open a ticket if it is still down"),
        *("T-3 is high priority", "工单T-4", "approve 3 invoices", "book Vega at 3", "show T-4 >> that was close"),
        *("unlock the door", "lock the account of mlopez"),
    ],
)
def test_a_writes_words_alone_do_not_propose_it(chat, talk):
    assert chat.writes(*talk.split(" >> ")) == []


@pytest.mark.parametrize(
    "talk",
    [
        *("the weather is terrible", "weather tomorrow", "weather in Paris tomorrow", "how many people work here"),
        *("invoices from 2025", "pay invoice 12", "where is PK-7 >> is it going to rain", "show T-4 >> track it"),
    ],
)
def test_stray_words_are_not_taken_for_a_reads_argument(chat, talk):
    assert chat.calls(*talk.split(" >> ")) == []


def test_a_noun_says_which_identifier_is_missing(chat):
    assert chat.asked("where is my parcel") == ("parcels.track", "parcel_id")


def test_a_noun_says_what_the_numbers_after_it_are(chat):
    assert chat.calls("approve invoice 12 and 13") == [("invoices.approve", {"invoice_id": n}) for n in (12, 13)]
