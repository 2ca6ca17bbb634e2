"""The call log's database. Several servers can write to one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from skillrack.config.source import Config
from skillrack.store.databases import Postgres, Sqlite, StoreError
from skillrack.store.tables import PAYLOAD, REVISION, calls, rollbacks

__all__ = ["Store", "StoreError"]


class Store:
    """Every failure is a `StoreError`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._database: Sqlite | Postgres | None = None
        self._identity: int | None = None
        self._opening = threading.Lock()

    def add(self, rows: list[dict[str, Any]]) -> None:
        """A row that is there already is skipped, so a batch can be tried again."""
        with self._using("written") as (database, connection):
            database.add(connection, calls, rows)

    def prune(self, before: float) -> None:
        """Forget what old calls said. That they happened stays."""
        old = (calls.c.started_at < before) & calls.c.payload.in_(["whole", "partial"])
        with self._using("written") as (_, connection):
            connection.execute(calls.update().where(old).values(payload="pruned", **dict.fromkeys(PAYLOAD)))

    def put_rollback(self, row: dict[str, Any]) -> None:
        with self._using("written") as (database, connection):
            connection.execute(
                database.insert(rollbacks)
                .values(row)
                .on_conflict_do_update(index_elements=["skill", "version"], set_=row)
            )

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._using("read") as (_, connection):
            yield connection

    def close(self) -> None:
        if self._database:
            self._database.engine.dispose()

    @contextmanager
    def _using(self, how: str) -> Iterator[tuple[Sqlite | Postgres, sa.Connection]]:
        try:
            database = self._open()
            with database.engine.connect() as connection:
                if how == "written":
                    database.begin(connection, alone=False)
                yield database, connection
                connection.commit()
        except BrokenPipeError:  # From the caller's own output.
            raise
        except (StoreError, sa.exc.SQLAlchemyError, OSError) as error:
            self._identity = None  # It may come back empty.
            cause = " ".join(str(getattr(error, "orig", error)).split()).rstrip(".")
            place = "PostgreSQL" if self._config.settings.log.url else self._config.log_file
            raise StoreError(f"The call log in {place} cannot be {how}: {cause}.") from None

    def _open(self) -> Sqlite | Postgres:
        """Create or migrate the tables, the first time and again if someone has replaced them."""
        with self._opening:
            url = self._config.settings.log.url
            database = self._database = self._database or (
                Postgres(self._config, url) if url else Sqlite(self._config.log_file)
            )
            if database.identity() == self._identity:
                return database
            database.engine.dispose()
            with database.engine.connect() as connection:
                is_versioned = sa.inspect(connection).has_table("alembic_version")
                revision = (
                    connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if is_versioned else None
                )
            if revision and revision > REVISION:
                raise StoreError(f"it has format {revision}, from a later skillrack. Upgrade skillrack")
            if revision != REVISION:
                _migrate(database)
            self._identity = database.identity()
            return database


def _migrate(database: Sqlite | Postgres) -> None:
    import alembic.command
    import alembic.config

    config = alembic.config.Config()
    config.set_main_option("script_location", "skillrack.store:migrations")
    with database.engine.connect() as connection:
        database.begin(connection, alone=True)  # Servers that start together take turns; the later finds nothing to do.
        config.attributes["connection"] = connection
        alembic.command.upgrade(config, "head")
        connection.commit()
