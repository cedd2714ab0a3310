"""The console in Chromium: by keyboard, on a phone, in both languages, and under axe-core."""

import os
from pathlib import Path

import pytest
from playwright.async_api import expect

from reachbot._teaching.taught_matcher import lessons_of
from tests.harness import until
from tests.web.pages import chromium
from tests.web.pages.chromium import PHONE, say

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
bot, browser, open_as = chromium.bot, chromium.browser, chromium.open_as
AXE = Path(os.environ.get("AXE_CORE", "/opt/axe-core/node_modules/axe-core/axe.min.js"))
PAGES = ("", "/waiting", "/audit", "/audit?q=alice", "/misses", "/usage", "/access", "/access?user=frank", "/nowhere")


@pytest.fixture
def axe():
    if not AXE.exists():
        pytest.skip("axe-core is not installed; .ci/run shows how")
    return AXE.read_text()


async def tab_to(page, target):
    await expect(target).to_be_visible()
    for _ in range(40):
        await page.keyboard.press("Tab")
        if await target.evaluate("each => each === document.activeElement"):
            return
    raise AssertionError("Tab does not reach it")


async def test_a_miss_is_taught_by_keyboard_and_then_understood(open_as, bot):
    bob, erin = await open_as("bob"), await open_as("erin")
    await say(bob, "gimme the scoop on SO-2025-00003")
    await say(bob, "that's wrong")
    await expect(bob.get_by_role("log")).to_contain_text("marked my last answer")

    await erin.goto("/admin/acme/misses")
    await tab_to(erin, erin.get_by_role("combobox", name="Tool"))
    await erin.keyboard.type("Look up an order")
    for name in ("Teach", "Save the lesson"):
        await tab_to(erin, erin.get_by_role("button", name=name))
        await erin.keyboard.press("Enter")
    await expect(erin.locator("#examples")).to_contain_text("name: orders.get")
    await until(lambda: lessons_of(bot.assistant.matcher))

    await say(bob, "gimme the scoop on SO-2025-00004")
    await expect(bob.locator(".reply").last).to_contain_text("Granite Tools")
    await bob.get_by_role("button", name="Mark as wrong").last.click()
    await expect(bob.get_by_role("button", name="Marked as wrong")).to_be_visible()


async def test_what_is_open_appears_unasked_and_an_export_follows_what_is_typed(open_as):
    alice, erin = await open_as("alice"), await open_as("erin", viewport=PHONE)
    await erin.goto("/admin/acme/waiting")
    await say(alice, "cancel SO-2025-00001")
    await erin.get_by_role("button", name="Withdraw").click()
    await expect(alice.get_by_role("log")).to_contain_text("Erin Walsh, an admin, withdrew")

    await erin.goto("/admin/acme/audit")
    await erin.get_by_role("searchbox").fill("SO-2025-00001")
    async with erin.expect_download() as download:
        await erin.get_by_role("button", name="CSV").click()
    rows = (await (await download.value).path()).read_text()
    assert "withdrawn" in rows and "signed_in" not in rows


@pytest.mark.parametrize(
    ("language", "options"), [("en", {}), ("zh", {"viewport": PHONE, "color_scheme": "dark"})], ids=["desk", "phone"]
)
async def test_no_page_has_a_serious_fault_of_accessibility(open_as, bot, axe, language, options):
    alice, page = await open_as("alice"), await open_as("erin", **options)
    await say(alice, "refund 600 on SO-2025-00004")
    await say(alice, "plugh")
    for text in ("list pending orders", "reset", "issue a refund"):
        await say(page, text)
    await expect(page.locator(".card form").last).to_be_visible()
    turn = (await bot.audit("kind:turn", "user:erin", "tool:orders.list"))[0].trace_id

    async def faults():
        await page.evaluate(axe)
        found = (await page.evaluate("axe.run({resultTypes: ['violations']})"))["violations"]
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
        return [
            (page.url, each["id"], each["nodes"][0]["html"])
            for each in found
            if each["impact"] in ("serious", "critical")
        ]

    await page.goto(f"/chat/acme?lang={language}")
    found = await faults()
    for path in (*PAGES, "/sign-in", f"/turns/{turn}"):
        await page.goto(f"/admin/acme{path}")
        found += await faults()
    await page.locator("main form button").click()
    await page.get_by_role("combobox").select_option("orders.cancel")
    await page.locator("#lesson button").click()
    await expect(page.locator("#preview")).to_be_visible()
    assert found + await faults() == []
