"""The pages in Firefox, signed in through a real provider."""

import pytest
import pytest_asyncio

from tests.servers.oidc_provider import sample_with_provider
from tests.web.pages.firefox import ENTER, firefox_tab

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def signed_in(tmp_path_factory):
    profile, folder = map(tmp_path_factory.mktemp, ("firefox", "sample"))
    async with sample_with_provider(folder) as bot, firefox_tab(profile) as tab:
        await tab.goto(f"{bot.url}/chat/acme")
        await tab.click("a[href*='/oidc']")
        await tab.type("[name=login]", "erin")
        await tab.type("[name=password]", f"x{ENTER}")
        await tab.click("button", "Continue")
        await tab.find("textarea")
        yield bot, tab


async def test_a_question_is_answered_and_a_card_confirmed(signed_in):
    bot, tab = signed_in
    await tab.goto(f"{bot.url}/chat/acme")
    await tab.type("textarea", f"where is SO-2025-00003?{ENTER}")
    await tab.find("[role=log]", "is shipped")
    await tab.type("textarea", f"refund 20 on SO-2025-00004{ENTER}")
    await tab.click("[role=log] button", "Confirm")
    await tab.find("[role=log]", "Refunded 20.00")
    assert not tab.errors


async def test_every_page_of_the_console_opens_with_no_script_error(signed_in):
    bot, tab = signed_in
    await tab.goto(f"{bot.url}/admin/acme")
    links = await tab.evaluate("[...document.querySelectorAll('.console > nav a')].map(each => each.href)")
    pages = [each["value"] for each in links["value"]]
    assert len(pages) >= 5
    turns = [f"{bot.url}/admin/acme/turns/{entry.trace_id}" for entry in await bot.audit("kind:turn")]
    for address in (*pages, *turns[-1:]):
        await tab.goto(address)
        status = await tab.evaluate("performance.getEntriesByType('navigation')[0].responseStatus")
        assert status["value"] == 200, address
        await tab.find(".console h1")

    # An error of our own shows that the pages' would have been heard.
    await tab.evaluate("new Promise(done => { setTimeout(() => { throw new Error('ours') }); setTimeout(done, 200) })")
    errors, tab.errors = tab.errors, []
    assert errors == ["Error: ours"]
