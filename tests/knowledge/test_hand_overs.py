"""The help desk, and documents in a group, on the chat platforms."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest

from reachbot._calls.helpdesk import open_hand_overs
from reachbot._config.loader import InvalidConfigError
from reachbot._turn.personal.erasing import erase
from reachbot.testing import eventually
from tests.channels.company import FAKES, asks, sees
from tests.fakes.model import FakeModel
from tests.harness import TOKEN
from tests.knowledge.office import office, sources


@asynccontextmanager
async def with_a_desk(folder, platform="slack", model=None, **more):
    async with FAKES[platform]() as fake:
        users = {
            name: {"name": name.title(), "roles": [role], "accounts": {"chat": fake.account(name)}}
            for name, role in {"bob": "staff", "carol": "finance", "dan": "driver"}.items()
        }
        channels = {"api": {"type": "api", "token": TOKEN}, "chat": {**fake.settings, "default_roles": ["staff"]}}
        async with office(folder, model, users=users, channels=channels, **more) as bot:
            await fake.connect(f"{bot.url}/hooks/acme/chat")
            group = (await asks(fake, "whoami", "Dan", by="dan", group=True)).chat
            desk = f'"helpdesk": "it", "destinations": {{"it": {{"channel": "chat", "chat": "{group}"}}}}, "users":'
            await bot.edit('"users":', desk)
            yield bot, fake


@pytest.mark.slow
async def test_the_desk_gets_what_the_card_showed_and_one_member_takes_it(tmp_path):
    async with with_a_desk(tmp_path, guard=[{"tools": ["*"], "confirm": False}]) as (bot, slack):
        await bot.say("carol", "what is the director bonus?")
        await bot.say("carol", "my password is hunter2 <!channel>")
        card = await bot.say("carol", "I want to talk to a human about my payslip")
        assert "“what is the director bonus?”" in card.text and "about my payslip" in card.text
        assert "hunter2" not in card.text and not await open_hand_overs(bot.assistant)
        assert "I have asked it" in (await bot.decide("carol", card.confirmation)).text

        asked = await sees(slack, "Carol asks for help", kind="card")
        (waiting,) = await open_hand_overs(bot.assistant)
        assert waiting.summary in card.text and waiting.summary in asked.text and "zlotys" not in asked.text
        assert "payslip" not in repr(await bot.audit())
        for name, words in (("stranger", "Only someone"), ("carol", "your own request")):
            await slack.click(slack.account(name), asked, "Take")
            await sees(slack, words)
        await asyncio.gather(*(slack.click(slack.account(name), asked, "Take") for name in ("bob", "dan")))

        told = await bot.heard("carol", "has taken your request")
        (taken,) = await bot.audit("status:taken")
        assert told["text"].startswith(taken.user.title()) and not await open_hand_overs(bot.assistant)
        await eventually(lambda: f"Taken by {taken.user.title()}" in asked.text and not asked.buttons)


@pytest.mark.slow
async def test_a_second_miss_in_a_row_offers_a_human(tmp_path):
    async with with_a_desk(tmp_path) as (bot, _):
        texts = ("blorp", "track parcel P-1", "what is the dress code?", "is there a gym?")
        answers = [await bot.say("bob", text) for text in texts]
        assert [bool(each.confirmation) for each in answers] == [False, False, False, True]
        assert "“is there a gym?”" in answers[-1].text
        await bot.decide("bob", answers[-1].confirmation)
        assert not any([(await bot.say("bob", text)).confirmation for text in ("blorp", "zzyx")])
        await erase(bot.assistant, "bob", by="admin")
        assert await open_hand_overs(bot.assistant) == []


@pytest.mark.slow
async def test_a_model_that_cannot_help_twice_offers_a_human(tmp_path):
    async with FakeModel() as model, with_a_desk(tmp_path, model=model) as (bot, _):
        model.say("Sorry, I can't help with that.").call("knowledge__ask", question="gym").say("I found nothing.")
        assert not (await bot.say("bob", "order me a pizza")).confirmation
        assert (await bot.say("bob", "is there a gym?")).confirmation


@pytest.mark.slow
async def test_the_ways_of_asking_for_a_human(tmp_path):
    wishes = (
        "talk to a human",
        "Can I speak with a real person?",
        "human please",
        "get me a human",
        "转人工",
        "我要找人工客服",
    )
    async with with_a_desk(tmp_path) as (bot, _):
        for number, text in enumerate(wishes):
            assert (await bot.say("bob", text, conversation=str(number))).calls == [
                ("helpdesk.hand_over", "pending")
            ], text
        for text in ("don't talk to a human", "who runs human resources?", "人工成本是多少"):
            assert not (await bot.say("bob", text, conversation=text)).confirmation


@pytest.mark.slow
async def test_a_desk_with_no_buttons_takes_it_by_its_code(tmp_path):
    async with with_a_desk(tmp_path, "dingtalk_typed") as (bot, dingtalk):
        await bot.do("bob", "转人工")
        typed = re.search(r"take \w{6}", (await sees(dingtalk, "Bob asks for help")).text)[0]
        await bot.say("carol", typed)
        assert await open_hand_overs(bot.assistant)
        await asks(dingtalk, typed, "It is yours", by="dan", group=True)
        await bot.heard("bob", "Dan 已接手")


async def test_with_no_desk_it_says_so_and_a_desk_needs_a_chat(tmp_path):
    async with office(tmp_path) as bot:
        answer = await bot.say("bob", "talk to a human")
        assert "No help desk" in answer.text and not answer.confirmation
    with pytest.raises(InvalidConfigError, match="it is no destination with a chat"):
        async with office(tmp_path, helpdesk="it", destinations={"it": {"email": "it@example.com"}}):
            pass


@pytest.mark.slow
async def test_a_restricted_source_is_not_quoted_in_a_group(tmp_path):
    async with with_a_desk(tmp_path) as (bot, slack):
        await asks(slack, "what is the return policy?", "30 days", "handbook.md", by="carol", group=True)
        await asks(slack, "what is the director bonus?", "private chat", by="carol", group=True)
        assert not [shown for shown in slack.shown if "zlotys" in shown.text]
        assert sources(await bot.say("carol", "what is the director bonus?"))


@pytest.mark.slow
async def test_a_hand_over_that_nobody_takes_is_chased_and_then_closed(tmp_path):
    async with with_a_desk(tmp_path, retention={"approvals": "3s"}) as (bot, slack):
        await bot.do("bob", "talk to a human")
        asked = await sees(slack, "Bob asks for help", kind="card")
        await bot.heard("bob", "I have reminded them")
        await sees(slack, "Bob is still waiting")
        await bot.heard("bob", "so it has closed")
        await eventually(lambda: "Nobody took it" in asked.text and not asked.buttons)
        assert await open_hand_overs(bot.assistant) == [] and len(await bot.audit("status:expired")) == 1


async def test_erasing_someone_leaves_their_team_notes_unsigned(tmp_path):
    async with office(tmp_path) as bot:
        await bot.do("carol", "remember for everyone that the guest wifi is called Otter")
        assert "Carol" in (await bot.say("bob", "what is the guest wifi called?")).text
        await erase(bot.assistant, "carol", by="admin")
        answer = await bot.say("bob", "what is the guest wifi called?")
        assert "Otter" in answer.text and sources(answer)[0]["location"].startswith("a colleague")
        assert "carol" not in repr(await bot.assistant.store.list("team-note/")).lower()
