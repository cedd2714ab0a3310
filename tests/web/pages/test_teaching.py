import html
import re

import pytest
import yaml

from reachbot._teaching.taught_matcher import lessons_of
from reachbot._turn.personal.credentials import without_credentials
from tests.harness import running_bot, until
from tests.web.pages.visitors import company, config, words_of

pytestmark = pytest.mark.usefixtures("desk")


async def teach(admin, text, tool, *bots):
    assert (await admin.submit("/admin/acme/lessons", text=text, tool=tool)).status == 200
    for bot in bots:
        await until(lambda bot=bot: text in [each.text for each in lessons_of(bot.assistant.matcher)])


async def test_a_lesson_reaches_every_replica_grants_nothing_and_can_be_taken_back(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company())) as one, running_bot(tmp_path) as other:
        assert not (await one.say("alice", "zap the blighter T-5")).calls
        erin = await visitor(one, "erin")
        preview = await erin.submit("/admin/acme/lesson-preview", text="zap the blighter T-5", tool="tickets.close")
        assert "With the lesson Calls tickets.close ticket id T-5" in words_of(preview)
        assert "Nothing else is read differently, among 11 examples" in words_of(preview)
        await teach(erin, "zap the blighter T-5", "tickets.close", one, other)

        assert (await other.say("alice", "zap the blighter T-6", conversation="b")).calls == [
            ("tickets.close", "pending")
        ]
        assert (await other.say("alice", "close ticket T-7", conversation="c")).calls == [("tickets.close", "pending")]
        assert (await other.say("alice", "just zap that blighter, T-9", conversation="e")).confirmation
        assert not (await other.say("alice", "don't zap the blighter T-6", conversation="f")).calls
        assert (await other.say("carol", "zap the blighter T-6")).calls == [("tickets.close", "denied")]
        assert "blighter" not in (await other.say("alice", "help")).text
        page = await erin.get("/admin/acme/misses")
        assert "There is nothing to review" in page.body
        async with running_bot(tmp_path) as restarted:
            await restarted.edit("Erin Walsh", "Erin Moss")
            assert lessons_of(restarted.assistant.matcher)

        await erin.submit(re.search(r'action="(/admin/acme/lessons/\w+)"', page.body)[1])
        await until(lambda: not lessons_of(other.assistant.matcher))
        assert not (await other.say("alice", "zap the blighter T-8", conversation="d")).calls
        assert [(each.status, each.user) for each in await one.audit("kind:admin")] == [
            ("taught", "erin"),
            ("lesson_taken_back", "erin"),
        ]


async def test_a_write_that_a_lesson_leads_to_is_never_waived(tmp_path, visitor, desk):
    waived = company(guard=[{"tools": ["tickets.close"], "confirm": False}])
    async with running_bot(tmp_path, config(acme=waived)) as bot:
        await teach(await visitor(bot, "erin"), "zap the blighter T-5", "tickets.close", bot)
        assert (await bot.say("alice", "zap the blighter T-6")).confirmation
        assert (await bot.say("alice", "zap the blighter", conversation="b"))["intent"]["tool"] == "tickets.close"
        assert (await bot.say("alice", "T-7", conversation="b")).confirmation
        assert (await bot.say("alice", "close ticket T-8", conversation="c")).calls == [("tickets.close", "ok")]
        assert desk.writes == [("close", "T-8", None)]


async def test_the_preview_names_the_examples_and_tests_that_a_lesson_would_break(tmp_path, visitor):
    steps = [{"say": "关闭工单 T-9", "expect": {"tool": "tickets.close"}}]
    (tmp_path / "evals.yaml").write_text(yaml.safe_dump({"conversations": [{"as": "alice", "steps": steps}]}))
    (tmp_path / "evals-old.yaml").write_text("conversations: [")
    async with running_bot(tmp_path, config(acme=company())) as bot:
        erin = await visitor(bot, "erin")
        shown = words_of(await erin.submit("/admin/acme/lesson-preview", text="关闭工单 T-1", tool="tickets.get"))
        assert "关闭工单 T-1 tickets.close Calls tickets.close ticket id T-1 Calls tickets.get" in shown
        assert "关闭工单 T-9 evals.yaml Calls tickets.close" in shown
        assert "Save it anyway" in shown and "evals-old.yaml" in shown
        assert not lessons_of(bot.assistant.matcher)
        for text, tool in (("", "tickets.get"), ("x" * 301, "tickets.get"), ("a", "nope"), ("a", "results.send")):
            assert (await erin.submit("/admin/acme/lessons", text=text, tool=tool)).status == 400


async def test_exported_lessons_add_to_a_tools_own_examples(tmp_path, visitor):
    texts = ['zap: "T-5" #${HOME}', "干掉 T-5"]
    async with running_bot(tmp_path, config(acme=company())) as bot:
        erin, own = await visitor(bot, "erin"), bot.assistant.registry["tickets.close"].examples
        for text in texts:
            await teach(erin, text, "tickets.close")
        page = (await erin.get("/admin/acme/misses")).body
    pasted = yaml.safe_load(html.unescape(re.search(r'id="examples".*?>([^<]*)</pre>', page)[1]))
    async with running_bot(tmp_path, config(acme=company(**pasted))) as bot:
        assert bot.assistant.registry["tickets.close"].examples == (*own, *texts)


async def test_wrong_answers_come_first_variants_count_together_and_dismissed_ones_stay_away(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=company())) as bot:
        assert "no answer" in (await bot.say("alice", "that's wrong")).text
        for number, text in enumerate(("Plugh xyzzy", "plugh  XYZZY!", "ｐｌｕｇｈ xyzzy", "my password is hunter2")):
            await bot.say("alice", text, conversation=f"{number}")
        for text in ("show ticket T-1", "whoami", "wrong answer: it is a scanner"):
            answer = await bot.say("alice", text)
        assert "marked my last answer as wrong" in answer.text
        await bot.say("carol", "查看工单 T-2")
        assert "标记为有误" in (await bot.say("carol", "答错了")).text

        erin = await visitor(bot, "erin")
        page = await erin.get("/admin/acme/misses")
        order = (
            r"查看工单 T-2 Marked.*show ticket T-1 Marked as wrong.*it is a scanner.*xyzzy ×3.*my password is \*\*\* ×1"
        )
        assert re.search(order, words_of(page)) and "hunter2" not in page.body
        for path in re.findall(r'formaction="([^"]+)"', page.body):
            await erin.submit(path)
        await bot.say("dave", "plugh xyzzy")
        assert "nothing to review" in await erin.read("/misses")
        for text in ("show ticket T-1", "that is wrong"):
            await bot.say("dave", text, conversation="b")
        assert "show ticket T-1 Marked as wrong tickets.get that is wrong ×1" in await erin.read("/misses")


@pytest.mark.parametrize(
    "text",
    [
        "my password is {}",
        "My VPN Password: {} thanks",
        "pwd={}",
        "password {}",
        "the api key for stripe is {}",
        "{} is my password",
        "change my password to {}",
        "我的密码是{}",
        "密码：{}，帮我登录",
        "把密码改成 {}",
    ],
)
def test_a_typed_password_is_masked_in_the_message_and_its_replies(text):
    assert "Tr0ub" not in str(without_credentials(text.format("Tr0ub4dor&3"), ["I left out Tr0ub4dor&3."]))


@pytest.mark.parametrize("text", ["how do I reset my password?", "what is my password", "怎么改密码", "shipping is 5"])
def test_a_question_about_passwords_stays_whole(text):
    assert without_credentials(text) == [text]
