"""Any tool's rows can be paged, sorted, filed, charted, sent and scheduled."""

import csv
from datetime import datetime

import pytest

from reachbot._calls.results import reading
from reachbot._calls.scheduled.schedules import listed, own_key, run_schedule
from reachbot._calls.scheduled.unattended import UnattendedRun
from reachbot._store.protocol import Commit
from reachbot._tools import signatures
from tests.fakes.model import call, calls, say
from tests.fakes.slack import GROUP, FakeSlack
from tests.harness import TOKEN, until
from tests.results.depot import content_of, crate, depot, files_of, sheet_of, tables_of


async def test_a_list_of_objects_is_a_typed_table_beside_its_text(tmp_path):
    async with depot(tmp_path) as bot:
        answer = await bot.say("carol", "list the crates")
    (table,) = tables_of(answer)
    assert [(each["name"], each["type"]) for each in table["columns"]][:3] == [
        ("crate", "text"),
        ("weight", "number"),
        ("packed", "time"),
    ]
    assert (table["rows"][1][:3], len(table["rows"]), table["total"]) == (["CR-1", 37.5, "2026-01-02"], 5, 23)
    assert "| CR-1 | 37.5 | 2026-01-02 |" in answer.text


async def test_a_declared_table_has_its_caption_units_and_page_size(tmp_path):
    async with depot(tmp_path) as bot:
        first, second = await bot.say("alice", "weigh the bays"), await bot.say("alice", "更多")
        sheet = await sheet_of(bot, await bot.say("alice", "as Excel"))
        (file,) = files_of(await bot.say("alice", "as CSV"))
        lines = list(csv.reader((await content_of(bot, file)).decode("utf-8-sig").splitlines()))
    assert first.text.startswith("Fees by \\*bay\\*.") and "| =Bay\\|2 | 2,001.00 EUR |" in first.text
    assert [len(tables_of(page)[0]["rows"]) for page in (first, second)] == [10, 2]
    assert sheet[:2] == [("Bay", "Fee"), ("=Bay|1", 1000.5)] and lines[1] == ["'=Bay|1", "1000.5"]


async def test_rows_beside_a_template_have_only_the_fields_that_it_shows(tmp_path):
    async with depot(tmp_path) as bot:
        answer = await bot.say("carol", "name the loads")
    assert answer.text == "- CR-0\n- CR-1\n- CR-2"
    assert tables_of(answer)[0]["rows"] == [["CR-0"], ["CR-1"], ["CR-2"]]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ("list the crates", "as Excel"),
        ("list the crates", "Can I have that as a spreadsheet, please?"),
        ("browse the shelves", "send me these in excel"),
        ("browse the shelves", "export it"),
        ("列出箱子", "导出Excel"),
        ("列出箱子", "把这个转成ｅｘｃｅｌ表格吧"),
        ("whoami", "list the crates as Excel"),
    ],
)
async def test_a_file_holds_every_row_with_real_numbers_and_dates(tmp_path, request_, words):
    async with depot(tmp_path) as bot:
        await bot.say("alice", request_)
        sheet = await sheet_of(bot, await bot.say("alice", words))
    assert len(sheet) == 24 and sheet[-1] == ("CR-22", crate(22)["weight"], datetime(2026, 1, 23), "555-0022")  # noqa: DTZ001


async def test_a_stream_is_guarded_and_audited_once_and_a_file_says_if_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(signatures, "MOST_ROWS", 50)
    monkeypatch.setattr(reading, "MOST_ROWS", 50)
    async with depot(tmp_path) as bot:
        await bot.say("alice", "open the manifest")
        bot.backend.count = 50
        assert len(await sheet_of(bot, await bot.say("alice", "as Excel"))) == 51
        assert len(await bot.audit("kind:call", "tool:depot.manifest")) == 2
        bot.backend.count = 10**9
        answer = await bot.say("alice", "as Excel")
        assert "only the first 50 rows" in answer.text and "cut short" in (await sheet_of(bot, answer))[-1][0]


@pytest.mark.parametrize(("rules", "rows"), [([], 800), ([{"tools": "depot.shelves", "rate": "4/min"}], 12)])
async def test_pages_are_read_up_to_their_limit_or_a_rate(tmp_path, rules, rows):
    async with depot(tmp_path, *rules) as bot:
        bot.backend.count = 801
        await bot.say("alice", "browse the shelves")
        assert f"only the first {rows} rows" in (await bot.say("alice", "as CSV")).text


async def test_a_file_is_read_again_under_the_rules_of_the_moment(tmp_path):
    async with depot(tmp_path, {"tools": "depot.crates", "bind": {"region": "user.region"}}) as bot:
        await bot.say("alice", "list the crates")
        await bot.edit("East", "West")
        await bot.say("alice", "as CSV")
        assert bot.backend.reads[-1] == (None, "West")
        await bot.edit('["depot.*", "results.*"]', '["results.*"]')
        refused = await bot.say("alice", "as CSV")
    assert refused.calls == [("results.export", "denied")] and not files_of(refused)


@pytest.mark.parametrize("words", ["as Excel", "chart it", "send that to Bob"])
async def test_roles_grant_each_of_them(tmp_path, words):
    async with depot(tmp_path) as bot:
        await bot.say("carol", "list the crates")
        answer = await bot.say("carol", words)
    assert [status for _, status in answer.calls] == ["denied"] and "permission" in answer.text


async def test_a_released_rule_that_binds_every_tool_still_loads(tmp_path):
    only_crates = [
        {"name": "results.chart", "description": "Our own.", "action": "query", "script": {"command": ["echo", "1"]}}
    ]
    async with depot(
        tmp_path, {"tools": ["depot.crates", "results.e*"], "bind": {"region": "user.region"}}, tools=only_crates
    ) as bot:
        assert bot.assistant.registry["results.chart"].description == "Our own."
        await bot.say("alice", "list the crates")
        assert files_of(await bot.say("alice", "as CSV"))


async def test_sorting_covers_every_page_and_carries_into_more_and_files(tmp_path):
    heaviest = sorted((crate(number)["weight"] for number in range(23)), reverse=True)
    async with depot(tmp_path) as bot:
        await bot.say("alice", "browse the shelves")
        pages = [await bot.say("alice", words) for words in ("sort by weight", "more", "more")]
        assert [row[1] for page in pages for row in tables_of(page)[0]["rows"]] == heaviest
        assert [row[1] for row in (await sheet_of(bot, await bot.say("alice", "as Excel")))[1:]] == heaviest
        assert tables_of(await bot.say("alice", "按 weight 从小到大排序"))[0]["rows"][0][1] == heaviest[-1]
        assert "The columns are: crate, weight" in (await bot.say("alice", "sort by colour")).text


@pytest.mark.parametrize(("request_", "next_row"), [("list the crates", "CR-5"), ("browse the shelves", "CR-4")])
async def test_more_goes_on_with_the_list_after_one_of_its_rows_was_opened(tmp_path, request_, next_row):
    async with depot(tmp_path) as bot:
        await bot.say("alice", request_)
        await bot.say("alice", "where is crate CR-2")
        assert tables_of(await bot.say("alice", "more"))[0]["rows"][0][0] == next_row


async def test_a_chart_says_what_it_shows(tmp_path):
    async with depot(tmp_path) as bot:
        assert "no result" in (await bot.say("alice", "chart it")).text
        await bot.say("alice", "weigh the bays")
        answer = await bot.say("alice", "chart it")
        assert (await content_of(bot, files_of(answer)[0])).startswith(b"\x89PNG") and "Fee by Bay" in answer.text


async def test_sending_waits_for_a_click_whatever_is_waived_and_gives_what_the_sender_may_see(tmp_path):
    async with depot(tmp_path, {"tools": "*", "confirm": False}, {"tools": "*", "hide": "phone"}) as bot:
        await bot.say("alice", "list the crates")
        assert "Who should get it" in (await bot.say("alice", "send that")).text
        card = await bot.say("alice", "to Bob")
        assert "what you may see" in card.text and (await bot.replies("bob")).get("replies", []) == []
        assert (await bot.decide("alice", card.confirmation)).text == "Sent to Bob Miller."
        got = await bot.replies("bob")
        sheet = await sheet_of(bot, got)
    assert "Alice Chen sent you this" in got.text and len(sheet) == 24 and sheet[0] == ("crate", "weight", "packed")


async def test_a_destination_counts_as_a_group_and_slack_draws_a_table(tmp_path):
    async with FakeSlack() as slack:
        room = GROUP
        more = {
            "channels": {"api": {"type": "api", "token": TOKEN}, "slack": slack.settings},
            "destinations": {"dock": {"channel": "slack", "chat": room}},
        }
        async with depot(tmp_path, {"tools": "depot.crates", "private": True}, **more) as bot:
            await bot.say("alice", "list the crates")
            assert (await bot.say("alice", "send that to dock")).calls == [("results.send", "denied")]
            await bot.say("alice", "weigh the bays")
            await bot.do("alice", "send that to dock")
            await until(lambda: any(shown.kind == "file" for shown in slack.seen_in(room)))
            assert "2,001.00 EUR" in slack.seen_in(room)[0].text and "---" not in slack.seen_in(room)[0].text


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ("every Monday at 9", 0),
        ("send me that every day at 9", 0),
        ("每周一9点", 0),
        ("把这个每天9点发给我", 0),
        ("as Excel every Monday at 9", 1),
    ],
)
async def test_a_result_is_scheduled_with_its_period_still_relative(tmp_path, words, files):
    async with depot(tmp_path) as bot:
        await bot.say("alice", "show crates from last week")
        await bot.do("alice", words)
        (schedule,) = await listed(bot.assistant, own_key("alice"))
        bot.clock.ahead = 14 * 86400
        cursor, commit = (await bot.replies("alice"))["cursor"], Commit()
        await run_schedule(
            bot.assistant, commit, UnattendedRun(kind="schedule", subject=schedule.key, trace_id="t", at=0)
        )
        await bot.assistant.store.commit(commit)
        assert len(files_of(await bot.replies("alice", cursor))) == files
    assert (bot.backend.reads[-1][0].first - bot.backend.reads[0][0].first).days == 14


async def test_code_shows_the_table_beside_a_models_words(tmp_path):
    async with depot(tmp_path, model=True) as bot:
        bot.main.script(call("depot__bays"), say("Bay twelve costs most."))
        answer = await bot.say("alice", "which of our areas is dearest?")
        assert answer.text.startswith("Bay twelve costs most.") and tables_of(answer)[0]["rows"][1] == ["=Bay|2", 2001]
        assert len(await sheet_of(bot, await bot.say("alice", "as Excel"))) == 13 and len(bot.main.requests) == 2


async def test_a_model_can_ask_for_a_file_but_not_choose_its_source(tmp_path):
    async with depot(tmp_path, model=True) as bot:
        export = call("results__export", format="xlsx", source={"tool": "depot.crates"})
        bot.main.script(calls(export, call("depot__bays")), say("Here."))
        assert len(await sheet_of(bot, await bot.say("alice", "I would love those dock fees on my desktop"))) == 13


async def test_a_hidden_field_reaches_the_person_by_no_route(tmp_path):
    async with depot(tmp_path, {"tools": "*", "for_roles": "clerk", "hide": "phone"}, model=True) as bot:
        bot.main.script(call("depot__crates"), call("depot__crates", phone="555-0003"), say("There."))
        answers = [await bot.say("alice", "what have we got in, roughly?")]
        assert answers[0].calls == [("depot.crates", "ok"), ("depot.crates", "denied")]
        answers += [
            await bot.say("alice", words) for words in ("as Excel", "where is crate CR-1", "where is crate CR-404")
        ]
        assert "555-" not in str(await sheet_of(bot, answers[1])) + str(answers[1:]) + str(tables_of(answers[0]))
        assert "555-0001" not in str(bot.main.requests)
        assert "left out a file" in answers[2].text and not files_of(answers[2]) and "NOT_FOUND" in answers[3].text
        assert "555-0001" in (await bot.say("carol", "where is crate CR-1")).text


async def test_everyday_wordings_for_charts_files_pages_and_sending(tmp_path):
    async with depot(tmp_path) as bot:

        async def params(text):
            return {
                key: value
                for key, value in (await bot.say("alice", text))["intent"]["params"].items()
                if key != "source"
            }

        await bot.say("alice", "list the crates")
        assert tables_of(await bot.say("alice", "show me the rest"))[0]["rows"][0][0] == "CR-5"
        assert tables_of(await bot.say("alice", "还有吗"))[0]["rows"][0][0] == "CR-10"
        assert "weight by phone" in (await bot.say("alice", "chart weight by phone")).text
        assert "weight by phone. It has bars" in (await bot.say("alice", "as a pie")).text
        assert (await params("send Bob a copy")).items() >= {"shape": "pie", "by": "phone"}.items()
        assert 'no column "colour"' in (await bot.say("alice", "chart it by colour")).text
        assert "xlsx, csv" in (await bot.say("alice", "as PDF")).text
        sheet = await sheet_of(bot, await bot.say("alice", "sort by weight and export it"))
        assert sheet[1][1] == max(row[1] for row in sheet[1:])
        await bot.say("alice", "weigh the bays")
        for text in ("来个饼图", "as a line chart"):
            assert (answer := await bot.say("alice", text)).text.count("Fee") == 1 and files_of(answer)


async def test_a_retyped_figure_is_named_beside_the_tool_s_own(tmp_path):
    async with depot(tmp_path, model=True) as bot:
        hard = "I wonder if CR-{} is heavier than a fridge"
        bot.main.script(call("depot__find", crate_id="CR-1"), say("It weighs 73.5."))
        wrong = await bot.say("alice", hard.format(1))
        bot.main.script(call("depot__find", crate_id="CR-2"), say("It weighs 74.5."))
        right = await bot.say("alice", hard.format(2))
        bot.main.script(call("depot__find", crate_id="CR-404"), say("It is light."))
        missing = await bot.say("alice", hard.format(404))
    assert "language model alone: 73.5" in wrong.text and "weight: 37.5" in wrong.text
    assert right.text.strip() == "It weighs 74.5." and "Not done" in missing.text
