import pytest

from tests.web.pages.visitors import Visitor, link_for


@pytest.fixture
async def visitor():
    """Makes a visitor of a bot, signed in by a link if a user is named."""
    made = []

    async def make(bot, user=None, tenant="acme"):
        made.append(own := Visitor(bot.url))
        if user:
            assert (await own.follow(await link_for(bot.runtime.assistant(tenant), user))).status == 200
        return own

    yield make
    for each in made:
        await each.http.close()
