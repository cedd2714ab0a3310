import asyncio
import json
import time

import pytest
from aiohttp import web

from reachbot._calls.replies.undelivered import resend, undelivered
from reachbot._cli import outbox as outbox_command
from reachbot._runtime.outbox import deliver
from reachbot._store.protocol import LeaseLostError
from tests.harness import until
from tests.reliability.shop import idle


async def ask(shop, *numbers, name="bob"):
    for number in numbers:
        await shop.say(name, f"where is parcel PK-{number}")


async def test_a_throttled_reply_waits_as_told_and_holds_back_only_its_own_chat(any_shop):
    shop, bot = any_shop, await any_shop.bot()

    def throttle():
        del shop.slack.answers["chat.postMessage"]
        return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})

    arrivals, started = {}, time.monotonic()
    shop.slack.answers["chat.postMessage"] = throttle
    shop.slack.on_shown = lambda shown: arrivals.setdefault(shown.text, time.monotonic())
    await ask(shop, 1, 2)
    await idle(bot)
    assert shop.texts("bob") == ["PK-1: answer 1", "PK-2: answer 1"]
    assert arrivals["PK-1: answer 1"] - started >= 1


async def test_one_chats_wait_delays_no_other(shop):
    await shop.bot()
    shop.slack.answers["chat.postMessage"] = lambda: web.Response(status=429, headers={"Retry-After": "600"})
    await ask(shop, 1)
    await until(lambda: shop.slack.calls["chat.postMessage"])
    shop.slack.answers.clear()
    await ask(shop, 2)
    await ask(shop, 3, name="alice")
    await shop.shown("alice", "PK-3")
    assert shop.texts("bob") == []


@pytest.mark.parametrize(
    ("fates", "copies", "kept"),
    [(["doubtful"], 2, 0), (["doubtful", "doubtful"], 2, 1), (["refused"], 0, 1)],
    ids=["doubtful is sent once more", "and no more", "refused is not sent again"],
)
async def test_each_fate_of_a_send(any_shop, fates, copies, kept):
    shop, bot = any_shop, await any_shop.bot()
    for fate in fates:
        shop.slack.fail_next_send(fate)
    await ask(shop, 1, 2)
    await idle(bot)
    assert shop.texts("bob") == ["PK-1: answer 1"] * copies + ["PK-2: answer 1"]
    assert len(await undelivered(bot.assistant)) == len(await bot.audit("status:undelivered")) == kept


async def test_a_send_that_never_left_is_tried_again_more_than_once(shop):
    bot = await shop.bot()
    shop.slack.answers["chat.postMessage"] = lambda: web.Response(status=429, headers={"Retry-After": "0"})
    started = time.monotonic()
    await ask(shop, 1)
    await until(lambda: shop.slack.calls["chat.postMessage"] >= 3)
    assert time.monotonic() - started >= 0.5, "a wait of 0 is no leave to hammer the platform"
    shop.slack.answers.clear()
    await idle(bot)
    assert shop.texts("bob") == ["PK-1: answer 1"]


async def test_after_hours_of_trying_a_reply_is_kept_for_the_admin(shop):
    bot = await shop.bot()
    shop.slack.answers["chat.postMessage"] = lambda: web.Response(status=429)
    await ask(shop, 1)
    await until(lambda: shop.slack.calls["chat.postMessage"])
    bot.clock.ahead = 7 * 3600
    await idle(bot)
    assert [kept.reason for kept in await undelivered(bot.assistant)] == ["HTTP 429"]


async def test_a_refused_card_comes_as_text_whose_code_confirms(shop):
    await shop.bot()
    shop.slack.fail_next_send("bad_content")
    await shop.say("bob", "pay invoice PY-1")
    text = (await shop.shown("bob", "reply: confirm")).text
    await shop.say("bob", text.partition("reply: ")[2].splitlines()[0])
    await shop.shown("bob", "PY-1: answer 1")


@pytest.fixture
async def unsent(shop):
    """A bot with one reply in its outbox, and nobody who sends it."""
    bot = await shop.bot()
    shop.witness.hold("PK-1")
    await ask(shop, 1)
    await shop.witness.saw("PK-1")
    await bot.runtime.tenants["acme"]._workers.stop_claiming()
    shop.witness.release()
    return bot


@pytest.mark.parametrize(("crashes", "sent"), [(1, 1), (2, 0)])
async def test_a_sender_that_died_counts_as_a_doubtful_send(shop, unsent, crashes, sent):
    store = unsent.assistant.store
    for _ in range(crashes):
        await store.claim("outbox.slack", limit=1, lease=0.01)
    (claim,) = await store.claim("outbox.slack", limit=1, lease=60)
    await deliver(unsent.assistant, unsent.runtime.channel("acme", "slack"), claim)
    assert (len(shop.texts("bob")), len(await undelivered(unsent.assistant))) == (sent, 1 - sent)


async def test_a_sender_that_wakes_after_its_lease_sends_nothing(shop, unsent):
    store = unsent.assistant.store
    (stale,) = await store.claim("outbox.slack", limit=1, lease=0.01)
    await store.claim("outbox.slack", limit=1, lease=60)
    with pytest.raises(LeaseLostError):
        await deliver(unsent.assistant, unsent.runtime.channel("acme", "slack"), stale)
    assert shop.texts("bob") == []


async def test_resending_all_passes_over_a_reply_that_someone_else_has_just_resent(shop, monkeypatch, capsys):
    bot = await shop.bot()
    shop.slack.fail_next_send("refused")
    await ask(shop, 1)
    await idle(bot)

    async def listed_and_overtaken(workspace, **options):
        (kept,) = await undelivered(workspace, **options)
        await resend(bot.assistant, kept.delivery.id, by="erin")
        return [kept]

    monkeypatch.setattr("reachbot._calls.replies.undelivered.undelivered", listed_and_overtaken)
    await outbox_command._resend([], shop.path, None, everything=True)
    assert capsys.readouterr().out == "Put 0 back in the outbox.\n"
    await idle(bot)
    assert shop.texts("bob") == ["PK-1: answer 1"]


async def test_an_admin_lists_and_resends_beside_a_running_server(shop):
    bot = await shop.bot()
    shop.slack.fail_next_send("refused")
    await ask(shop, 1)
    await idle(bot)
    (row,) = json.loads(await shop.reach("outbox", "list", "--json"))
    assert (row["channel"], row["reason"]) == ("slack", "chat.postMessage: channel_not_found")

    said = await asyncio.gather(shop.reach("outbox", "resend", "--all"), shop.reach("outbox", "resend", "--all"))
    assert sorted(said) == ["Put 0 back in the outbox.\n", "Put 1 back in the outbox.\n"]
    await idle(bot)
    assert shop.texts("bob") == ["PK-1: answer 1"]
    assert await undelivered(bot.assistant) == []
