"""The sample company in Chromium. Any script error or breach of the content security policy fails a test."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from reachbot._cli.sample import write_sample
from tests.harness import running_bot
from tests.web.pages.visitors import link_for

pytestmark = pytest.mark.asyncio(loop_scope="module")
MARKUP = '<img src=x onerror="alert(1)"> **b** [a](https://example.com)'


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=60_000)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bot(tmp_path_factory):
    folder = write_sample(tmp_path_factory.mktemp("sample")).parent
    with closing(sqlite3.connect(folder / "orders.db")) as orders, orders:
        orders.execute("UPDATE orders SET buyer = ? WHERE order_no = 'SO-2025-00002'", [MARKUP])
    async with running_bot(folder, demo=True) as running:
        yield running


@pytest_asyncio.fixture(loop_scope="module")
async def open_as(browser, bot):
    faults, pages = [], []

    async def open_page(user, **options):
        pages.append(page := await browser.new_page(base_url=bot.url, **options))
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: faults.append(line.text) if "Content Security" in line.text else None)
        await page.goto(await link_for(bot.assistant, user))
        await page.locator("#link button").click()
        await page.wait_for_url("/chat/acme")
        return page

    yield open_page
    for page in pages:
        await page.close()
    assert not faults


async def say(page, text):
    await page.locator("textarea").fill(text)
    await page.keyboard.press("Enter")


async def become(page, name):
    await page.get_by_role("button", name="Account").click()
    await page.get_by_role("link", name="Switch person").click()
    await page.get_by_role("button", name=name).click()
    await page.wait_for_url("/chat/acme")


async def test_a_refund_is_confirmed_by_keyboard_approved_by_another_and_found_in_the_console(open_as):
    alice = await open_as("alice")
    log = alice.get_by_role("log")
    await say(alice, "where is SO-2025-00003?")
    await expect(log).to_contain_text("is shipped")
    await say(alice, "refund 600 on SO-2025-00004")
    await expect(alice.get_by_role("button", name="Confirm")).to_be_visible()
    for key in ("Shift+Tab", "Shift+Tab", "Enter"):
        await alice.keyboard.press(key)
    await expect(log).to_contain_text("Carol Diaz")
    await expect(log.get_by_role("button")).to_have_count(0)

    other = await open_as("carol")
    await other.get_by_role("button", name="Approve").click()
    await expect(log.locator("article").last).to_contain_text(re.compile("600.00.*refunded|Refunded 600.00"))
    shown = await log.inner_text()
    await alice.reload()
    await expect(log).to_have_text(shown, use_inner_text=True)

    await become(other, "Erin Walsh")
    await other.get_by_role("link", name="Console").click()
    await other.get_by_role("link", name="Audit log").click()
    await other.get_by_label("Tool").fill("orders.refund")
    await other.get_by_role("button", name="Search").click()
    await other.wait_for_url(re.compile("tool=orders.refund"))
    await other.locator("tbody a").first.click()
    story = r"refund 600 on SO-2025-00004.*alice\s+confirmed.*carol\s+approved.*Approved by\s*carol"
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
    await expect(page.get_by_role("alert")).to_contain_text("未能发送")
    await page.keyboard.press("Enter")

    await expect(page.locator(".reply img")).to_have_js_property("complete", True)
    assert await page.locator(".reply img").evaluate("chart => chart.naturalWidth")
    await expect(page.get_by_role("table")).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("link", name=".xlsx").click()
    assert (await (await download.value).path()).read_bytes().startswith(b"PK")
