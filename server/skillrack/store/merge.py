"""Adds one SQLite call log to another."""

import os
import sqlite3
import tempfile
from contextlib import closing

from skillrack.config.settings import Settings
from skillrack.config.source import FILE_NAME, Config, ConfigSource
from skillrack.store.store import Store, StoreError
from skillrack.store.tables import calls, rollbacks


def merge_log(file: str, state: str) -> None:
    """Add the rows of the log in `file` that the log of the state folder lacks. `file` is not changed."""
    try:
        with tempfile.TemporaryDirectory(dir=state) as scratch:
            copy = _current_log(scratch, copy_of=file)
            with closing(sqlite3.connect(_current_log(state))) as log, log:
                log.execute("ATTACH ? AS other", (copy,))
                for table in (calls, rollbacks):
                    columns = ", ".join(column.name for column in table.columns if column.name != "id")
                    log.execute(
                        f"INSERT OR IGNORE INTO {table.name} ({columns}) SELECT {columns} FROM other.{table.name}"
                    )
    except sqlite3.Error as error:
        raise StoreError(f"The call log in {file} cannot be copied: {error}.") from None


def _current_log(state: str, copy_of: str | None = None) -> str:
    """The file of a state folder's log, made or migrated to today's format."""
    config = Config(ConfigSource(state), os.path.join(state, FILE_NAME), Settings(state=state))
    if copy_of:
        with closing(sqlite3.connect(copy_of)) as original, closing(sqlite3.connect(config.log_file)) as copy:
            original.backup(copy)
    with closing(Store(config)) as store, store.reading():
        return config.log_file
