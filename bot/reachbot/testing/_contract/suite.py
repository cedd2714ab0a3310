"""The behaviour that the core relies on in every channel, as tests."""

from collections.abc import AsyncIterator
from inspect import getmembers, isfunction
from typing import Any, ClassVar, get_args

from reachbot.testing._contract.cards import Cards
from reachbot.testing._contract.checks import Feature, same
from reachbot.testing._contract.receiving import Receiving
from reachbot.testing._contract.sending import Sending
from reachbot.testing._contract.tables import Tables
from reachbot.testing._contract.text import Rendering
from reachbot.testing._host import Running, running
from reachbot.testing._platform import Platform


async def _bot(self: "ChannelContract", platform: Platform) -> AsyncIterator[Running]:
    async with running(self.channel_class, platform) as bot:
        yield bot


class ChannelContract(Sending, Cards, Tables, Rendering, Receiving):
    """Subclass it once for each transport, set `channel_class` and `lacks`, and add a `platform` fixture.

    Tests that a subclass adds can take the `bot` fixture, as `running` gives it. It needs pytest and pytest-asyncio.
    """

    bot: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        import pytest
        import pytest_asyncio

        if unknown := cls.lacks - set(get_args(Feature)):
            raise TypeError(f"`lacks` takes {get_args(Feature)}, not {unknown}")
        for name, test in getmembers(ChannelContract, isfunction):
            if getattr(test, "needs", set()) & cls.lacks:
                setattr(cls, name, None)
            elif name.startswith("test_") and getattr(cls, name) is None and name not in vars(cls):
                setattr(cls, name, test)  # A parent class lacks what this one has.
        cls.bot = pytest_asyncio.fixture(name="bot")(_bot)
        pytest.mark.asyncio(cls)

    async def test_capabilities_say_what_it_lacks(self, bot: Running) -> None:
        has = bot.channel.capabilities
        stated = {"redelivery": has.redelivers, "buttons": has.buttons, "redraws": has.buttons and has.redraws}
        lacks = self.lacks | ({"redraws"} if "buttons" in self.lacks else set())
        same(stated, {feature: feature not in lacks for feature in stated})
