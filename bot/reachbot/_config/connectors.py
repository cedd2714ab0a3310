"""The config's keys for each way in which a declared tool reaches its system."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, JsonValue, SecretStr, model_validator

from reachbot._config.credentials import HeaderName, Proxy, Route, Tls, Url
from reachbot._config.fields import ConfigPath, Many, Wording
from reachbot._types.language_packs import languages
from reachbot._types.settings import Settings


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


def _code(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _message_alone(value: Any) -> Any:
    alone = isinstance(value, str) or (isinstance(value, dict) and value.keys() <= set(languages()))
    return {"message": value} if alone else value


def _argument_list(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("write a list such as [python3, stock.py, --json], since no shell splits the line")
    return value


Code: TypeAlias = Annotated[str, BeforeValidator(_code)]
Command: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_argument_list), Field(min_length=1)]
Environment: TypeAlias = dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], SecretStr]


class KnownError(Settings):
    code: str | None = None
    """For the audit log and the model, such as `PARCEL_NOT_FOUND`."""
    message: Wording
    """What the person is told."""
    means: Literal["refused", "unavailable", "unknown"] | None = None
    """`refused` and `unavailable` promise that nothing changed. The default is `unknown` for a 5xx, else `refused`."""


Errors: TypeAlias = dict[Code, Annotated[KnownError, BeforeValidator(_message_alone)]]


class Service(Route):
    url: Url
    """Where requests go."""
    credential: str | None = None
    """A key of `credentials`."""
    headers: dict[HeaderName, SecretStr] = {}
    """Sent with every request. Values may have placeholders."""


class Http(Service):
    url: Url
    """Its path and query may have placeholders, such as `{parcel_id}`."""
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(_upper)] | None = None
    """The default is GET for a `query`, else POST."""
    query: dict[str, JsonValue] = {}
    """Query parameters. Values may have placeholders."""
    body: JsonValue = None
    """With placeholders. Without it, arguments placed nowhere else make the body, or the query of GET and DELETE."""
    encoding: Literal["json", "form", "multipart"] = "json"
    """Of the body. An argument with `format: file` makes it `multipart`, in which a field written as
    `{filename: …, content: …, type: …}` is a file too."""
    result_path: str | None = None
    """A JMESPath expression that picks the result out of the answer."""
    code_path: str | None = None
    """Where the answer has a business code, which must be one of `ok_codes`."""
    ok_codes: Many[Code] = ("0",)
    """The business codes that mean success."""
    message_path: str | None = None
    """Where a refusal has its reason."""
    errors: Errors = {}
    """By business code, status or class of status, such as `4xx`."""

    @model_validator(mode="after")
    def _codes_have_a_place(self) -> Self:
        if "ok_codes" in self.model_fields_set and not self.code_path:
            raise ValueError("add code_path, to say where the answer has the code that ok_codes lists")
        return self


class Graphql(Service):
    query: str
    """The document: one query or mutation."""
    variables: dict[str, JsonValue] | None = None
    """With placeholders. The default is the arguments."""
    result_path: str | None = None
    """A JMESPath expression that picks the result out of `data`."""
    errors: Errors = {}
    """By an error's `extensions.code`, or by status."""


class Grpc(Settings):
    target: Annotated[str, Field(pattern=r"^[^\s{}/]+:\d+$")]
    """`host:port` of a server that offers reflection."""
    method: Annotated[str, Field(pattern=r"^/?[\w.]+/\w+$")]
    """A unary method, such as `shop.Stock/Get`."""
    request: dict[str, JsonValue] | None = None
    """The message, with placeholders. The default is the arguments."""
    credential: str | None = None
    """A key of `credentials`, sent as metadata."""
    plaintext: bool = False
    """Connect without TLS."""
    tls: Tls | None = None
    """A private authority or a client certificate."""
    proxy: Proxy | None = None
    """An HTTP proxy, such as `proxy.example.com:3128`, or `environment` for `HTTPS_PROXY` and `NO_PROXY`."""
    result_path: str | None = None
    """A JMESPath expression that picks the result out of the answer."""
    errors: Errors = {}
    """By status, such as `NOT_FOUND`."""

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if self.plaintext and self.tls:
            raise ValueError("give plaintext or tls, not both")
        return self


class Sql(Settings):
    database: SecretStr
    """A SQLite, PostgreSQL, MySQL or MariaDB URL."""
    statement: str
    """One statement, in which `:name` is an argument."""
    values: dict[str, JsonValue] = {}
    """Further bound values, with placeholders, such as `who: "{user.id}"`."""
    max_rows: Annotated[int, Field(ge=1, le=100_000)] = 1000
    """A query is cut here, and a write that would change more rows is rolled back."""
    one: bool = False
    """The result is the row itself. No row, or several, is a refusal."""
    errors: Errors = {}
    """For `no_rows`, `many_rows` and `constraint`."""


class Script(Settings):
    command: Command
    """The program and its arguments, with placeholders. It runs in the config's folder."""
    env: Environment = {}
    """Its environment, beside PATH, LANG and who asked."""
    memory_mb: Annotated[int, Field(ge=16)] = 512
    """The most that each of its processes may allocate."""
    result_path: str | None = None
    """A JMESPath expression that picks the result out of what it prints."""
    errors: Errors = {}
    """By exit status."""


class Files(Settings):
    folder: ConfigPath
    """Nothing outside it can be read."""
    operation: Literal["search", "read"]
    """`search` takes the argument `query`; `read` takes `path` and `page`."""
    suffixes: Many[str] = (".md", ".txt", ".rst", ".csv")
    """The kinds of file that count. They are read as UTF-8."""


class RedisStream(Settings):
    url: SecretStr
    """A Redis URL."""
    stream: Annotated[str, Field(min_length=1)]
    """The stream's key."""
    message: Annotated[dict[str, JsonValue], Field(min_length=1)] | None = None
    """The entry's fields, with placeholders. The default is the arguments."""
    max_length: Annotated[int, Field(ge=1)] | None = None
    """Trim the stream to about this many entries."""


class Agent(Route):
    url: Url
    """The other bot's API with its tenant, such as `https://hr.example.com/v1/hr`."""
    credential: str
    """A `bearer` credential with the token of one of its api channels."""
    text: str = "{request}"
    """What it is told, with placeholders."""
    max_hops: Annotated[int, Field(ge=1, le=8)] = 3
    """A request that has been handed on this often goes no further."""
