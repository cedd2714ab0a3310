import re

from reachbot._cli.sample import write_sample
from reachbot._turn.client import InboxClient
from tests.automation.company import company, traced
from tests.harness import running_bot, until


async def start(bot):
    answer = await bot.say("alice", "count the stock", conversation="c1")
    assert answer.calls == [("shop.count", "pending")]
    return re.search(r"\b[2-9][A-Z][2-9A-Z]{4}\b", answer.text)[0]


async def test_a_task_reports_progress_leaves_the_chat_usable_and_answers_there(tmp_path):
    async with running_bot(tmp_path, company(tmp_path)) as bot:
        code = await start(bot)
        await bot.heard("alice", "Halfway.")
        assert "Running. Halfway." in (await bot.say("alice", f"task {code}")).text
        assert (await bot.say("alice", "show bill B-1", conversation="c1")).calls == [("shop.bill", "ok")]
        for words in ("tasks", f"task {code}", f"cancel task {code}", f"cancel {code}"):
            assert code not in (await bot.say("carol", words)).text
        (tmp_path / "go").touch()
        result = await bot.heard("alice", "Counted.")
        assert code in result["text"] and result["conversation"] == "c1"
        assert "已完成" in (await bot.say("alice", "任务")).text


async def test_a_task_can_be_cancelled_also_after_a_restart(tmp_path):
    async with running_bot(tmp_path, "server: {grace: 10ms}\n" + company(tmp_path)) as bot:
        await start(bot)
        await until(lambda: traced(tmp_path) == ["waiting"])
        await bot.say("alice", "cancel task")
        await bot.heard("alice", "Cancelled before it finished.")
        code = await start(bot)
        await until(lambda: traced(tmp_path) == ["waiting"] * 2)
    async with running_bot(tmp_path) as bot:
        await until(lambda: traced(tmp_path) == ["waiting"] * 3)
        await bot.say("alice", f"取消任务 {code}")

        async def both_stopped():
            return len(await bot.audit("tool:shop.count", "status:aborted")) == 2

        await until(both_stopped)


async def test_the_samples_large_report_arrives_with_its_chart(tmp_path):
    write_sample(tmp_path)
    async with running_bot(tmp_path) as bot:
        client = InboxClient(bot.assistant, "web", "alice")
        (call,) = (await client.result(await client.send("export last month's orders"))).calls
        await client.settled(call.invocation_id, background_too=True)
        letters, _ = await client.inbox.read(0)
        files = [await client.inbox.file(file.id) for _, letter in letters for file in letter.files]
        assert [file.content[:4] for file in files] == [b"PK\x03\x04", b"\x89PNG"]


async def test_a_confirmed_read_with_nothing_to_say_says_so(tmp_path):
    config = company(tmp_path, "guard: [{tools: [shop.bill], confirm: true}]")
    domain = tmp_path / "domains" / "shop.py"
    domain.write_text(domain.read_text().replace("Bill {{ args.bill }} is open.", "{{ '' }}"))
    async with running_bot(tmp_path, config) as bot:
        assert (await bot.do("alice", "show bill B-1")).text == "Nothing to report."
