import math
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from table import load, read_rows

from skillrack import Context, SkillError

MAX_BYTES = 100 * 1024 * 1024
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def run(
    path: str, sql: str, max_rows: int, encoding: str, header_line: int, ctx: Context, delimiter: str | None = None
) -> dict[str, Any]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA temp_store = MEMORY")
        columns, notes = load(database, read_rows(find(ctx.workspace, path), encoding, delimiter, header_line))
        database.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4 * 1024 * 1024)
        try:
            cursor = database.execute(sql)
            rows = cursor.fetchmany(max_rows + 1)
        except (sqlite3.Error, ValueError) as error:
            message = f"{error}. Send one SELECT on the table `data`, whose columns are: {', '.join(columns)}."
            message = " ".join([message, *notes])
            raise SkillError(message, code="invalid_arguments", fields=["sql"]) from None
        known = {name.lower() for name in (*columns, "data", *re.findall(r'(?i)\bas\s+"?([^"\s,]+)', sql))}
        for quoted in re.findall(r'"((?:[^"]|"")+)"', re.sub("'[^']*'", "", sql)):
            if quoted.replace('""', '"').lower() not in known and f'as "{quoted.lower()}"' not in sql.lower():
                notes.append(f'"{quoted}" is no column, so SQLite read it as text.')
        return {
            "columns": [column[0] for column in cursor.description or ()],
            "rows": [[plain(value) for value in row] for row in rows[:max_rows]],
            "truncated": len(rows) > max_rows,
            **({"notes": notes} if notes else {}),
        }


def find(workspace: Path, path: str) -> Path:
    root = workspace.resolve()
    file = (root / path).resolve()
    if not file.is_relative_to(root):
        raise SkillError(f"{path} is outside the workspace, {root}.", code="permission_denied", fields=["path"])
    if not file.is_file():
        tables = sorted(each.name for each in root.glob("*") if each.suffix.lower() in (".csv", ".tsv"))
        message = f"There is no file {path} in {root}. Tables there: {', '.join(tables[:30]) or 'none'}."
        raise SkillError(message, code="invalid_arguments", fields=["path"])
    if file.stat().st_size > MAX_BYTES:
        raise SkillError(f"{path} is over {MAX_BYTES >> 20} MiB. Split it.", code="too_large", fields=["path"])
    return file


def plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
