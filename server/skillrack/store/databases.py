"""What differs between the two databases that can hold the call log."""

import os
import re
import sqlite3
import time
from typing import Any

import sqlalchemy as sa

from skillrack.config.secrets import SecretError, read_url
from skillrack.config.source import Config
from skillrack.files import make_private_folder

_WAIT_SECONDS = 5
_MOST_VARIABLES = 999
_MIGRATION_LOCK = 0x736B696C6C


class StoreError(Exception):
    pass


class Sqlite:
    def __init__(self, file: str) -> None:
        self._file = file
        self.engine = sa.create_engine(sa.URL.create("sqlite", database=file), creator=self._connect)

    def identity(self) -> int:
        """Changes when someone removes or replaces the file. Makes the file if need be."""
        if not os.path.exists(self._file):
            self.engine.dispose()
            make_private_folder(os.path.dirname(self._file))
            os.close(os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600))  # SQLite gives its side files the same mode.
            return -1
        return os.stat(self._file).st_ino

    def begin(self, connection: sa.Connection, *, alone: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def insert(self, table: sa.Table) -> Any:
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def add(self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        """Many rows a statement: with one each, this thread and the event loop would trade the GIL at every row."""
        columns = list(rows[0])
        marks, size = f"({', '.join('?' * len(columns))})", _MOST_VARIABLES // len(columns)
        for some in (rows[at : at + size] for at in range(0, len(rows), size)):
            statement = f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES {', '.join([marks] * len(some))}"
            values = tuple(row[column] for row in some for column in columns)
            connection.exec_driver_sql(f"{statement} ON CONFLICT DO NOTHING", values)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        for attempts_left in reversed(range(20)):
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # SQLite does not wait for this lock, as it does for others.
                if not attempts_left or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(0.05)
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        return connection


class Postgres:
    def __init__(self, config: Config, url: str) -> None:
        self._config = config
        self._url = url
        try:
            self.engine = sa.create_engine("postgresql+psycopg://", creator=self._connect, pool_pre_ping=True)
        except ImportError:
            raise StoreError("it needs psycopg. Run: pip install 'skillrack[replicas]'") from None

    def identity(self) -> int:
        return 0

    def begin(self, connection: sa.Connection, *, alone: bool) -> None:
        if alone:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))

    def insert(self, table: sa.Table) -> Any:
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def add(self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        connection.execute(self.insert(table).on_conflict_do_nothing(), rows)

    def _connect(self) -> Any:
        import psycopg

        try:
            url = re.sub(r"^\w+(\+\w+)?://", "postgresql://", read_url(self._config, self._url))
            given = psycopg.conninfo.conninfo_to_dict(url)
        except SecretError as error:
            raise StoreError(f"its URL is missing: {error}") from None
        except psycopg.Error:  # Its text would quote the password.
            raise StoreError("its URL is malformed. Write postgresql://USER:PASSWORD@HOST/DATABASE") from None
        if "@" in str(given.get("host")):
            raise StoreError("its URL has more than one @. In a password, write %40")
        # Without these, a host that vanishes holds the writer for a quarter of an hour.
        patience = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 15_000, "keepalives_idle": _WAIT_SECONDS}
        options: dict[str, Any] = {**patience, "client_encoding": "utf8", **given}
        return psycopg.connect(**options)
