"""What the parts of the contract share."""

from collections.abc import Callable, Set
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

from pydantic import SecretStr

from reachbot._types.channel import Channel, SendError
from reachbot.testing._host import Running
from reachbot.testing._platform import Shown, eventually
from reachbot.testing._samples import letters

Feature: TypeAlias = Literal[
    "webhook",
    "connection",
    "redelivery",
    "groups",
    "outsiders",
    "buttons",
    "redraws",
    "files",
    "group_files",
    "progress",
    "tokens",
]
TestT = TypeVar("TestT", bound=Callable[..., Any])


class ContractPart:
    """Some of the contract's tests."""

    channel_class: ClassVar[type[Channel[Any]]]
    lacks: ClassVar[Set[Feature]] = frozenset()
    """What this platform or transport does not have. The tests of those features are left out."""


def needs(*features: Feature) -> Callable[[TestT], TestT]:
    def mark(test: TestT) -> TestT:
        vars(test)["needs"] = set(features)
        return test

    return mark


def same(got: object, wanted: object) -> None:
    # pytest explains a failed `assert` only in modules that it collected itself.
    assert got == wanted, f"got {got!r:.2000}, wanted {wanted!r:.2000}"


def reads(shown: list[Shown], *parts: str) -> None:
    """Every part arrived, and nobody was pinged, misled by a link or made to fetch anything."""
    text = "\n".join(item.text for item in shown)
    same([effect for item in shown for effect in item.effects], [])
    for part in parts:
        assert letters(part) in letters(text), f"{part!r:.2000} is not in {text!r:.2000}"


async def failure(bot: Running, send: Any) -> SendError:
    try:
        await send
    except SendError as error:
        keeps_secrets(bot, str(error))
        return error
    raise AssertionError("the send failed, and no SendError was raised")


def keeps_secrets(bot: Running, text: str) -> None:
    for key, value in bot.channel.settings:
        assert not (isinstance(value, SecretStr) and value.get_secret_value() in text), f"{key} is quoted in {text!r}"


async def survives(bot: Running, payload: bytes, *, click: bool = False) -> None:
    status = await bot.platform.send_raw(payload, click=click)
    assert status is None or status < 500, f"{payload[:2000]!r} drew {status}"


async def still_hears(bot: Running) -> None:
    await bot.platform.say(bot.platform.account("bob"), "still there?")
    await eventually(lambda: any(m.text == "still there?" for m in bot.host.messages), "a later message")
