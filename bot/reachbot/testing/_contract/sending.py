"""Where a send goes, and what a channel says when one fails."""

from uuid import uuid4

from reachbot._types.channel import Fate
from reachbot._types.messages import Chat, File
from reachbot.testing._contract.checks import ContractPart, failure, keeps_secrets, needs, same, still_hears
from reachbot.testing._host import MemoryHost, Running, build
from reachbot.testing._platform import eventually


class Sending(ContractPart):
    @needs("files")
    async def test_a_file_arrives_intact(self, bot: Running) -> None:
        file = File(name="销售 report.xlsx", media_type="application/octet-stream", content=bytes(range(256)) * 2500)
        in_group = self.lacks.isdisjoint({"groups", "group_files"})
        delivery = await bot.platform.say(bot.platform.account("alice"), "report", group=in_group)
        [message] = await eventually(lambda: bot.host.messages, "the message to be stored")
        await bot.channel.send_file(message.chat, file, uuid4().hex)
        await eventually(lambda: any(shown.file for shown in bot.platform.shown), "the file")
        arrived = [(s.chat, s.thread, s.file.name, s.file.content) for s in bot.platform.shown if s.file]
        same(arrived, [(delivery.chat, delivery.thread, file.name, file.content)])

    async def test_the_bot_can_write_first_to_a_person(self, bot: Running) -> None:
        account = (await bot.hear("hello")).account
        direct = bot.channel.direct_chat(account)
        for chat in (direct, Chat(id=direct.id, group=True)):  # The core takes every destination for a group.
            [shown] = await bot.send(chat, "Your report is ready")
            same(shown.chat, bot.platform.direct_chat(account))

    @needs("groups")
    async def test_the_bot_can_write_first_to_a_group_that_it_knows_by_id_alone(self, bot: Running) -> None:
        chat = (await bot.hear("hello", group=True)).chat
        [reply], [news] = (
            await bot.send(chat, "Hello"),
            await bot.send(Chat(id=chat.id, group=True), "A parcel is late"),
        )
        same(news.chat, reply.chat)

    @needs("progress")
    async def test_a_slow_turn_shows_progress(self, bot: Running) -> None:
        await bot.channel.show_progress((await bot.hear("hello")).chat)
        await eventually(lambda: [s for s in bot.platform.shown if s.kind == "progress"], "a sign of progress")

    async def test_a_send_that_never_arrived_says_whether_to_try_again(self, bot: Running) -> None:
        chat = (await bot.hear("hello")).chat
        fates: tuple[Fate, ...] = ("never_sent", "refused")
        for fate in fates:
            bot.platform.fail_next_send(fate)
            same((await failure(bot, bot.send(chat, "lost"))).fate, fate)
        await bot.send(chat, "found")
        same([shown.text for shown in bot.platform.shown], ["found"])

    async def test_a_send_that_may_have_arrived_is_not_repeated_behind_the_outbox(self, bot: Running) -> None:
        chat, [piece], send_id = (await bot.hear("hello")).chat, bot.channel.render("once"), uuid4().hex
        bot.platform.fail_next_send("doubtful")
        fate = (await failure(bot, bot.channel.send_text(chat, piece, send_id))).fate
        if fate != "doubtful":  # Which is right only where the platform drops a repeat.
            same(fate, "never_sent")
            await bot.channel.send_text(chat, piece, send_id)
        same([shown.text for shown in bot.platform.shown], ["once"])

    @needs("tokens")
    async def test_an_expired_token_is_renewed(self, bot: Running) -> None:
        chat = (await bot.hear("hello")).chat
        await bot.send(chat, "before")
        bot.platform.expire_tokens()
        await bot.send(chat, "after")
        same([shown.text for shown in bot.platform.shown], ["before", "after"])

    async def test_check_names_bad_credentials_and_disturbs_nothing(self, bot: Running) -> None:
        same(await self._check(bot), [])
        await still_hears(bot)
        bot.platform.revoke()
        problems = await self._check(bot)
        assert problems, "`check` found nothing wrong with revoked credentials"
        keeps_secrets(bot, " ".join(problems))
        same(list(bot.platform.shown), [])

    async def _check(self, bot: Running) -> list[str]:
        """From a channel that is not running, as `reach check --live` does it."""
        channel = build(self.channel_class, bot.platform, MemoryHost(bot.host.webhook_url, lease=bot.host.lease))
        try:
            return await channel.check()
        finally:
            await channel.close()
