"""The call log's database. Several servers can write to one."""

import json
import os
import sqlite3
import time
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from skillrack.files import make_private_folder

REVISION = "0001"
_LOCK_SECONDS = 5
_PAYLOAD = ("arguments", "result", "error_message", "traceback")

calls = sa.Table(
    "calls",
    sa.MetaData(),
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("call_id", sa.Text, nullable=False, unique=True),
    sa.Column("parent_id", sa.Text),
    sa.Column("session_id", sa.Text, nullable=False),
    sa.Column("principal", sa.Text),
    sa.Column("skill", sa.Text, nullable=False),
    sa.Column("version", sa.Text),
    sa.Column("arguments_hash", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False, index=True),
    sa.Column("duration_ms", sa.Double, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("error_code", sa.Text),
    sa.Column("payload", sa.Text, nullable=False),
    *(sa.Column(name, sa.Text) for name in _PAYLOAD),
)


class StoreError(Exception):
    pass


class Store:
    def __init__(self, file: str) -> None:
        self._file = file
        self._engine = sa.create_engine(sa.URL.create("sqlite", database=file), creator=self._connect)
        self._identity: int | None = None

    def add(self, rows: list[dict[str, Any]]) -> None:
        """A row that is there already is skipped, so a batch can be tried again."""
        with self._writing() as connection:
            connection.execute(insert(calls).on_conflict_do_nothing(), rows)
            connection.commit()

    def prune(self, before: float) -> None:
        """Forget what old calls said. That they happened stays."""
        old = (calls.c.started_at < before) & calls.c.payload.in_(["whole", "partial"])
        with self._writing() as connection:
            connection.execute(calls.update().where(old).values(payload="pruned", **dict.fromkeys(_PAYLOAD)))
            connection.commit()

    def read(self, limit: int | None, **equal: str | None) -> list[dict[str, Any]]:
        """The latest calls whose columns have the given values, oldest first."""
        conditions = (calls.c[column] == value for column, value in equal.items() if value is not None)
        query = calls.select().where(*conditions).order_by(calls.c.started_at.desc(), calls.c.id.desc()).limit(limit)
        self._open()
        with self._engine.connect() as connection:
            return [_public(dict(row)) for row in reversed(connection.execute(query).mappings().all())]

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False)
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

    def _writing(self) -> sa.Connection:
        self._open()
        return self._locked()

    def _locked(self) -> sa.Connection:
        connection = self._engine.connect()
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        except BaseException:
            connection.close()
            raise
        return connection

    def _open(self) -> None:
        """Create or migrate the file, the first time and again if someone has removed or replaced it."""
        if os.path.exists(self._file) and os.stat(self._file).st_ino == self._identity:
            return
        self._engine.dispose()
        make_private_folder(os.path.dirname(self._file))
        if not os.path.exists(self._file):
            os.close(os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600))  # SQLite gives its side files the same mode.
        with self._engine.connect() as connection:
            is_versioned = sa.inspect(connection).has_table("alembic_version")
            revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if is_versioned else None
        if revision and revision > REVISION:
            raise StoreError(f"it has format {revision}, from a later skillrack. Upgrade skillrack")
        if revision != REVISION:
            self._migrate()
        self._identity = os.stat(self._file).st_ino

    def _migrate(self) -> None:
        import alembic.command
        import alembic.config

        config = alembic.config.Config()
        config.set_main_option("script_location", "skillrack.log:migrations")
        with self._locked() as connection:  # Servers that start together take turns; the later finds nothing to do.
            config.attributes["connection"] = connection
            alembic.command.upgrade(config, "head")
            connection.commit()


def _public(row: dict[str, Any]) -> dict[str, Any]:
    del row["id"]
    row["started_at"] = datetime.fromtimestamp(row["started_at"], UTC).isoformat(timespec="microseconds")
    return {**row, **{key: json.loads(row[key]) for key in ("arguments", "result") if row[key] is not None}}
