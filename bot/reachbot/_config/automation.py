"""The config's keys for schedules and business events."""

import base64
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, SecretStr, model_validator

from reachbot._config.fields import Duration, Many, TimeZone, Wording
from reachbot._types.settings import Settings

_SHORTEST_KEY = 16
_CRON_FIELD = r"(?![RrHh])[\w*,/#-]+"


def _cron(line: str) -> str:
    from croniter import CroniterBadCronError, CroniterBadDateError, croniter

    line = " ".join(line.split())
    try:
        if not re.fullmatch(rf"@[a-z]+|{_CRON_FIELD}(?: {_CRON_FIELD}){{4}}", line, re.ASCII):
            raise CroniterBadCronError
        croniter(line).get_next()
    except CroniterBadCronError:
        raise ValueError('write minute, hour, day, month and weekday, such as "0 9 * * mon"') from None
    except CroniterBadDateError:
        raise ValueError("this day never comes") from None
    return line


def signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().strip().removeprefix("whsec_")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise ValueError(
            f"write whsec_ and at least {_SHORTEST_KEY} random bytes in base64, as from `openssl rand -base64 32`"
        )
    return key


def _signing_secret(secret: SecretStr) -> SecretStr:
    signing_key(secret)
    return secret


class Schedule(Settings):
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    """Minute, hour, day, month and weekday, such as `0 9 * * mon`."""
    every: Annotated[Duration, Field(ge=1)] | None = None
    """In place of `cron`: the time between runs, and before the first."""
    timezone: TimeZone | None = None
    """Of `cron`. The default is that of the person in `run_as`."""
    run_as: str
    """The user whose permissions it has, and who is asked to confirm a write."""
    tool: str
    """The tool to call."""
    args: dict[str, JsonValue] = {}
    """Its arguments. A period such as `last week` is worked out at each run."""
    to: str | None = None
    """A destination that gets the result in place of the person."""

    @model_validator(mode="after")
    def _has_one_timing(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("a schedule needs either cron or every")
        if self.timezone and not self.cron:
            raise ValueError("timezone goes with cron, not with every")
        return self


class Event(Settings):
    secret: Annotated[Many[Annotated[SecretStr, AfterValidator(_signing_secret)]], Field(min_length=1)]
    """The Standard Webhooks secret, `whsec_…`, or a list of them while one replaces another."""
    payload_schema: dict[str, JsonValue] | None = None
    """A JSON Schema that the payload must fit."""
    notify: Many[str] = ()
    """The users and destinations that get `text`."""
    text: Wording | None = None
    """A template over `event`, which is the payload."""
    run_as: str | None = None
    """The user whose permissions `tool` or `instruction` has, and who is asked to confirm a write."""
    tool: str | None = None
    """A tool to call."""
    args: dict[str, JsonValue] = {}
    """Its arguments, in which each text is a template over `event`."""
    instruction: str | None = None
    """In place of `tool`: what the model is to do about the event."""
    to: str | None = None
    """A destination that gets the result of `tool` or `instruction` in place of the person."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        acts = bool(self.tool or self.instruction)
        for wrong, reason in (
            (not (acts or self.notify), "this event does nothing: add notify, tool or instruction"),
            (bool(self.notify) != bool(self.text), "notify and text go together"),
            (self.tool and self.instruction, "give either tool or instruction"),
            (acts and not self.run_as, "add run_as: the user whose permissions this has"),
            ((self.run_as or self.to) and not acts, "run_as and to go with tool or instruction"),
            (self.args and not self.tool, "args goes with tool"),
        ):
            if wrong:
                raise ValueError(reason)
        return self
