"""`redis_stream`: add one entry to a stream."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from loguru import logger
from pydantic import JsonValue
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, RedisError, ResponseError

from reachbot._config.connectors import RedisStream
from reachbot._connectors.failures import may_have_run, not_run, quoted
from reachbot._connectors.placeholders import Values, as_text, each_argument, placeholders
from reachbot._connectors.section import Connection, ConnectorSection, UnhealthyError
from reachbot._types.context import ToolContext
from reachbot._types.intent import Arguments


def connect(settings: RedisStream, section: ConnectorSection) -> Connection:
    if not section.spec.writes:
        raise section.error("publishing changes things, so the tool's action cannot be query")
    if placeholders(section, settings.stream, "stream"):
        raise section.error("an argument may not choose the stream", "stream")
    message = settings.message or each_argument(section)
    sends = placeholders(section, message, "message")
    trim = ("MAXLEN", "~", settings.max_length) if settings.max_length else ()
    try:
        pool = ConnectionPool.from_url(
            settings.url.get_secret_value().strip(),
            socket_connect_timeout=section.connect_timeout,
            socket_timeout=section.spec.timeout,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:
        raise section.error("write a URL such as redis://host:6379/0", "url") from None

    @asynccontextmanager
    async def connected() -> AsyncIterator[AbstractConnection]:
        """A new connection each time, so that a failure to connect is told apart from a lost answer."""
        connection = pool.make_connection()  # type: ignore[no-untyped-call]
        try:
            await connection.connect()
            yield connection
        finally:
            await connection.disconnect(nowait=True)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        asker = {"reach_user": context.user.id, "reach_invocation_id": context.invocation_id}
        fields = {**Values(section, context, arguments).fields(message), **asker}
        words = [word for name, value in fields.items() for word in (name, as_text(value))]
        sent = False
        try:
            async with connected() as connection:
                sent = True
                await connection.send_command("XADD", settings.stream, *trim, "*", *words)
                entry = await connection.read_response()
        except (RedisError, OSError) as error:
            logger.warning("{} cannot publish: {}", section.spec.name, quoted(error))
            if isinstance(error, AuthenticationError):
                raise not_run("sign_in_failed") from None
            if isinstance(error, ResponseError):
                raise not_run("backend_error", detail=quoted(error)) from None
            raise may_have_run("connection_lost") if sent else not_run("unreachable") from None
        return {"id": entry.decode() if isinstance(entry, bytes) else str(entry), "rows_affected": 1}

    async def probe() -> None:
        try:
            async with connected() as connection:
                await connection.send_command("PING")
                await connection.read_response()
        except (RedisError, OSError) as error:
            raise UnhealthyError(quoted(error)) from None

    return Connection(run=run, sends=sends, probe=probe)
