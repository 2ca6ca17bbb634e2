"""Opens the call log's database, keeps its format current, and writes to it."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import sqlalchemy as sa

from skillrack.config.source import Config
from skillrack.store.backends import Database, Postgres, Sqlite, StoreError
from skillrack.store.tables import PAYLOAD, REVISION, calls, open_calls, rollbacks

__all__ = ["Store", "StoreError"]


class Store:
    """The call log's database, opened on first use. Several servers can write to the same one.

    Every method blocks, and every failure is a `StoreError`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._database: Database | None = None
        self._checked_identity: int | None = None
        """The database's `identity()` when its format was last checked. It changes if SQLite's file is replaced."""
        self._open_lock = threading.Lock()

    def add(self, rows: list[dict[str, Any]], *, closing: Sequence[str] = ()) -> None:
        """Add rows to the table of calls. A row that is there already is skipped, so a batch can be tried again.

        `closing` has the ids of those that were noted as open. Their rows replace any that call them interrupted.
        """
        with self.writing() as connection:
            if closing:
                connection.execute(open_calls.delete().where(open_calls.c.call_id.in_(closing)))
                connection.execute(calls.delete().where(calls.c.call_id.in_(closing)))
            self.database.add_rows(connection, calls, rows)

    def add_open(self, rows: list[dict[str, Any]], server_id: str) -> None:
        """Note calls that have not ended, each with the row that it gets if this server dies."""
        self.hold_presence(server_id)
        with self.writing() as connection:
            for row in rows:
                values = {"call_id": row["call_id"], "server_id": server_id, "logged": json.dumps(row)}
                insert = self.database.insert_statement(open_calls).values(values)
                connection.execute(insert.on_conflict_do_update(index_elements=["call_id"], set_=values))
                connection.execute(calls.delete().where(calls.c.call_id == row["call_id"]))  # It has been resumed.

    def hold_presence(self, server_id: str) -> None:
        """Show the servers on this database that this one is alive, until `close`."""
        with self._errors("written"):
            database = self._open()
            with self._open_lock:
                database.hold_presence(server_id)

    def prune(self, before: float) -> None:
        """Erase the arguments, results and error texts of calls that started before a time. Their rows stay."""
        is_old = calls.c.started_at < before
        has_payload = calls.c.payload.in_(["whole", "partial"])
        erased = dict.fromkeys(PAYLOAD, None)
        with self.writing() as connection:
            connection.execute(calls.update().where(is_old, has_payload).values(payload="pruned", **erased))

    def put_rollback(self, row: dict[str, Any]) -> None:
        """Add a row to the table of rollbacks, in place of any earlier one of the same skill and version."""
        with self.writing() as connection:
            insert = self.database.insert_statement(rollbacks).values(row)
            connection.execute(insert.on_conflict_do_update(index_elements=["skill", "version"], set_=row))

    @property
    def database(self) -> Database:
        """For use inside `reading` or `writing`."""
        assert self._database
        return self._database

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Lend a connection for queries. It takes no write lock."""
        with self._errors("read"), self._open().engine.connect() as connection:
            yield connection
            connection.commit()

    @contextmanager
    def writing(self, *, is_synced: bool = False) -> Iterator[sa.Connection]:
        """Lend a connection in a transaction, and commit that afterwards. One that `is_synced` survives a power cut."""
        with self._errors("written"), self._open().engine.connect() as connection:
            self.database.begin_write(connection, is_synced=is_synced)
            yield connection
            connection.commit()

    def close(self) -> None:
        if self._database:
            self._database.close()

    @contextmanager
    def _errors(self, action: Literal["read", "written"]) -> Iterator[None]:
        """Turn any fault of the database into a `StoreError`. `action` is the word for its message."""
        try:
            yield
        except BrokenPipeError:  # This comes from the caller's own output, not from the database.
            raise
        except (StoreError, sa.exc.SQLAlchemyError, OSError) as error:
            self._checked_identity = None  # The database may come back empty.
            raise StoreError(f"The call log in {self._display_name()} cannot be {action}: {_cause(error)}.") from None

    def _display_name(self) -> str:
        if self._config.settings.log.url:
            return "PostgreSQL"
        return self._config.log_file

    def _open(self) -> Database:
        """Return the database. Its tables are created or migrated the first time, and again if it was replaced."""
        with self._open_lock:
            if self._database is None:
                self._database = _configured_database(self._config)
            database = self._database
            if database.identity() != self._checked_identity:
                database.engine.dispose()
                _make_current(database)
                self._checked_identity = database.identity()
            return database


def _configured_database(config: Config) -> Database:
    url = config.settings.log.url
    if url:
        return Postgres(config, url)
    return Sqlite(config.log_file)


def _cause(error: Exception) -> str:
    """Return the driver's own message on one line, without the statement that SQLAlchemy adds to it."""
    message = str(getattr(error, "orig", error))
    return " ".join(message.split()).rstrip(".")


def _make_current(database: Database) -> None:
    """Migrate a database that is empty or has an earlier format, and refuse one that has a later format."""
    revision = _stored_revision(database)
    if revision and revision > REVISION:
        raise StoreError(f"it has format {revision}, from a later skillrack. Upgrade skillrack")
    if revision != REVISION:
        _migrate(database)


def _stored_revision(database: Database) -> str | None:
    with database.engine.connect() as connection:
        if not sa.inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        return revision


def _migrate(database: Database) -> None:
    # Not at the top: Alembic is slow to import, and seldom needed.
    import alembic.command
    import alembic.config

    config = alembic.config.Config()
    config.set_main_option("script_location", "skillrack.store:migrations")
    with database.engine.connect() as connection:
        # Servers that start together take turns, and the later one finds nothing to do.
        database.begin_migration(connection)
        config.attributes["connection"] = connection
        alembic.command.upgrade(config, "head")
        connection.commit()
