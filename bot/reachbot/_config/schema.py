"""The shape of `reach.yaml`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, SecretStr, ValidationInfo, field_validator

from reachbot._config.access import Destination, Role, Rule, User
from reachbot._config.alerts import Alerts
from reachbot._config.automation import Event, Schedule
from reachbot._config.credentials import Credential
from reachbot._config.declared import DeclaredTool, McpServer
from reachbot._config.directory import DirectorySettings
from reachbot._config.fields import ConfigPath, Duration, Many, Name, Rate, RateLimit, TimeZone
from reachbot._config.memory import Memory
from reachbot._config.models import Budgets, Models
from reachbot._types.settings import Settings
from reachbot._types.suggest import suggestion
from reachbot._types.text import Language

SHORTEST_KEY = 16


class Server(Settings):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    """0 takes any free port."""
    public_url: str | None = None
    """Where platforms and browsers reach this server, such as `https://reach.example.com`."""
    grace: Duration = 20.0
    """How long work in progress may go on after SIGTERM."""
    lease: Duration = 10.0
    """How long a silent replica keeps its work before another takes it over."""


class Logging(Settings):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged."""
    format: Literal["text", "json"] = "text"
    """Logs go to standard error."""


class Audit(Settings):
    key: Many[Annotated[SecretStr, Field(min_length=SHORTEST_KEY)]] = ()
    """Seals the audit log; replicas share it. In a list the first seals, and the others verify older entries."""
    key_file: ConfigPath = Field(Path("reach.key"), validate_default=True)
    """Holds the keys, one a line, if `key` is not set. It is made when first needed."""


class Limits(Settings):
    messages_per_user: RateLimit = Rate(60, 60)
    """Across all replicas."""
    concurrent_turns: Annotated[int, Field(ge=1)] = 2000
    """For each tenant on each replica. Others wait in the store."""


class Intent(Settings):
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.7
    """Below this confidence the bot asks."""
    direct_answers: bool | Literal["all"] = True
    """Answer a plain, complete lookup, or draw such a write's card, without calling the model. With `all`, do so
    for a wordy one too, quote a passage that clearly answers, and reply to greetings and thanks."""
    embedding: str | None = None
    """The hub name or folder of a sentence embedding, for the stronger matcher."""


class Retention(Settings):
    confirmations: Duration = 600.0
    """How long a card waits for its requester."""
    approvals: Duration = 3 * 86400.0
    """How long a request waits for its approvers."""
    sessions: Duration = 7 * 86400.0
    """How long an idle session is kept."""
    results: Duration = 7 * 86400.0
    """How long finished calls, API and web replies, and their files are kept."""
    dedupe: Duration = 48 * 3600.0
    """How long a redelivered message is recognised. Platforms redeliver for up to 24 hours."""
    unresolved: Duration = 30 * 86400.0
    """How long undelivered replies and writes of unknown outcome wait for an admin."""
    audit: Duration = 365 * 86400.0
    """How long audit entries are kept."""
    explanations: Duration = 48 * 3600.0
    """How long the console can show a turn's runners-up, its results and what a model was sent."""


class ChannelEntry(Settings):
    """The keys that every channel has. The rest are its type's own."""

    model_config = ConfigDict(extra="allow")

    type: str
    """`slack`, `teams`, `telegram`, `feishu`, `wecom`, `wecom_robot`, `dingtalk`, `api`, `web`, `mcp` or an add-on."""
    default_roles: Many[str] = ()
    """For members of the workspace who are not in `users`."""
    shared_chats: bool = False
    """Also answer in chats that another company can read."""


class ApiSettings(Settings):
    token: Annotated[SecretStr, Field(min_length=1)]
    """The bearer token of `/v1`."""
    users: Many[str] | None = None
    """The only people that it may speak for."""
    approvals: bool = False
    """It may give second-person approvals."""


class Tenant(Settings):
    language: Language = "en"
    """For messages that the bot starts. A reply follows the language of its message."""
    timezone: TimeZone = "UTC"
    """For periods, schedules and `now`."""
    models: Models | None = None
    """In place of the top-level ones."""
    channels: dict[Name, ChannelEntry] = {}
    """The key names the channel in routes and in `accounts`."""
    domains: dict[Name, dict[str, Any]] = {}
    """Each domain's settings. `use: <domain>` makes a second instance under another name."""
    roles: dict[str, Role] = {}
    """Only roles grant."""
    users: dict[Annotated[str, Field(pattern=r"^[^\s/:]+$")], User] = {}
    """Inline, or the path of a YAML or CSV file."""
    directory: DirectorySettings | None = None
    """Where people come from besides `users`, and which group gets which role."""
    destinations: dict[str, Destination] = {}
    """Named chats and addresses, for reports, events and alerts."""
    helpdesk: str | None = None
    """The destination whose chat is asked when someone wants a human."""
    guard: Many[Rule] = ()
    """Every matching rule applies, and deny wins."""
    credentials: dict[str, Credential] = {}
    """What declared tools sign in with."""
    tools: tuple[DeclaredTool, ...] = ()
    """Inline, or a path or glob of files of such entries."""
    mcp_servers: dict[Name, McpServer] = {}
    """The key is the prefix of the server's tools."""
    schedules: dict[Name, Schedule] = {}
    """Tools that run by the clock, as a named person."""
    events: dict[Name, Event] = {}
    """What each business event sets off."""
    memory: Memory = Field(default_factory=Memory)
    """What is remembered about people beyond a session."""
    alerts: Alerts = Field(default_factory=Alerts)
    """When admins are told that something is wrong."""
    budgets: Budgets = Field(default_factory=Budgets)
    """Limits on the use of models."""
    retention: Retention = Field(default_factory=Retention)
    """How long things are kept."""

    @field_validator("helpdesk")
    @classmethod
    def _helpdesk_has_a_chat(cls, name: str | None, info: ValidationInfo) -> str | None:
        known = [key for key, place in info.data.get("destinations", {}).items() if place.chat]
        if name is not None and "destinations" in info.data and name not in known:
            raise ValueError(f"{name} is no destination with a chat{suggestion(name, known)}")
        return name

    @field_validator("alerts")
    @classmethod
    def _alerts_reach_someone(cls, alerts: Alerts, info: ValidationInfo) -> Alerts:
        if {"users", "destinations"} <= info.data.keys():
            known = [*info.data["users"], *(name for name, place in info.data["destinations"].items() if place.chat)]
            if unknown := [name for name in alerts.notify if name not in known]:
                hint = suggestion(unknown[0], known)
                raise ValueError(f"notify: {unknown[0]} is neither a user nor a destination with a chat{hint}")
        return alerts


def _blob_location(text: str, info: ValidationInfo) -> str:
    if re.fullmatch(r"s3://[\w.-]+(/[\w=-][\w.=-]*)*/?", text, re.ASCII):
        return text.removesuffix("/")
    if not text.strip() or re.match(r"\s*\w{2,}:", text):
        raise ValueError("write a folder or s3://bucket/prefix; the endpoint and credentials go in AWS_* variables")
    return str((info.context or {}).get("folder", Path()) / Path(text).expanduser())


class Config(Settings):
    version: Literal[1] = 1
    """The version of this file's format."""
    server: Server = Field(default_factory=Server)
    """The HTTP server and its workers."""
    store: SecretStr = SecretStr("sqlite:///reach.db")
    """A SQLite or Redis URL."""
    blobs: Annotated[str, AfterValidator(_blob_location)] | None = None
    """A folder or `s3://bucket/prefix`, for people's files and the older audit log. Else they stay in the store."""
    logging: Logging = Field(default_factory=Logging)
    """What is logged, and how."""
    audit: Audit = Field(default_factory=dict, validate_default=True)
    """The key that seals the audit log."""
    domain_paths: Many[ConfigPath] = ()
    """Folders in which each package or module exposes `domain`."""
    limits: Limits = Field(default_factory=Limits)
    """What one person or tenant may take."""
    intent: Intent = Field(default_factory=Intent)
    """How requests are understood."""
    models: Models | None = None
    """Without them, the embedded matcher is the whole brain."""
    tenants: Annotated[dict[Name, Tenant], Field(min_length=1)]
    """Companies or departments that share nothing but the process."""
