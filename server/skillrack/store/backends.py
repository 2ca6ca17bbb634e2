"""The two databases that can hold the call log, SQLite and PostgreSQL, behind the same few methods."""

import contextlib
import os
import re
import sqlite3
import time
from typing import Any

import sqlalchemy as sa

from skillrack.config.secrets import SecretError, read_url
from skillrack.config.source import Config
from skillrack.files import make_private_folder
from skillrack.platforms.presence import Presence, is_present
from skillrack.problems import how_to_install

_WAIT_SECONDS = 5
_SQLITE_MAX_VARIABLES = 999
_SQLITE_WAL_ATTEMPTS = 20
_POSTGRES_MIGRATION_LOCK = 0x736B696C6C  # Any number that all servers share would do. This is "skill" in ASCII.
# Without these, a host that vanishes holds the writer for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 15_000, "keepalives_idle": _WAIT_SECONDS}
# With these, the database frees the lock of a server whose machine has vanished after some 15 s, and not after hours.
_NOTICE_VANISHED_CLIENT = "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5"


class StoreError(Exception):
    """The call log cannot be opened, read or written. The message is meant for the user."""


class Sqlite:
    """A call log in a file that only its owner can read. This is the default."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._presence: Presence | None = None
        self.engine = sa.create_engine(sa.URL.create("sqlite", database=file), creator=self._connect)

    def identity(self) -> int:
        """Return a number that changes when someone removes or replaces the file. A missing file is created."""
        if os.path.exists(self._file):
            return os.stat(self._file).st_ino
        self.engine.dispose()
        make_private_folder(os.path.dirname(self._file))
        # SQLite gives its side files the same mode as this one.
        descriptor = os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600)
        os.close(descriptor)
        return -1  # Unlike any earlier identity, even if the new file has got the old one's inode.

    def begin_write(self, connection: sa.Connection, *, is_synced: bool = False) -> None:
        """Start a transaction that holds the file's write lock. One that `is_synced` also survives a power cut."""
        connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if is_synced else 'NORMAL'}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def begin_migration(self, connection: sa.Connection) -> None:
        """Keep other servers from migrating until this transaction ends."""
        self.begin_write(connection)

    def take_turn(self, connection: sa.Connection, digest: str) -> None:
        """Wait for other transactions on the same digest to end. SQLite has only one writer at a time anyway."""

    def insert_statement(self, table: sa.Table) -> Any:
        """Return an INSERT that can take an ON CONFLICT clause."""
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def add_rows(self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        """Insert the rows that the table does not have yet.

        Each statement carries many rows. With one each, this thread and the event loop would trade the GIL at
        every row.
        """
        columns = list(rows[0])
        column_names = ", ".join(columns)
        row_placeholders = "(" + ", ".join(["?"] * len(columns)) + ")"
        rows_per_statement = _SQLITE_MAX_VARIABLES // len(columns)
        for start in range(0, len(rows), rows_per_statement):
            batch = rows[start : start + rows_per_statement]
            placeholders = ", ".join([row_placeholders] * len(batch))
            values = []
            for row in batch:
                values += [row[column] for column in columns]
            statement = f"INSERT INTO {table.name} ({column_names}) VALUES {placeholders} ON CONFLICT DO NOTHING"
            connection.exec_driver_sql(statement, tuple(values))

    def hold_presence(self, server_id: str) -> None:
        """Show other servers that this one is alive, until `close` or its death."""
        self._presence = self._presence or Presence(server_id)
        self._presence.hold(os.path.dirname(self._file))

    def is_present(self, connection: sa.Connection, server_id: str) -> bool:
        return is_present(os.path.dirname(self._file), server_id)

    def close(self) -> None:
        self.engine.dispose()
        if self._presence:
            self._presence.close()

    def _connect(self) -> sqlite3.Connection:
        # No statement is cached: each size of batch is another one, and together they would hold megabytes.
        connection = sqlite3.connect(
            self._file, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=0
        )
        _use_write_ahead_log(connection)
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to WAL mode, retrying while the file is busy: SQLite does not wait for this lock as it does for others."""
    for attempt in range(1, _SQLITE_WAL_ATTEMPTS + 1):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if attempt == _SQLITE_WAL_ATTEMPTS or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)


class Postgres:
    """A call log on a PostgreSQL server, which servers on several machines can share."""

    def __init__(self, config: Config, url: str) -> None:
        """`url` is the setting as written, which may name a secret. It is resolved anew for each connection."""
        self._config = config
        self._url = url
        self._presence: Any = None
        """The connection whose session holds this server's lock."""
        try:
            self.engine = sa.create_engine("postgresql+psycopg://", creator=self._connect, pool_pre_ping=True)
        except ImportError:
            raise StoreError(f"it needs psycopg. {how_to_install('replicas')}") from None

    def identity(self) -> int:
        """Return a constant, since there is no file that could be replaced."""
        return 0

    def begin_write(self, connection: sa.Connection, *, is_synced: bool = False) -> None:
        """Do nothing: the driver starts the transaction, writers need no lock, and every commit is synced."""

    def begin_migration(self, connection: sa.Connection) -> None:
        """Keep other servers from migrating until this transaction ends."""
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_MIGRATION_LOCK)))

    def take_turn(self, connection: sa.Connection, digest: str) -> None:
        """Wait for other transactions on the same digest to end."""
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(int(digest[:15], 16), sa.BigInteger))))

    def insert_statement(self, table: sa.Table) -> Any:
        """Return an INSERT that can take an ON CONFLICT clause."""
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def add_rows(self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        """Insert the rows that the table does not have yet."""
        connection.execute(self.insert_statement(table).on_conflict_do_nothing(), rows)

    def hold_presence(self, server_id: str) -> None:
        """Show other servers that this one is alive, with a lock that the database frees when its session ends."""
        import psycopg

        take_lock = ("SELECT pg_try_advisory_lock(%s)", [_lock_number(server_id)])
        if self._presence:
            with contextlib.suppress(psycopg.Error):  # The database may have been restarted.
                self._presence.execute(*take_lock)
                return
            self._presence.close()
        try:
            self._presence = self._connect()
            self._presence.autocommit = True
            self._presence.execute(_NOTICE_VANISHED_CLIENT)
            self._presence.execute(*take_lock)
        except psycopg.Error as error:
            raise StoreError(str(error)) from None

    def is_present(self, connection: sa.Connection, server_id: str) -> bool:
        is_free = connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock_shared(_lock_number(server_id))))
        return not is_free

    def close(self) -> None:
        self.engine.dispose()
        if self._presence:
            self._presence.close()

    def _connect(self) -> Any:
        import psycopg

        try:
            url = read_url(self._config, self._url)
            # psycopg does not know SQLAlchemy's spellings, such as postgresql+psycopg://.
            url = re.sub(r"^\w+(\+\w+)?://", "postgresql://", url)
            url_options = psycopg.conninfo.conninfo_to_dict(url)
        except SecretError as error:
            raise StoreError(f"its URL is missing: {error}") from None
        except psycopg.Error:  # Its text would quote the password.
            raise StoreError("its URL is malformed. Write postgresql://USER:PASSWORD@HOST/DATABASE") from None
        if "@" in str(url_options.get("host")):
            raise StoreError("its URL has more than one @. In a password, write %40")
        options: dict[str, Any] = {**_POSTGRES_TIMEOUTS, "client_encoding": "utf8", **url_options}
        return psycopg.connect(**options)


def _lock_number(server_id: str) -> int:
    return int(server_id, 16)


Database = Sqlite | Postgres
