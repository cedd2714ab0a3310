"""A press of a card's button, and the answer that only the clicker sees."""

from dataclasses import replace
from typing import Literal

from pydantic import ConfigDict

from reachbot import ClickResult
from reachbot_channels._common.markdown import clean
from reachbot_channels._common.payloads import Id, Json, Payload
from reachbot_channels.teams import render


class ActionData(Payload):
    """A button's data, into which Teams merges the card's inputs."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str]

    value: Id
    card: Id
    fields: list[str] | None = None

    @property
    def entered(self) -> dict[str, str] | None:
        if self.fields is None:
            return None
        return {name: self.__pydantic_extra__.get(render.INPUT + name, "") for name in self.fields}


class _Executed(Payload):
    data: ActionData


class Pressed(Payload):
    action: _Executed
    trigger: Literal["manual"] = "manual"
    """An `automatic` one is a refresh, which nobody pressed."""


def answer(result: ClickResult) -> Json:
    """It is a card or a notice, never both. Everyone else sees the change once the core redraws the card."""
    card, accepted = result.card, result.status == "accepted"
    if card and (accepted or (card.form and result.status != "wrong_person")):
        drawn = render.card(card if accepted else replace(card, note=result.notice or card.note))
        return {"statusCode": 200, "type": render.ADAPTIVE_CARD, "value": drawn}
    return {"statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": clean(result.notice)}
