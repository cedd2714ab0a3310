"""The contract suite fails a channel that has the fault it looks for."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

import pytest

from reachbot import SendError
from reachbot.testing import AttachmentContract, ChannelContract, running
from reachbot_channels.slack import SlackChannel
from tests.fakes.slack import FakeSlack


def trusts_anyone(bot):
    bot.channel._verifier.is_valid = lambda *_: True


def acknowledges_first(bot):
    accept, tasks = bot.host.accept, []

    async def later(message):
        tasks.append(asyncio.create_task(accept(message)))

    bot.host.accept = later


def keys_on_the_delivery(bot):
    accept = bot.host.accept
    bot.host.accept = lambda message: accept(replace(message, key=uuid4().hex))


def escapes_nothing(bot):
    bot.channel.render = lambda markdown: [markdown]


def sends_only_the_first_piece(bot):
    render = bot.channel.render
    bot.channel.render = lambda markdown: render(markdown)[:1]


def cuts_a_table_short(bot):
    send = bot.channel.send_table
    bot.channel.send_table = lambda chat, table, *rest: send(chat, replace(table, rows=table.rows[:99]), *rest)


def ignores_the_limit(bot):
    fetch = bot.channel.fetch
    bot.channel.fetch = lambda attachment, limit: fetch(attachment, 2**30)


def resends_by_itself(bot):
    send = bot.channel.send_text

    async def twice(*arguments):
        try:
            await send(*arguments)
        except SendError:
            with suppress(SendError):
                await send(*arguments)
            raise

    bot.channel.send_text = twice


@pytest.mark.parametrize(
    ("fault", "test"),
    [
        (trusts_anyone, ChannelContract.test_a_forged_request_is_refused),
        (acknowledges_first, ChannelContract.test_a_message_is_stored_before_it_is_acknowledged),
        (keys_on_the_delivery, ChannelContract.test_a_message_delivered_twice_has_one_key),
        (escapes_nothing, ChannelContract.test_text_pings_nobody_and_hides_no_link),
        (escapes_nothing, ChannelContract.test_markdown_is_legible),
        (sends_only_the_first_piece, ChannelContract.test_a_long_reply_is_split_and_loses_nothing),
        (cuts_a_table_short, ChannelContract.test_a_large_table_arrives_whole_or_not_at_all),
        (
            ignores_the_limit,
            AttachmentContract.test_an_attachment_over_the_limit_is_bad_content_whatever_size_it_claims,
        ),
        (resends_by_itself, ChannelContract.test_a_send_that_may_have_arrived_is_not_repeated_behind_the_outbox),
    ],
)
async def test_a_faulty_channel_fails(fault, test):
    async with FakeSlack() as slack, running(SlackChannel, slack) as bot:
        fault(bot)
        with pytest.raises(AssertionError):
            await test(ChannelContract(), bot)


def test_only_the_tests_of_what_a_platform_lacks_are_left_out():
    class WithoutFiles(ChannelContract):
        lacks = frozenset({"files"})

    class WithFiles(WithoutFiles):
        lacks = frozenset()

    left_out = [name for name in dir(WithoutFiles) if name.startswith("test_") and not getattr(WithoutFiles, name)]
    assert left_out == ["test_a_file_arrives_intact"]
    assert WithFiles.test_a_file_arrives_intact
    with pytest.raises(TypeError, match="fiels"):
        type("Misspelt", (ChannelContract,), {"lacks": {"fiels"}})
