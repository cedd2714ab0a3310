"""The web chat in Chromium."""

import re

import pytest
from playwright.async_api import expect

from reachbot._calls.replies.inbox import InboxMessage, add_to_inbox
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from tests.web.pages import chromium
from tests.web.pages.chromium import MARKUP, PHONE, become, say

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
bot, browser, open_as = chromium.bot, chromium.browser, chromium.open_as


async def test_a_refund_is_confirmed_by_keyboard_approved_by_another_and_found_in_the_console(open_as):
    alice = await open_as("alice")
    log = alice.get_by_role("log")
    await say(alice, "where is SO-2025-00003?")
    await expect(log).to_contain_text("is shipped")
    await say(alice, "refund 600 on SO-2025-00004")
    await expect(alice.get_by_role("button", name="Confirm")).to_be_visible()
    for key in (*["Shift+Tab"] * await log.locator(".card button").count(), "Enter"):
        await alice.keyboard.press(key)
    await expect(log).to_contain_text("Carol Diaz")
    await expect(log.locator(".card button")).to_have_count(0)

    other = await open_as("carol")
    await other.get_by_role("button", name="Approve").click()
    await expect(log.locator("article").last).to_contain_text(re.compile("600.00.*refunded|Refunded 600.00"))
    shown = await log.inner_text()
    await alice.reload()
    await expect(log).to_have_text(shown, use_inner_text=True)

    await become(other, "Erin Walsh")
    await other.get_by_role("link", name="Console").click()
    await other.get_by_role("link", name="Audit log").click()
    await other.get_by_role("searchbox").fill("SO-2025-00004")
    await other.get_by_role("button", name="Search").click()
    await other.wait_for_url(re.compile("q=SO-"))
    await other.get_by_role("link", name="Timeline").first.click()
    story = r"refund 600 on SO-2025-00004.*Alice Chen\s+Confirmed.*Carol Diaz\s+Approved.*Approved by\s*Carol"
    await expect(other.locator(".timeline")).to_contain_text(re.compile(story, re.S))


async def test_markup_shows_as_text_and_every_page_fits_a_phone(open_as, bot):
    page = await open_as("erin", viewport={"width": 360, "height": 700}, color_scheme="dark")
    await say(page, MARKUP)
    await expect(page.locator(".own")).to_contain_text(MARKUP)
    await say(page, "where is SO-2025-00002?")
    await expect(page.locator(".reply .prose").last).to_contain_text(MARKUP)
    await say(page, "cancel SO-2025-00002")
    await expect(page.locator(".card").last).to_contain_text(MARKUP)

    turns = [f"/admin/acme/turns/{entry.trace_id}" for entry in await bot.audit("kind:turn", "user:erin")]
    others = [f"/admin/acme{path}" for path in ("", "?days=30&lang=zh", "/waiting", "/audit", "/misses", "/access")]
    for path in ("/chat/acme", *turns, *others):
        assert (await page.goto(path)).ok
        assert path not in turns or MARKUP in await page.locator("main").inner_text()
        assert not await page.locator("main img, main a[href*=example]").count(), path
        assert await page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), path
        tabs = await page.locator(".console > nav a").evaluate_all("tabs => tabs.map(tab => tab.offsetTop)")
        assert len(set(tabs)) == (path != "/chat/acme"), path
    await expect(page.get_by_role("heading", level=1)).to_have_text("权限")


async def test_a_message_outlives_a_lost_connection_and_a_late_reply_brings_its_files(open_as):
    page = await open_as("wang")
    await expect(page.get_by_role("heading", name="你好，王芳")).to_be_visible()
    await page.route("**/messages", lambda route: route.abort(), times=1)
    await say(page, "导出上个月的订单明细和图表")
    await expect(page.get_by_role("alert")).to_contain_text("原样再发一次是安全的")
    await page.keyboard.press("Enter")

    await expect(page.locator(".reply img")).to_have_js_property("complete", True)
    assert await page.locator(".reply img").evaluate("chart => chart.naturalWidth")
    await expect(page.get_by_role("table")).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("link", name=".xlsx").click()
    assert (await (await download.value).path()).read_bytes().startswith(b"PK")


async def test_a_table_is_typed_and_says_when_it_is_cut_off_and_a_draft_outlives_a_change_of_language(open_as):
    page = await open_as("bob", viewport=PHONE)
    await say(page, "list pending orders")
    await expect(page.locator("td.number").first).to_have_css("text-align", "right")
    await expect(page.get_by_text("Scroll sideways")).to_be_visible()
    await expect(page.locator("article time")).to_have_text([re.compile(r"\d\d:\d\d")] * 2)
    await page.locator("textarea").fill("half a thought")
    await page.locator("#picker").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"})
    await expect(page.locator("#attached li")).to_have_attribute("aria-busy", "false")
    await page.get_by_role("link", name="中文").click()
    await expect(page.get_by_role("button", name="移除 a.txt")).to_be_visible()
    await expect(page.locator("textarea")).to_have_value("half a thought")
    await page.set_viewport_size({"width": 1280, "height": 700})
    await expect(page.get_by_text("左右滑动")).to_be_hidden()


async def test_an_approval_is_signalled_when_scrolled_up_or_away_and_enter_rejects_it_with_a_reason(open_as, bot):
    commit, origin = Commit(), InboxClient(bot.assistant, "web", "dave").origin
    add_to_inbox(bot.assistant, commit, origin, InboxMessage(trace_id="", conversation="", text="old\n\n" * 99), ())
    await bot.assistant.store.commit(commit)
    dave, away, alice = await open_as("dave"), await open_as("dave"), await open_as("alice")
    await away.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    await dave.locator("#scroller").evaluate("each => each.scrollTo(0, 0)")
    await say(alice, "refund 501 on SO-2025-00042")
    await alice.get_by_role("button", name="Confirm").click()
    await expect(away).to_have_title(re.compile(r"\(1\) Approval needed"))
    await dave.get_by_role("button", name="Approval needed").click()
    await expect(dave.get_by_role("button", name="Reject")).to_be_in_viewport()
    await dave.get_by_label("To reject").press("Enter")
    await expect(dave.get_by_role("button", name="Reject")).to_be_enabled()
    await dave.get_by_label("To reject").fill("No receipt")
    await dave.keyboard.press("Enter")
    await expect(alice.get_by_role("log")).to_contain_text("No receipt")


async def test_files_are_picked_pasted_and_dropped(open_as):
    page = await open_as("frank")
    await page.evaluate("""() => {
        const holding = (name, size) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(size)], name));
            return data;
        };
        const paste = new ClipboardEvent("paste", {clipboardData: holding("pasted.bin", 1)});
        document.querySelector("textarea").dispatchEvent(paste);
        dispatchEvent(new DragEvent("drop", {dataTransfer: holding("dropped.bin", 2 << 20)}));
        dispatchEvent(new DragEvent("drop", {dataTransfer: holding("huge.bin", 21 << 20)}));
    }""")
    await expect(page.get_by_role("alert")).to_have_text("huge.bin: The file is over 20 MiB.")
    async with page.expect_file_chooser() as chooser:
        await page.get_by_role("button", name="Attach a file").click()
    await (await chooser.value).set_files({"name": "订单.txt", "mimeType": "text/plain", "buffer": b"picked"})
    await say(page, "")
    await expect(page.locator(".own .tile b")).to_have_text(["pasted.bin", "dropped.bin", "订单.txt"])
    async with page.expect_download() as download:
        await page.get_by_role("link", name="订单.txt").click()
    assert (await (await download.value).path()).read_bytes() == b"picked"


async def test_a_form_shows_a_mistake_at_its_field_loses_nothing_and_can_be_edited(open_as):
    page = await open_as("erin", viewport=PHONE)
    await say(page, "reset")
    await say(page, "issue a refund")
    order, amount = page.get_by_label("Order number").last, page.get_by_label("Amount").last
    await order.fill("SO-2025-00004")
    await amount.fill("plenty")
    await amount.press("Enter")
    await expect(amount).to_be_focused()
    await expect(amount).to_have_accessible_description(re.compile("number"))
    assert [await each.input_value() for each in (order, amount)] == ["SO-2025-00004", "plenty"]
    await amount.fill("12")
    await amount.press("Enter")
    await expect(page.locator(".card.live").last).to_contain_text("Refund 12.00")

    await page.get_by_role("button", name="Edit").last.click()
    await amount.fill("13")
    await amount.press("Enter")
    await expect(page.locator(".card.live").last).to_contain_text("Refund 13.00")
    await expect(page.locator(".card.live", has_text="Refund 12.00")).to_have_count(0)


async def test_a_file_of_orders_becomes_one_card_with_its_list(open_as):
    page = await open_as("alice")
    rows = b"order\nSO-2025-00476\nSO-2025-00477\nSO-2025-00003\n"
    await page.locator("#picker").set_input_files({"name": "ids.csv", "mimeType": "text/csv", "buffer": rows})
    await say(page, "cancel these")
    await expect(page.locator(".card.live").last).to_contain_text("SO-2025-00477")
    await page.get_by_role("button", name="Confirm").last.click()
    await expect(page.locator(".reply .prose").last).to_contain_text(re.compile("2.* done", re.I))
