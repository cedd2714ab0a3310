import pytest

from tests.fakes.business import recipe


@pytest.fixture
async def tools(declare, tmp_path):
    documents = {
        "handbook/leave.md": "\ufeff# Leave\r\n\r\nAsk your manager first.\r\n\r\nThe staff get 25 days of holiday.",
        "handbook/人事/报销.txt": "差旅费须在三十天内报销。",
        "handbook/long.md": "The office is open. " * 100 + "Parking is behind the canteen.",
        "handbook/.drafts/pay.md": "salaries",
        "handbook/keys.pem": "salaries",
        "handbook-private/pay.md": "salaries",
    }
    for name, text in documents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "handbook/link.md").symlink_to(tmp_path / "handbook-private/pay.md")
    (tmp_path / "handbook/linked").symlink_to(tmp_path / "handbook-private")
    return await declare(recipe("connectors/data.md", "files"))


async def test_a_question_finds_its_passage_in_english_and_chinese(tools):
    english = await tools.reply("handbook.search", query="what does the handbook say about HOLIDAYS?")
    assert english.splitlines()[0] == "- **leave.md**: The staff get 25 days of holiday."
    assert (await tools.call("handbook.search", query="差旅费怎么报销"))["rows"][0]["path"] == "人事/报销.txt"
    assert await tools.live_problems() == {}


async def test_a_hit_names_the_page_to_read(tools):
    (hit,) = (await tools.call("handbook.search", query="parking"))["rows"]
    assert (await tools.reply("handbook.read", path=hit["path"], page=hit["page"])).endswith("canteen.\n\nPage 2 of 2")
    assert await tools.failure("handbook.read", path="long.md", page=3) == ("NO_PAGE", "refused")
    assert (await tools.call("handbook.read", path="leave.md"))["text"].startswith("# Leave\n\nAsk")


async def test_there_is_no_way_out_of_the_folder(tools, tmp_path):
    outside = ["../handbook-private/pay.md", f"{tmp_path}/handbook-private/pay.md", "link.md", "linked/pay.md"]
    for path in [*outside, ".drafts/pay.md", "keys.pem", "人事", "a\0.md", "x" * 5000]:
        assert await tools.failure("handbook.read", path=path) == ("NO_DOCUMENT", "refused"), path
    assert await tools.reply("handbook.search", query="salaries") == "No document mentions this."


async def test_a_document_that_is_not_utf8_is_reported_and_spoils_no_search(tools, tmp_path):
    (tmp_path / "handbook/old.txt").write_bytes("年假".encode("gbk"))
    assert await tools.failure("handbook.read", path="old.txt") == ("UNREADABLE_DOCUMENT", "refused")
    found = await tools.call("handbook.search", query="holiday")
    assert (len(found["rows"]), found["unreadable_documents"]) == (1, 1)


async def test_a_missing_folder_is_not_worded_as_nothing_found(tools, tmp_path):
    (tmp_path / "handbook").rename(tmp_path / "moved")
    assert await tools.failure("handbook.search", query="holiday") == ("UNREACHABLE", "not run")
    assert (await tools.live_problems())["tools", 0, "files"] == "there is no such folder"
