"""The config's keys for who may do what."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from reachbot._config.fields import Duration, Many, RateLimit, TimeZone, Wording
from reachbot._types.settings import Settings
from reachbot._types.text import Language


class Role(Settings):
    allow: Many[str] = ()
    """Tool names, in which `*` spans dots."""
    inherits: Many[str] = ()
    """Roles whose tools this one gets too."""
    console: bool | Literal["read"] = False
    """Opens the tenant's console, and makes its holders the admins who hear of unknown outcomes.
    With `read` they are auditors, who see it and change nothing."""


class User(Settings):
    name: str | None = None
    """As cards and reports show it. The default is the user's key."""
    aliases: Many[str] = ()
    """What else colleagues call this person."""
    email: str | None = None
    """For reports by mail, and for OIDC sign-in."""
    roles: Many[str] = ()
    """Keys of `roles`."""
    groups: Many[str] = ()
    """Keys of `directory.groups`, whose roles they get too. Everyone in a CSV file is in `"*"`."""
    manager: str | None = None
    """A user's id. Rules read it as `user.manager`, unless `attributes` has one."""
    deputy: str | None = None
    """The id of a user who may approve in this person's place."""
    directory: str | None = None
    """Their id or user name in the directory. This entry then adds to that person."""
    accounts: dict[str, str] = {}
    """For each channel's name, this person's id there. The first is where the bot writes to them."""
    attributes: dict[str, JsonValue] = {}
    """Facts for guard rules, read as `user.<name>`."""
    language: Language | None = None
    """In place of the tenant's."""
    timezone: TimeZone | None = None
    """In place of the tenant's."""
    disabled: bool = False
    """Shuts the person out, whatever their roles and the channel's default ones."""


class Destination(Settings):
    channel: str | None = None
    """A key of `channels`."""
    chat: str | None = None
    """The chat's id on that channel."""
    email: str | None = None
    """For reports by mail."""
    aliases: Many[str] = ()
    """What else people call it."""

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if (self.channel is None) != (self.chat is None) or not (self.chat or self.email):
            raise ValueError("a destination needs both channel and chat, or an email")
        return self


class Escalation(Settings):
    after: Duration
    """How long the request waits first. It does not wait if too few of the others can be reached."""
    roles: Many[str] = ()
    """Their holders are then asked too. Without any, the next manager up is."""


class FeishuApproval(Settings):
    channel: str
    """A key of `channels`."""
    approval_code: Annotated[str, Field(min_length=1)]
    """From the flow's address in Feishu's approval console."""
    every: Duration = 60.0
    """How often Feishu is asked for the result, in case its event is lost."""


class Approvers(Settings):
    roles: Many[str] = ()
    """Anyone who holds one of these may approve, except the requester."""
    manager: bool = False
    """The requester's manager may, or the next one up if that one is gone or cannot be reached."""
    count: Annotated[int, Field(ge=1)] = 1
    """How many different people must. With `manager` alone, they are that many levels of managers."""
    deputy_roles: Many[str] = ()
    """Holders of these may stand in for a holder of `roles` who has named them."""
    escalate: Escalation | None = None
    """Who else is asked if nobody answers."""
    feishu: FeishuApproval | None = None
    """Hands the decision to one of the company's flows in Feishu Approval."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (self.roles or self.manager or self.feishu):
            raise ValueError("say who approves: add roles, `manager: true` or feishu")
        if self.feishu and (self.roles or self.manager or self.deputy_roles or self.escalate):
            raise ValueError("with feishu, the flow says who approves: put the others in a rule of their own")
        return self


class Rule(Settings):
    tools: Annotated[Many[str], Field(min_length=1)]
    """Tool names, in which `*` spans dots."""
    for_roles: Many[str] = ()
    """Applies only to holders of one of these roles, inherited ones included."""
    when: str | None = None
    """A Jinja expression over `args`, `preview`, `user`, `chat`, `now`, `request` and `plan`. A failure denies."""
    deny: bool = False
    """Refuses the call."""
    confirm: bool | None = None
    """True asks for a confirmation, even of a read. False waives it, unless another rule asks for one."""
    approvers: Approvers | None = None
    """Who must agree after the requester has confirmed."""
    rate: RateLimit | None = None
    """Calls for each person, across the rule's tools."""
    private: bool = False
    """Never in a group."""
    bind: dict[str, str] = {}
    """For an argument's name, an expression whose value replaces whatever was asked for."""
    rows: dict[str, JsonValue] = {}
    """For a field or link of a data model, the value or values that it must have. `user.<name>` is an expression."""
    open: Many[str] = ()
    """The entities that `rows` leaves unrestricted."""
    hide: Many[str] = ()
    """Fields that are taken out of results and cards, and cannot be filtered or sorted by."""
    message: Wording | None = None
    """The reason that people are given."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        effects = (self.deny, self.approvers, self.rate, self.private, self.bind, self.rows, self.hide)
        if self.confirm is None and not any(effects):
            raise ValueError("this rule does nothing: add deny, confirm, approvers, rate, private, bind, rows or hide")
        if self.open and not self.rows:
            raise ValueError("open lists what rows leaves unrestricted, so it needs rows")
        return self
