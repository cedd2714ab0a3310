"""The sample company in Chromium. Any script error or breach of the content security policy fails a test."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from reachbot._cli.sample import write_sample
from tests.harness import running_bot
from tests.web.pages.visitors import link_for

PHONE = {"width": 360, "height": 700}
MARKUP = '<img src=x onerror="alert(1)"> **b** [a](https://example.com)'


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=30_000)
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
        page.set_default_timeout(30_000)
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
