"""The config's keys for tools that need no Python."""

from typing import Annotated, Self, TypeAlias

from pydantic import Field, JsonValue, SecretStr, model_validator

from reachbot._config.connectors import (
    Agent,
    Command,
    Environment,
    Files,
    Graphql,
    Grpc,
    Http,
    RedisStream,
    Script,
    Sql,
)
from reachbot._config.credentials import HeaderName, Route, Url
from reachbot._config.fields import Duration, Many, Wording
from reachbot._types.defaults import UNDO_WINDOW
from reachbot._types.intent import Action
from reachbot._types.settings import Settings

CONNECTORS = ("http", "graphql", "grpc", "sql", "script", "files", "redis_stream", "agent")
ToolName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$")]


class Fallback(Settings):
    tool: ToolName | None = None
    """Called with the same arguments."""
    message: Wording | None = None
    """Said in place of the usual failure."""


class Undo(Settings):
    tool: str
    """The write that undoes a call."""
    args: dict[str, JsonValue] | None = None
    """Its arguments, as expressions over `args`, `preview` and `result`. The default is those that both tools take."""
    within: Duration = UNDO_WINDOW
    """For how long after the call."""


class ToolOptions(Settings):
    """A key that is left out stays as the domain or the MCP server has it."""

    description: str | None = None
    """What it does and what it needs, for the model and for help."""
    action: Action | None = None
    """Every action but `query` is a write, which needs confirmation."""
    title: Wording | None = None
    """A few words for a button. The default is the description's first sentence."""
    examples: Many[str] = ()
    """Requests as people would write them, from which the matcher learns."""
    counter_examples: Many[str] = ()
    """Similar requests that are not for this tool."""
    more_examples: Many[str] = ()
    """Added to the tool's own examples, where `examples` replaces them."""
    more_counter_examples: Many[str] = ()
    """Added to its own counter-examples."""
    parameters: dict[str, JsonValue] | None = None
    """The JSON Schema of the arguments."""
    returns: dict[str, JsonValue] | None = None
    """The JSON Schema of the result. A result that breaks it is an error."""
    reply: Wording | None = None
    """A template over `args` and `result`."""
    confirm_text: Wording | None = None
    """A write's card: a template over `args` and `preview`."""
    preview: ToolName | None = None
    """A `query` tool that reads the present state before a write."""
    fields: Many[str] = ()
    """The only fields of the result, or of its rows, that are kept."""
    sensitive: Many[str] = ()
    """Arguments and result fields that are masked."""
    timeout: Duration = 10.0
    """For one try. A background tool gets 10 minutes."""
    retries: Annotated[int, Field(ge=0, le=10)] = 1
    """For reads and idempotent writes."""
    idempotent: bool = False
    """The system behind this write recognises a repeat, so it may be retried."""
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 10
    """Calls at a time on each replica. Others wait within their timeout."""
    cache: Duration | None = None
    """How long a read's result is kept for the person who asked."""
    undo: Undo | None = None
    """What "undo" proposes after this write."""
    fallback: Fallback | None = None
    """For when the system behind it fails."""
    background: bool = False
    """Answer at once, and report the result when it comes."""


class DeclaredTool(ToolOptions):
    name: ToolName
    """Such as `parcels.track`. The name of a domain's tool replaces that tool, and keeps what is not restated."""
    connect_timeout: Duration = 3.0
    """For reaching the server."""
    http: Http | None = None
    """Call a web API."""
    graphql: Graphql | None = None
    """Run a GraphQL query or mutation."""
    grpc: Grpc | None = None
    """Call a gRPC method."""
    sql: Sql | None = None
    """Run a statement."""
    script: Script | None = None
    """Run a program."""
    files: Files | None = None
    """Search or read documents."""
    redis_stream: RedisStream | None = None
    """Publish a message."""
    agent: Agent | None = None
    """Hand the request to another Agent-Reach."""

    @property
    def connector(self) -> str | None:
        return next((kind for kind in CONNECTORS if getattr(self, kind)), None)

    @model_validator(mode="after")
    def _one_connector(self) -> Self:
        if len(kinds := [kind for kind in CONNECTORS if getattr(self, kind)]) > 1:
            raise ValueError(f"a tool has one connector, and this has {' and '.join(kinds)}")
        if "connect_timeout" in self.model_fields_set and self.connector in {None, "script", "files"}:
            raise ValueError("leave out connect_timeout, since this entry connects to no server")
        return self


class McpServer(Route):
    command: Command | None = None
    """A server to start and talk to over stdio. It runs in the config's folder."""
    env: Environment = {}
    """For `command`: its environment, beside PATH, HOME and the like."""
    url: Url | None = None
    """A Streamable HTTP server, in place of `command`."""
    credential: str | None = None
    """For `url`: a key of `credentials`."""
    headers: dict[HeaderName, SecretStr] = {}
    """For `url`: sent with every request."""
    include: Many[str] = ("*",)
    """The server's tools to offer, by its own names or patterns of them."""
    read_only: Many[str] = ()
    """Those of them that only read. All others need confirmation, whatever the server claims."""
    atomic: Many[str] = ()
    """Writes that change nothing when they report an error. After another's error, the outcome counts as unknown."""
    tools: dict[str, ToolOptions] = {}
    """Examples, a reply and other options, by the server's name for a tool."""
    timeout: Duration = 10.0
    """For one try of a call."""
    probe_every: Duration = 30.0
    """How often the server is asked for its tools, to see that it lives."""

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command, for stdio, or url, for Streamable HTTP")
        transport, others = ("url", {"env"}) if self.url else ("command", {"credential", "headers", "tls", "proxy"})
        if foreign := sorted(self.model_fields_set & others):
            raise ValueError(f"a server with {transport} takes no {' or '.join(foreign)}")
        return self
