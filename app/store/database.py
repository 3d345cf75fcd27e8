"""Connections and transactions."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from typing import Any, cast

import asyncpg
import orjson
from sqlalchemy import CursorResult, event, text
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

Connection = AsyncConnection

# All that a statement can raise when Postgres is away. Faults in our own SQL are among them too,
# so whoever retries on these also logs them.
DATABASE_ERRORS = (
    DBAPIError,
    PoolTimeout,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
)

# SQLSTATE classes: a lost connection, a rolled-back transaction, no resources, a server that is stopping.
_OUTAGES = ("08", "40", "53", "57")

_SESSION = {
    "application_name": "ballotbank",
    # A plan cached while the queue was empty makes a dequeue take seconds once it is full.
    "plan_cache_mode": "force_custom_plan",
    # Compiling costs more than any of our queries gains from it.
    "jit": "off",
}


class Database:
    def __init__(self, url: str, *, connections: int = 8) -> None:
        self.url = url
        # asyncpg reads the URL itself, so that `sslmode` and the other libpq options mean what they say.
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=lambda: asyncpg.connect(url, timeout=10, server_settings=_SESSION),
            pool_size=connections,
            max_overflow=0,
            pool_recycle=300,
            hide_parameters=True,
            json_deserializer=orjson.loads,
        )
        event.listen(self.engine.sync_engine, "checkout", _refuse_closed)

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        return self.engine.begin()

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Connection]:
        """For reading: every statement sees the same moment, however much is banked meanwhile."""
        async with self.engine.begin() as connection:
            await execute(connection, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield connection

    async def close(self) -> None:
        await self.engine.dispose()


def _refuse_closed(connection: Any, *_: object) -> None:
    """The event loop has already seen it if Postgres hung up, so a ping's three round trips can be spared."""
    if connection.driver_connection.is_closed():
        raise DisconnectionError


def is_outage(error: Exception) -> bool:
    """Whether one of `DATABASE_ERRORS` means "try again", and not a fault in our own SQL."""
    state = getattr(getattr(error, "orig", error), "sqlstate", None)
    return state is None or str(state).startswith(_OUTAGES)


def describe_outage(error: Exception) -> str:
    """One line for the log, without the statement, which may hold a user's text."""
    cause = getattr(error, "orig", error)
    return f"{type(cause).__name__}: {cause}".splitlines()[0]


_statement = lru_cache(maxsize=512)(text)


async def execute(connection: Connection, sql: str, /, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
    """Parameters are written `:name`. Cast one with `CAST(:name AS type)`, since `::` would hide it."""
    return await connection.execute(_statement(sql), parameters)


async def driver(connection: Connection) -> "asyncpg.Connection[asyncpg.Record]":
    """asyncpg's own connection, for COPY and the queue.

    It is inside the transaction only once `execute` has run a statement there.
    """
    raw = await connection.get_raw_connection()
    return cast("asyncpg.Connection[asyncpg.Record]", raw.driver_connection)


def as_json(value: object) -> str:
    """The form in which a `jsonb` parameter is sent."""
    return orjson.dumps(value).decode()
