"""Loads columns into SQLite, and runs a query that can only read."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from column import Column
from dates import iso_date

MAX_VALUE_BYTES = 4 * 1024 * 1024
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


@dataclass
class Answer:
    header: list[str]
    rows: list[tuple[Any, ...]]
    columns_read: set[str]


def load(database: sqlite3.Connection, columns: list[Column]) -> None:
    """Make the table `data`."""
    database.execute("PRAGMA temp_store = MEMORY")
    database.create_function("iso_date", 2, iso_date, deterministic=True)

    definitions = []
    for number, column in enumerate(columns):
        escaped_name = column.name.replace('"', '""')
        definition = f'"{escaped_name}" {column.sql_type}'
        if column.sort_key:
            database.create_collation(f"order_{number}", partial(compare, column.sort_key))
            definition += f" COLLATE order_{number}"
        definitions.append(definition)
    database.execute(f"CREATE TABLE data ({', '.join(definitions)})")

    placeholders = ", ".join("?" * len(columns))
    rows = zip(*map(stored_values, columns), strict=True)
    database.executemany(f"INSERT INTO data VALUES ({placeholders})", rows)


def stored_values(column: Column) -> Iterator[object]:
    """What goes into each row. SQLite itself turns plain digits into the column's type."""
    values = {"": None, **column.values}
    return (values.get(cell, cell) for cell in column.cells)


def compare(sort_key: Callable[[str], Any], left: str, right: str) -> int:
    left_key, right_key = sort_key(left), sort_key(right)
    if left_key == right_key:
        return 0
    return -1 if left_key < right_key else 1


def select(database: sqlite3.Connection, sql: str, max_rows: int) -> Answer:
    """Run a query. SQLite asks `authorize` about each thing that it would do."""
    columns_read = set()

    def authorize(action: int, _table: str | None, column: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and column:
            columns_read.add(column)
        return sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY

    database.set_authorizer(authorize)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    cursor = database.execute(sql)
    rows = cursor.fetchmany(max_rows)
    header = [description[0] for description in cursor.description or ()]
    return Answer(header, rows, columns_read)
