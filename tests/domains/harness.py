"""A domain opened as the registry opens it, and a context that records what its tools do."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sql

from reachbot import Person, Recipient, ToolError
from reachbot._tools.arguments import settle
from reachbot._tools.registry import schema_validator
from reachbot._tools.templates import markdown_template, plain_template

ORDERS = {
    "table": "orders",
    "id_pattern": r"SO-\d+",
    "currency": "USD",
    "columns": {
        "id": "order_no",
        "status": "state",
        "customer": "buyer",
        "total": "amount",
        "region": "area",
        "placed_at": "placed",
        "refunded": "refunded",
    },
    "statuses": {"pending": ["new", "paid"], "shipped": "sent", "delivered": "done", "cancelled": "void"},
    "writes": True,
}
_DEFAULTS = {
    "order_no": ("text", None),
    "state": ("text", "new"),
    "buyer": ("text", "Ann"),
    "amount": ("numeric(12,2)", "100"),
    "area": ("text", "East"),
    "placed": ("text", "2026-03-10"),
    "refunded": ("numeric(12,2)", None),
}
_MYSQL_TYPES = {"timestamp": "datetime", "timestamptz": "timestamp NULL", "real": "float"}
_RECIPIENTS = (
    Recipient(id="bob", kind="person", name="Bob Miller", email="bob@example.com", in_chat=True),
    Recipient(id="wang", kind="person", name="王芳", email="wang@example.com", language="zh"),
    Recipient(id="sales", kind="destination", name="sales", in_chat=True),
    Recipient(id="ghost", kind="person", name="Ghost"),
    Recipient(id="typo", kind="person", name="Typo", email="typo@example.com\nBcc: other@example.com"),
)


class Database:
    def __init__(self, url):
        self.url = url
        self.engine = sql.create_engine(url, poolclass=sql.NullPool)
        if self.engine.name == "mysql":
            quotes = {"init_command": "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES', time_zone = '+00:00'"}
            self.engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args=quotes)
            self.url += "?init_command=SET+time_zone%3D%27%2B05:30%27"  # As a server in another zone would.

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None

    def fill(self, *rows, **types):
        """Each row gives only what differs from a pending order of 100, numbered from SO-1."""
        if self.engine.name == "mysql":
            types = {name: _MYSQL_TYPES.get(kind, kind) for name, kind in types.items()}
            if types.get("placed") == "timestamp NULL":
                rows = [{name: value and value.removesuffix("+00:00") for name, value in row.items()} for row in rows]
        columns = ", ".join(f"{name} {types.get(name, kind)}" for name, (kind, _) in _DEFAULTS.items())
        self.run(f"CREATE TABLE orders ({columns})")
        usual = {name: value for name, (_, value) in _DEFAULTS.items()}
        with self.engine.begin() as connection:
            insert = sql.table("orders", *map(sql.column, _DEFAULTS)).insert()
            connection.execute(insert, [{**usual, "order_no": f"SO-{n}", **row} for n, row in enumerate(rows, 1)])

    def settings(self, **changes):
        return {**ORDERS, "database": self.url, **changes}


@dataclass
class Context:
    target: str
    settings: Any
    resources: Any
    now: datetime = datetime(2026, 3, 15, 12, tzinfo=ZoneInfo("UTC"))
    language: str = "en"
    user: Person = field(default_factory=lambda: Person(id="alice", name="Alice Chen"))
    hidden_fields: frozenset = frozenset()
    invocation_id: str = "call-1"
    sent: list = field(default_factory=list)
    files: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    proposed: list = field(default_factory=list)
    memory: dict = field(default_factory=dict)

    def recipient(self, name):
        for recipient in _RECIPIENTS:
            if recipient.id == name:
                return recipient
        raise ToolError("UNKNOWN_RECIPIENT", name)

    def send(self, to, text, *, files=()):
        self.sent.append((to.id, text, list(files)))

    def attach(self, file):
        self.files.append(file)

    def progress(self, text):
        self.steps.append(text)

    def propose(self, tool, /, **arguments):
        self.proposed.append((tool, arguments))

    def remember(self, key, value):
        self.memory[key] = value

    async def recall(self, key):
        return self.memory.get(key)


class Opened:
    def __init__(self, name, instance):
        self.offered = {name.partition(".")[2] for name in instance.tools}
        self.tools = {
            name.partition(".")[2]: tool for name, tool in {**instance.tools, **instance.switched_off}.items()
        }
        tool = next(iter(self.tools.values()))
        self.ctx = Context(name, tool.settings, tool.resources)

    def arguments(self, name, given):
        tool = self.tools[name]
        validator = schema_validator(tool.parameters)
        return settle(tool, given, validator, today=self.ctx.now.date(), find_recipient=self.ctx.recipient)

    async def call(self, name, /, **given):
        return await self.tools[name].run(self.ctx, self.arguments(name, given))

    async def all_rows(self, name, /, **given):
        return await self.tools[name].all_rows(self.ctx, self.arguments(name, given))

    async def preview(self, name, /, **given):
        return await self.tools[name].preview(self.ctx, self.arguments(name, given))

    async def reply(self, name, /, **given):
        template = markdown_template(self.tools[name].reply[self.ctx.language])
        return template.render(args=self.arguments(name, given), result=await self.call(name, **given)).strip()

    async def card(self, name, /, **given):
        template = plain_template(self.tools[name].confirm_text[self.ctx.language])
        preview = await self.preview(name, **given)
        return template.render(args=self.arguments(name, given), preview=preview, undoable=False).strip()


async def refusal(call):
    try:
        result = await call
    except ToolError as error:
        return error
    raise AssertionError(f"not refused: {result}")
