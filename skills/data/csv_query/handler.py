"""Runs one SELECT over a CSV file. Each value is read right, or `notes` says what was assumed."""

import math
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path
from typing import Any

from column import Column
from column_types import read_columns
from csv_file import read_table
from database import load, select
from query import Query
from table_notes import table_notes

from skillrack import Context, SkillError

MAX_BYTES = 100 * 1024 * 1024
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".ods", ".numbers")


def run(
    path: str,
    sql: str,
    max_rows: int,
    encoding: str,
    header_line: int,
    ctx: Context,
    delimiter: str | None = None,
    decimal_mark: str | None = None,
) -> dict[str, Any]:
    query = Query(sql)
    table = read_table(find_file(ctx.workspace, path), encoding, delimiter, header_line)
    columns = read_columns(table, query, decimal_mark)
    names = [column.name for column in columns]
    file_notes = table.notes + table_notes(table)

    with closing(sqlite3.connect(":memory:")) as database:
        load(database, columns)
        try:
            answer = select(database, query.sql, max_rows + 1)
        except (sqlite3.Error, ValueError) as error:
            advice = f"{error}. Send one SELECT on the table `data`, whose columns are: {', '.join(names)}."
            raise SkillError(" ".join([advice, *file_notes]), "invalid_arguments", ["sql"]) from None

    used = [column for column in columns if column.name in answer.columns_read or query.mentions(column.name)]
    notes = column_notes(used, query) + file_notes + query.quoting_notes(names)
    result = {
        "columns": answer.header,
        "rows": [[to_json(value) for value in row] for row in answer.rows[:max_rows]],
        "truncated": len(answer.rows) > max_rows,
    }
    if notes:
        result["notes"] = notes
    return result


def column_notes(used: list[Column], query: Query) -> list[str]:
    """The notes on the columns that the query uses. The other columns cannot make its answer wrong."""
    notes = [note for column in used for note in column.notes]
    if query.may_divide_integers([column.name for column in used if column.sql_type == "REAL"]):
        notes.append("SQLite divides whole numbers without a remainder, so 7 / 2 is 3. Write 1.0 * 7 / 2 for 3.5.")
    return notes


def find_file(workspace: Path, path: str) -> Path:
    """The file that `path` names, if it is in the workspace and small enough to load."""
    root = workspace.resolve()
    # macOS stores the é of a file name as two characters, and a keyboard types it as one.
    for spelling in (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)):
        file = (root / spelling).resolve()
        if not file.is_relative_to(root):
            raise SkillError(f"{path} is outside the workspace, {root}.", "permission_denied", ["path"])
        if file.is_file():
            break
    else:
        tables = sorted(each.name for each in root.glob("*") if each.suffix.lower() in (".csv", ".tsv"))
        message = f"There is no file {path} in {root}. Tables there: {', '.join(tables[:30]) or 'none'}."
        raise SkillError(message, "invalid_arguments", ["path"])

    if file.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise SkillError(f"{path} is a spreadsheet. Save it as CSV first.", "invalid_arguments", ["path"])
    if file.stat().st_size > MAX_BYTES:
        raise SkillError(f"{path} is over {MAX_BYTES >> 20} MiB. Split it.", "too_large", ["path"])
    return file


def to_json(value: object) -> object:
    """A value from SQLite as JSON can hold it. JSON has neither bytes nor infinity."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
