"""Tables, which a channel either draws or leaves to the core to write as text."""

from uuid import uuid4

from reachbot._types.channel import SendError
from reachbot._types.tables import Column, Table
from reachbot._types.text import escape_markdown
from reachbot.testing._contract.checks import ContractPart, failure, reads, same
from reachbot.testing._host import Running
from reachbot.testing._samples import PINGS_AND_LINKS, noise

_COLUMNS = (Column(name="customer"), Column(name="total", label="金额", type="number", unit="USD"))


class Tables(ContractPart):
    async def test_a_table_is_one_message_or_is_left_for_text(self, bot: Running) -> None:
        chat = (await bot.hear("sales", group="groups" not in self.lacks)).chat
        values = [*PINGS_AND_LINKS, noise(2, 60), "\ud83d\x00", None]
        table = Table(columns=_COLUMNS, rows=[("华东", 1204), *((value, None) for value in values)])
        below = "\n\n".join(["Page 1", *map(escape_markdown, PINGS_AND_LINKS)])
        sending = bot.channel.send_table(chat, table, uuid4().hex, above="**Sales** by customer", below=below)
        if not bot.channel.capabilities.tables:
            same(((await failure(bot, sending)).fate, list(bot.platform.shown)), ("bad_content", []))
            return
        await sending
        [shown] = bot.platform.shown
        [reply] = await bot.send(chat, "Hello")
        same((shown.chat, shown.thread), (reply.chat, reply.thread))
        reads([shown], "Sales by customer customer 金额 华东 1,204.00 USD" + "".join(map(str, values[:-2])), below)
        assert "*Sales" not in shown.text, f"markup is showing in {shown.text!r}"

    async def test_a_large_table_arrives_whole_or_not_at_all(self, bot: Running) -> None:
        for number, (rows, columns, cell) in enumerate([(150, 2, "a"), (2, 60, "b"), (10, 4, "订" * 300)]):
            chat, before = (await bot.hear("sales", by=f"person{number}")).chat, len(bot.platform.shown)
            cells = [[f"{cell}{row}x{column}" for column in range(columns)] for row in range(rows)]
            table = Table(columns=[Column(name=f"c{column}") for column in range(columns)], rows=cells)
            try:
                await bot.channel.send_table(chat, table, uuid4().hex)
            except SendError as error:
                same((error.fate, len(bot.platform.shown)), ("bad_content", before))
            else:
                reads(list(bot.platform.shown[before:]), "".join(text for row in cells for text in row))
