"""The ways to ask for many writes, and what their one card says."""

import io

import openpyxl
import pytest

from tests.fakes.model import call, calls, say
from tests.plans.stockroom import ids, items, propose, run, stockroom

THREE = [("CR-1",), ("CR-2",), ("CR-3",)]


@pytest.fixture
async def bot(tmp_path):
    async with stockroom(tmp_path) as running:
        yield running


async def rows_of_the_file(bot, card):
    (file,) = [file for reply in card["replies"] for file in reply["files"]]
    async with bot.http.get(bot.url + file["url"], headers={"Authorization": f"Bearer {bot.token}"}) as response:
        return list(openpyxl.load_workbook(io.BytesIO(await response.read())).worksheets[0].values)


async def test_pasted_ids_make_one_card_however_they_are_laid_out(bot):
    for number, text in enumerate(
        [
            "scrap CR-1, CR-2 and CR-3",
            "scrap these:\nCR-1\nCR-2\nCR-3",
            "please scrap the following\r\n1. cr-1\r\n2. cr-2\r\n3. cr-3\r\n",
            "scrap CR-1\tCR-2\tCR-3",
            "报废 ＣＲ－１、CR-2，CR-3",
            "把 CR-1、CR-2 和 CR-3 都报废",
        ]
    ):
        answer = await propose(bot, text, conversation=str(number))
        assert items(answer) == THREE, (text, answer.text)
        assert len([reply for reply in answer["replies"] if reply["confirmation"]]) == 1
        await bot.decide("alice", answer.confirmation, "cancel")
    assert bot.stock.ran == []


async def test_a_program_that_does_not_ask_for_plans_still_gets_a_confirmation_for_each_write(tmp_path):
    async with stockroom(tmp_path, model={}) as bot:
        bot.main.script(calls(call("stock__scrap", crate="CR-1"), call("stock__scrap", crate="CR-2")), say("Ready."))
        answer = await bot.say("alice", "get rid of CR-1 if you can, and do likewise for CR-2")
        assert len([reply for reply in answer["replies"] if reply["confirmation"]]) == 2


async def test_a_models_writes_become_one_plan(tmp_path):
    async with stockroom(tmp_path, model={}) as bot:
        both = calls(call("stock__scrap", crate="CR-1"), call("stock__credit", crate="CR-2", amount=5))
        bot.main.script(both, say("Ready."))
        card = await propose(bot, "get rid of CR-1 if you can, and make it up to them with 5 for CR-2")
        assert len([reply for reply in card["replies"] if reply["confirmation"]]) == 1 and bot.stock.ran == []
        assert "2 done" in (await run(bot, card))["text"]
        assert bot.stock.ran == [("scrap", "CR-1"), ("credit", "CR-2", 5)]


async def test_a_model_can_repeat_a_write_for_each_row_without_retyping_them(tmp_path):
    async with stockroom(tmp_path, model={}) as bot:
        await bot.say("alice", "list crates")
        bot.main.script(call("stock__scrap", crate="CR-1", intent_for_each_row=True), say("Ready."))
        assert len(items(await propose(bot, "I want the whole lot gone for good"))) == 12


@pytest.mark.parametrize("words", ["scrap these", "scrap them all", "scrap all of those", "把这些都报废"])
async def test_these_are_all_the_rows_of_the_last_list_and_not_only_its_first_page(bot, words):
    bot.stock.crates = ids(1, 40).split(", ")
    await bot.say("alice", "list crates")
    assert items(await propose(bot, words)) == [(crate,) for crate in bot.stock.crates]


async def test_all_that_match_reads_the_list_itself_and_never_drops_a_filter(bot):
    bot.stock.status |= dict.fromkeys(bot.stock.crates[3:], "scrapped")
    assert items(await propose(bot, "scrap all stored crates")) == THREE
    assert items(await propose(bot, "scrap all stored crates from Leeds", conversation="other")) == []


async def test_the_card_gives_the_count_the_sum_the_first_rows_and_what_was_left_out(bot):
    card = await propose(bot, "credit\n" + "\n".join(f"CR-{number} {number}0.50" for number in (*range(1, 9), 8)))
    assert "× 8" in card.text and "in all: 364" in card.text and "3 more, in the file" in card.text
    assert "CR-5" in card.text and "CR-6" not in card.text and "CR-8: It is listed twice" in card.text
    assert [row[2] for row in await rows_of_the_file(bot, card)][1:] == ids(1, 8).split(", ")


async def test_an_item_that_would_be_refused_is_left_out_with_the_reason(bot):
    bot.stock.status["CR-4"] = "shipped"
    card = await propose(bot, f"scrap {ids(1, 4)}")
    assert items(card) == THREE and "CR-4: It has shipped" in card.text


async def test_one_amount_for_several_items_is_asked_about_unless_it_says_each(bot):
    assert items(await propose(bot, f"credit 20 on {ids(1, 3)}")) == []
    assert items(await propose(bot, f"credit 20 each on {ids(1, 2)}")) == [("CR-1", 20), ("CR-2", 20)]


@pytest.mark.parametrize("words", ["except CR-4", "but not cr-4", "除了 CR-4", "去掉CR-4"])
async def test_except_voids_the_card_and_draws_one_without_the_item(bot, words):
    old = await propose(bot, f"scrap {ids(1, 4)}")
    new = await propose(bot, words)
    assert items(new) == THREE and (await bot.decide("alice", old.confirmation)).status == 409


async def test_an_exception_that_is_not_among_the_items_changes_nothing(bot):
    card = await propose(bot, f"scrap {ids(1, 3)}")
    assert "not among them" in (await propose(bot, "except CR-9")).text
    assert "3 done" in (await run(bot, card))["text"]


async def test_an_exception_in_the_request_is_kept(bot):
    await bot.say("alice", "list crates")
    assert items(await propose(bot, f"scrap these except {ids(4, 12)}")) == THREE
    await bot.say("alice", "list crates", conversation="other")
    assert items(await propose(bot, "scrap these except the heavy ones", conversation="other")) == []


async def test_more_than_a_thousand_items_are_refused_before_any_is_looked_at(bot):
    bot.stock.crates = ids(1, 1001).split(", ")
    await bot.say("alice", "list crates")
    bot.stock.status.clear()
    answer = await propose(bot, "scrap these")
    assert "more than 1,000 items" in answer.text and not answer.confirmation


async def test_someone_without_the_right_is_refused_once(bot):
    answer = await propose(bot, f"scrap {ids(1, 9)}", "bob")
    assert answer.calls == [("stock.scrap", "denied")]


async def test_a_plan_counts_once_toward_the_open_requests(bot):
    assert len(items(await propose(bot, f"scrap {ids(1, 60)}"))) == 60
    assert (await propose(bot, "scrap CR-99")).confirmation


@pytest.mark.parametrize(
    "words",
    [
        "scrap the first on the list",
        "scrap the duplicates in this list",
        "scrap these wet crates",
        "scrap the ones marked wet in this list",
        "把这些潮湿的箱子报废",
        "scrap all the latest crates",
        "credit 5 each on these tomorrow",
        "把这些里的前两个报废",
    ],
)
async def test_a_word_that_may_narrow_a_list_is_never_dropped(bot, words):
    await bot.say("alice", "list crates")
    assert len(items(await propose(bot, words))) <= 1


async def test_a_message_is_not_planned_without_the_write_that_it_reports(tmp_path):
    async with stockroom(tmp_path) as bot:
        await bot.edit('"stock.*"', '"stock.get"')
        assert not (await propose(bot, "credit 20 on CR-1 and tell Bob")).confirmation


async def test_a_sensitive_identifier_is_in_neither_the_card_nor_its_file(tmp_path):
    async with stockroom(
        tmp_path, tools=[{"name": "stock.scrap", "sensitive": ["crate"], "confirm_text": "Scrap it?"}]
    ) as bot:
        card = await propose(bot, f"scrap {ids(1, 8)}")
        assert "CR-" not in card.text + str(await rows_of_the_file(bot, card))


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("scrap all 零 crates over %", "over %"),
        ("scrap all stored crates from", "from"),
        ("scrap all crates > ", ">"),
        ("报废所有超过的箱子", "超过"),
    ],
)
async def test_a_filter_that_makes_no_sense_is_named(bot, words, named):
    answer = await propose(bot, words)
    assert f"“{named}”" in answer.text and not answer.confirmation


async def test_the_words_around_all_that_match(bot):
    bot.stock.status |= dict.fromkeys(bot.stock.crates[3:], "scrapped")
    for words in ("I need to scrap all stored crates", "scrap all stored crates because they are wet"):
        card = await propose(bot, words, conversation=words)
        assert items(card) == THREE and "List the crates (status: stored)" in card.text, words


@pytest.mark.parametrize("words", ["scrap CR-1 to CR-3", "scrap CR-1 - CR-3", "scrap CR-1..CR-3", "报废 CR-1 到 CR-3"])
async def test_a_range_is_all_of_its_items_and_not_its_two_ends(bot, words):
    assert items(await propose(bot, words)) == THREE


async def test_a_percentage_is_no_amount(bot):
    assert items(await propose(bot, "credit CR-1 10%, CR-2 20%")) == []


async def test_one_amount_for_all_is_asked_for_and_the_answer_goes_to_every_item(bot):
    for first, *answers in (
        ("credit CR-1 and CR-2", "20"),
        ("credit CR-1 and CR-2", "20 each"),
        ("credit CR-1 and CR-2", "20 for CR-1 and 30 for CR-2", "20"),
        ("credit CR-1 and CR-2", "credit CR-1 20, CR-2 20"),
        ("credit 20 on CR-1 and CR-2", "yes"),
    ):
        *asked, card = [await propose(bot, words, conversation=str(answers)) for words in (first, *answers)]
        assert not any(each.calls for each in asked) and items(card) == [("CR-1", 20), ("CR-2", 20)], answers


async def test_rows_pasted_from_a_spreadsheet_are_read_as_one(bot):
    card = await propose(bot, "credit these:\nAmount\tOwner\tCrate\n20\tAnn\tCR-1\n30\tBen\tCR-2")
    assert items(card) == [("CR-1", 20), ("CR-2", 30)] and "your table: Owner" in card.text


async def test_each_colleague_is_told_with_what_was_said(bot):
    card = await propose(bot, "credit 20 on CR-1 and tell Bob and Carol it was damaged")
    assert [(to, text.endswith("it was damaged")) for to, text in items(card)[1:]] == [("bob", True), ("carol", True)]


async def test_a_plan_can_be_changed_in_other_words_and_only_the_last_card_stands(bot):
    for first, words in (
        (ids(1, 4), "don't scrap CR-4"),
        (ids(1, 4), "CR-4 不要报废"),
        (ids(1, 5), "only CR-1, CR-2 and CR-3"),
        (ids(1, 2), "also CR-3"),
    ):
        await propose(bot, f"scrap {first}", conversation=words)
        assert items(await propose(bot, words, conversation=words)) == THREE, words
        await propose(bot, "no", conversation=words)
        assert "Nothing is pending" in (await bot.say("alice", "pending")).text, words


async def test_adding_an_item_that_is_refused_leaves_the_card_standing(bot):
    bot.stock.status["CR-3"], card = "shipped", await propose(bot, f"scrap {ids(1, 2)}")
    assert "It has shipped" in (await propose(bot, "also CR-3")).text
    assert "2 done" in (await run(bot, card))["text"]
