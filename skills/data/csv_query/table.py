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
NUMBER_LIKE = re.compile(r"[-+($€£¥￥ ]{0,3}\d[\d.,．，'\s]*[^\d]{0,4}")
TOTAL = re.compile(r"(grand )?totals?:?|sum|合计|总计", re.IGNORECASE)
MAX_COLUMNS = 2000

csv.field_size_limit(1024 * 1024)


def refuse(message: str, field: str = "path") -> SkillError:
    return SkillError(message, code="invalid_arguments", fields=[field])


def load(database: sqlite3.Connection, table: list[list[str]]) -> tuple[list[str], list[str]]:
    """The column names, and notes on whatever could make a query's answer mislead."""
    if len(table[0]) > MAX_COLUMNS:
        raise refuse(f"The file has {len(table[0])} columns; the limit is {MAX_COLUMNS}.")
    columns = [column for column in zip(*table, strict=True) if any(column)]
    names = column_names([column[0] for column in columns])
    cells = [[cell for cell in column[1:] if cell] for column in columns]
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    database.execute(f"CREATE TABLE data ({', '.join(map(' '.join, zip(quoted, map(kind_of, cells), strict=True)))})")
    rows = ([cell or None for cell in row] for row in zip(*(column[1:] for column in columns), strict=True))
    database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", rows)
    notes = [note for name, its_cells in zip(names, cells, strict=True) if (note := number_note(name, its_cells))]
    if not all(column[0] for column in columns):
        notes.append("The header has empty cells. If it is really a title, pass `header_line`.")
    if len(table) > 1 and any(map(TOTAL.fullmatch, table[-1])):
        notes.append("The last row looks like a total. Leave it out of sums.")
    return names, notes


def number_note(name: str, cells: list[str]) -> str | None:
    """SQLite would sum "1,200" as 1 and "$5" as 0 without a word."""
    sample = cells[:1000]
    odd = next((cell for cell in cells if not NUMBER.fullmatch(cell)), None)
    if odd and 2 * sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in sample) >= len(sample):
        return f"{name} is text, because of cells such as {odd[:40]!r}. Clean and CAST it before any arithmetic."
    return None


def read_rows(file: Path, encoding: str, delimiter: str | None, header_line: int) -> list[list[str]]:
    """The header and the rows, all of one width."""
    wrong_encoding = refuse(f"The encoding of {file.name} is not {encoding}. Pass the right `encoding`.", "encoding")
    try:
        text = file.read_bytes().decode("utf-8-sig" if encoding == "utf-8" else encoding)
    except UnicodeError:
        raise wrong_encoding from None
    if "\0" in text:
        raise wrong_encoding
    text = "\n" * (header_line - 1) + "".join(text.split("\n", header_line - 1)[header_line - 1 :])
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
        raise refuse(f"{file.name}, line {reader.line_num}: {error}. Check `delimiter` and `header_line`.") from None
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
