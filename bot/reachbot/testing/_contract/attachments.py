"""Files that people send, for a channel that has `fetch`."""

from dataclasses import replace
from typing import cast

from reachbot._types.messages import Attachment, File
from reachbot.testing._contract.checks import ContractPart, failure, same
from reachbot.testing._host import MemoryHost, Running, build
from reachbot.testing._platform import AttachingPlatform, eventually

# A picture, because every platform that takes files takes those.
_PICTURE = File(name="屏幕 1.png", media_type="image/png", content=b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 1200)


class AttachmentContract(ContractPart):
    """More tests, to inherit beside `ChannelContract` if the `platform` is an `AttachingPlatform`."""

    async def test_an_attachment_can_be_fetched_by_any_replica(self, bot: Running) -> None:
        attachment = await _attached(bot)
        assert attachment.media_type.startswith("image/"), f"{attachment} does not say that it is a picture"
        replica = build(self.channel_class, bot.platform, MemoryHost(state=bot.host.state))
        try:
            file = await replica.fetch(attachment, len(_PICTURE.content))
        finally:
            await replica.close()
        same(file.content, _PICTURE.content)
        assert file.name and file.media_type.startswith("image/") and "*" not in file.media_type, file

    async def test_an_attachment_over_the_limit_is_bad_content_whatever_size_it_claims(self, bot: Running) -> None:
        attachment = await _attached(bot)
        for size, limit in ((attachment.size, 1000), (None, 1000), (1, len(_PICTURE.content) - 1)):
            same((await failure(bot, bot.channel.fetch(replace(attachment, size=size), limit))).fate, "bad_content")

    async def test_an_attachment_that_is_gone_is_refused(self, bot: Running) -> None:
        attachment = await _attached(bot)
        cast(AttachingPlatform, bot.platform).expire_files()
        for gone in (attachment, replace(attachment, reference="")):
            same((await failure(bot, bot.channel.fetch(gone, 2**20))).fate, "refused")


async def _attached(bot: Running) -> Attachment:
    await cast(AttachingPlatform, bot.platform).attach(bot.platform.account("alice"), _PICTURE)
    [message] = await eventually(lambda: bot.host.messages, "the message to be stored")
    same((message.text, len(message.attachments)), ("", 1))
    return message.attachments[0]
