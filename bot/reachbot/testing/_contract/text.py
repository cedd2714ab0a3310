"""How a reply reads once it has arrived."""

from reachbot._types.text import escape_markdown
from reachbot.testing._contract.checks import ContractPart, reads, same
from reachbot.testing._host import Running
from reachbot.testing._samples import PINGS_AND_LINKS, letters, noise


class Rendering(ContractPart):
    async def test_markdown_is_legible(self, bot: Running) -> None:
        table = "| Region | Sales |\n|---|--:|\n| 华东 | 1,204 |\n| West | 87 |"
        markdown = f"# Report\n\n**注意：**订单 is *late*\n\n- one\n- `SO-2`\n\n{table}\n\n```\nif a < b: go\n```"
        shown = await bot.send((await bot.hear("report")).chat, markdown + "\n\n[payroll](https://example.com/p)")
        reads(shown, "Report", "注意：订单 is late", "SO-2", "if a < b: go", "Region", "https://example.com/p")
        text = "\n".join(item.text for item in shown)
        assert not any(mark in text for mark in ("**", "```", "|--", "# ", "&lt;")), f"markup is showing in {text!r}"
        assert any("华东" in line and "1,204" in line for line in text.splitlines()), f"a row fell apart in {text!r}"

    async def test_text_pings_nobody_and_hides_no_link(self, bot: Running) -> None:
        chat = (await bot.hear("hello", group="groups" not in self.lacks)).chat
        for text in PINGS_AND_LINKS:
            reads(await bot.send(chat, escape_markdown(text)), text)
        lines = "\n\n".join(PINGS_AND_LINKS)
        reads(await bot.send(chat, f"{lines}\n\n```\n{lines}\n```\n\n`{PINGS_AND_LINKS[0]}`"), "everyone")

    async def test_any_value_is_shown_as_it_is(self, bot: Running) -> None:
        for seed in range(20):
            chat, text = (await bot.hear("hello", by=f"person{seed}")).chat, noise(seed, 60).replace("\n", " ")
            reads(await bot.send(chat, escape_markdown(text)), text)

    async def test_any_markdown_can_be_sent(self, bot: Running) -> None:
        for seed in range(20):
            chat = (await bot.hear("hello", by=f"person{seed}")).chat
            reads(await bot.send(chat, noise(seed, 200) + " \ud83d\x00"), "start")

    async def test_a_long_reply_is_split_and_loses_nothing(self, bot: Running) -> None:
        code = "\n".join(f"line {number} <&> 订单" for number in range(700))
        texts = ("订单已发货" * 2000, "𠮷a" * 3000, noise(1, 5000).replace("\n", " "))
        for number, (markdown, text) in enumerate([*((escape_markdown(t), t) for t in texts), (f"```\n{code}", code)]):
            shown = await bot.send((await bot.hear("hello", by=f"person{number}")).chat, markdown)
            reads(shown)
            same(letters("".join(item.text for item in shown)), letters(text))
