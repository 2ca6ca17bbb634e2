"""Reads a CSV file into a header and rows of text."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import webencodings
from layout import find_layout

from skillrack import SkillError

MAX_COLUMNS = 2000
SAMPLE_LINES = 200
ENCODING_EXAMPLES = "utf-8, utf-16, gbk, gb18030, big5, shift_jis, euc-kr, cp1251 or cp1252"
# A first line that tells Excel the delimiter.
SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?:\r\n|\r|\n)', re.IGNORECASE)

csv.field_size_limit(1024 * 1024)


@dataclass
class Table:
    delimiter: str
    header: list[str] = field(default_factory=list)
    """Empty if the file has no header."""
    rows: list[list[str]] = field(default_factory=list)
    """All of one width."""
    lines: list[int] = field(default_factory=list)
    """The line of the file on which each row starts."""
    short_lines: list[int] = field(default_factory=list)
    """The lines whose rows were filled up with empty cells."""
    notes: list[str] = field(default_factory=list)


def read_table(file: Path, encoding: str, delimiter: str | None, header_line: int) -> Table:
    """The table in a file. A `header_line` of 0 means that it has no header."""
    text = read_text(file, encoding)
    lines_to_skip = max(header_line - 1, 0)
    sep_line = SEP_LINE.match(text)
    if sep_line:
        delimiter = delimiter or sep_line[1]
        lines_to_skip = max(lines_to_skip, 1)

    lines = io.StringIO(text, newline="").readlines()
    sample = lines[lines_to_skip : lines_to_skip + SAMPLE_LINES]
    layout = find_layout(sample, delimiter, may_have_title=header_line == 1)
    lines_to_skip += layout.title_lines

    table = Table(layout.delimiter, notes=layout.notes)
    if layout.title_lines:
        table.notes.append(
            f"Line {lines_to_skip + 1} was taken as the header, and the lines above it were skipped as a title. "
            "If that is wrong, pass `header_line` and `delimiter`."
        )
    add_rows(table, lines, lines_to_skip, file.name)
    if not table.rows:
        raise refuse(f"{file.name} is empty from line {lines_to_skip + 1} on. It needs a header row.")
    if header_line:
        table.header = table.rows.pop(0)
        table.lines.pop(0)
    return table


def read_text(file: Path, encoding: str) -> str:
    """The text of a file. A byte order mark outranks `encoding`."""
    try:
        text, _ = webencodings.decode(file.read_bytes(), encoding, errors="strict")
    except LookupError:
        raise refuse(
            f"The encoding {encoding!r} is unknown. Use one such as {ENCODING_EXAMPLES}.", "encoding"
        ) from None
    except UnicodeError:
        message = f"The encoding of {file.name} is not {encoding}. Pass `encoding`, such as {ENCODING_EXAMPLES}."
        raise refuse(message, "encoding") from None
    if "\0" in text:
        message = f"{file.name} has NUL characters. If it is UTF-16, pass `encoding`. Otherwise, remove them."
        raise refuse(message, "encoding")
    # Files that were joined have a byte order mark in the middle.
    text = text.replace("\ufeff", "")
    # An é is the same letter whether it is stored as one character or as two.
    return unicodedata.normalize("NFC", text)


def add_rows(table: Table, lines: list[str], lines_to_skip: int, file_name: str) -> None:
    """Add each row that is not blank. The first one sets the width."""
    reader = csv.reader(
        islice(lines, lines_to_skip, None), delimiter=table.delimiter, skipinitialspace=True, strict=True
    )
    line = lines_to_skip + 1
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            if any(row):
                add_row(table, row, line)
            line = lines_to_skip + reader.line_num + 1
    except csv.Error as error:
        advice = "Check the quotes on that line, `delimiter` and `header_line`."
        raise refuse(f"{file_name}, line {line}: {error}. {advice}") from None


def add_row(table: Table, row: list[str], line: int) -> None:
    width = len(table.rows[0]) if table.rows else len(row)
    if width > MAX_COLUMNS:
        raise refuse(f"The file has {width} columns; the limit is {MAX_COLUMNS}.")
    if len(row) > width:
        if any(row[width:]):
            raise csv.Error(f"{len(row)} cells, but the header has {width}")
        del row[width:]
    elif len(row) < width:
        # A header may end with a delimiter that the rows lack.
        if any(table.rows[0][len(row) :]):
            table.short_lines.append(line)
        row += [""] * (width - len(row))
    table.rows.append(row)
    table.lines.append(line)


def refuse(message: str, parameter: str = "path") -> SkillError:
    return SkillError(message, "invalid_arguments", [parameter])
