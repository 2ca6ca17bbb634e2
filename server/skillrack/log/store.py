"""The call log's database. Several servers can write to one."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from skillrack.files import make_private_folder
from skillrack.log.tables import PAYLOAD, REVISION, calls

_LOCK_SECONDS = 5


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
            connection.execute(calls.update().where(old).values(payload="pruned", **dict.fromkeys(PAYLOAD)))
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            self._open()
            with self._engine.connect() as connection:
                yield connection
        except (StoreError, sa.exc.SQLAlchemyError, sqlite3.Error) as error:
            raise StoreError(f"{self._file} cannot be read: {getattr(error, 'orig', error)}.") from None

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
