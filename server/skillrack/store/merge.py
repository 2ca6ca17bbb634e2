"""Adds the rows of one SQLite call log to another, as when a log is brought over from an earlier state folder."""

import os
import sqlite3
import tempfile
from contextlib import closing

from skillrack.config.settings import Settings
from skillrack.config.source import FILE_NAME, Config, ConfigSource
from skillrack.store.database import Store, StoreError
from skillrack.store.tables import approvals, calls, effect_keys, open_calls, rollbacks, runs


def merge_log(file: str, state: str) -> None:
    """Add the rows of the log in `file` that the log in the folder `state` lacks. Raises `StoreError`.

    The two logs must be brought to the same format first. That is done on a copy, so `file` is not changed.
    """
    try:
        with tempfile.TemporaryDirectory(dir=state) as scratch:
            source = _config_with_state(scratch)
            target = _config_with_state(state)
            _copy_database(file, source.log_file)
            _create_or_migrate(source)
            _create_or_migrate(target)
            _add_missing_rows(source.log_file, target.log_file)
    except sqlite3.Error as error:
        raise StoreError(f"The call log in {file} cannot be copied: {error}.") from None


def _config_with_state(state: str) -> Config:
    """Return a config that has the default settings and keeps its log in the given folder."""
    return Config(ConfigSource(state), os.path.join(state, FILE_NAME), Settings(state=state))


def _copy_database(source_file: str, target_file: str) -> None:
    with closing(sqlite3.connect(source_file)) as source, closing(sqlite3.connect(target_file)) as target:
        source.backup(target)


def _create_or_migrate(config: Config) -> None:
    with closing(Store(config)) as store, store.reading():
        pass  # A store does this whenever it opens its database.


def _add_missing_rows(source_file: str, target_file: str) -> None:
    with closing(sqlite3.connect(target_file)) as target:
        target.execute("ATTACH ? AS other", (source_file,))
        for table in (calls, rollbacks, open_calls, runs, effect_keys, approvals):
            # The target numbers the new rows itself.
            columns = ", ".join(column.name for column in table.columns if column.name != "id")
            target.execute(f"INSERT OR IGNORE INTO {table.name} ({columns}) SELECT {columns} FROM other.{table.name}")
        target.commit()
