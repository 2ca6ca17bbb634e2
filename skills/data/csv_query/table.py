"""Loads a CSV file into SQLite without changing what any cell says."""

import csv
import io
import re
import sqlite3
from pathlib import Path

from skillrack import SkillError

# A leading zero or a 16th digit marks an identifier, which a number would mangle.
NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14}|(?=\.[0-9]))(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?")
INTEGER = re.compile(r"[-+]?[0-9]+")
MAX_COLUMNS = 2000

csv.field_size_limit(1024 * 1024)


def refuse(message: str, field: str = "path") -> SkillError:
    return SkillError(message, code="invalid_arguments", fields=[field])


def load(database: sqlite3.Connection, file: Path, encoding: str, delimiter: str | None) -> list[str]:
    header, *rows = read_rows(file, encoding, delimiter)
    if len(header) > MAX_COLUMNS:
        raise refuse(f"{file.name} has {len(header)} columns; the limit is {MAX_COLUMNS}.")
    names = column_names(header)
    kinds = [kind_of([row[at] for row in rows if row[at]]) for at in range(len(names))]
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    database.execute(f"CREATE TABLE data ({', '.join(map(' '.join, zip(quoted, kinds, strict=True)))})")
    cells = ([cell or None for cell in row] for row in rows)
    database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", cells)
    return names


def read_rows(file: Path, encoding: str, delimiter: str | None) -> list[list[str]]:
    """The header and the rows, all of one width."""
    wrong_encoding = refuse(f"The encoding of {file.name} is not {encoding}. Pass the right `encoding`.", "encoding")
    try:
        text = file.read_bytes().decode("utf-8-sig" if encoding == "utf-8" else encoding)
    except UnicodeError:
        raise wrong_encoding from None
    if "\0" in text:
        raise wrong_encoding
    if declared := re.match(r"sep=(.)\r?\n", text):  # Excel's own hint.
        text, delimiter = "\n" + text[declared.end() :], delimiter or declared[1]
    if delimiter is None:
        first_line = re.sub(r'"[^"]*"', "", text.lstrip()[:100_000]).partition("\n")[0]
        delimiter = max(",;\t|", key=first_line.count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    try:
        for raw in reader:
            if any(row := [cell.strip() for cell in raw]):
                width = len(rows[0] if rows else row)
                if any(row[width:]):
                    raise csv.Error(f"{len(row)} cells, but the header has {width}")
                rows.append(row[:width] + [""] * (width - len(row)))
    except csv.Error as error:
        raise refuse(f"{file.name}, line {reader.line_num}: {error}. Check its quotes and `delimiter`.") from None
    if not rows:
        raise refuse(f"{file.name} is empty. It needs a header row.")
    return rows


def column_names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for number, name in enumerate(header, 1):
        name = name or f"column_{number}"
        while name.lower() in names:
            name += f"_{number}"
        names[name.lower()] = name
    return list(names.values())


def kind_of(cells: list[str]) -> str:
    if not all(map(NUMBER.fullmatch, cells)):
        return "TEXT"
    return "INTEGER" if all(map(INTEGER.fullmatch, cells)) else "REAL"
