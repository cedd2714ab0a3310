"""The one way to a company's SQL database: SQLite, PostgreSQL, and MySQL or MariaDB.

    database = Database("postgresql://bot@host/shop")  # Connects to nothing yet.

    def biggest(connection: sqlalchemy.Connection) -> list[sqlalchemy.Row]:
        with stream(connection, sqlalchemy.text("SELECT id, total FROM orders")) as rows:
            return heapq.nlargest(3, rows, key=lambda row: row.total)

    database.read(biggest, seconds=30)
    database.close()

Everything blocks. Call it from a plain `def` tool, or from a coroutine through `in_thread`. Either way, when the
calling task is cancelled or times out, the query ends in the database and the thread and connection are freed.
Failures are `SqlBackendError` and `SqlRefusedError`, which a tool can let through.
"""

from reachbot._sql.database import Database, stream
from reachbot._sql.errors import SqlBackendError, SqlRefusedError
from reachbot._sql.values import as_json
from reachbot._types.cancellation import in_thread

__all__ = ["Database", "SqlBackendError", "SqlRefusedError", "as_json", "in_thread", "stream"]
