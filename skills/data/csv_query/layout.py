"""Finds a table's delimiter, and any title above it, from the first lines of a file."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

from numerals import is_number

# Where two fit equally well, the earlier wins. A comma is the likeliest to be part of a cell.
DELIMITERS = "\t;|,"
# These are ordinary punctuation in Chinese, so they count only if the first line has no other delimiter.
WIDE_DELIMITERS = "，；"
# The ASCII unit separator, which splits no line of an ordinary file.
NO_DELIMITER = "\x1f"
QUOTED = re.compile(r'"[^"]*"')


@dataclass
class Layout:
    delimiter: str
    title_lines: int = 0
    fit: float = 0
    """The share of rows that are as wide as the header. It is 0 if the delimiter does not split the header."""
    header_splits: int = 0
    """How often the header has the delimiter, not counting a comma with a space after it."""
    notes: list[str] = field(default_factory=list)


def find_layout(lines: list[str], delimiter: str | None, may_have_title: bool) -> Layout:
    """The layout that gives the most rows of one width."""
    if delimiter:
        return try_delimiter(lines, delimiter, may_have_title)
    filled_lines = [line.strip("\r\n") for line in lines if line.strip()]
    if not filled_lines:
        return Layout(",")

    candidates = DELIMITERS
    first_line = QUOTED.sub("", filled_lines[0])
    if not any(each in first_line for each in DELIMITERS):
        if is_list_of_numbers(filled_lines[1:]):
            return Layout(NO_DELIMITER)
        candidates += "".join(each for each in WIDE_DELIMITERS if each in first_line)

    layouts = [try_delimiter(lines, each, may_have_title) for each in candidates]
    best = max(layouts, key=lambda layout: (layout.fit, -layout.title_lines, layout.header_splits))
    if not best.fit:
        return single_column(filled_lines)
    for other in layouts:
        if other is not best and other.fit and other.title_lines == best.title_lines and other.fit >= best.fit * 0.8:
            best.notes.append(
                f"Columns were split at {best.delimiter!r}, though {other.delimiter!r} fits too. "
                "If that is wrong, pass `delimiter`."
            )
    return best


def single_column(lines: list[str]) -> Layout:
    """The layout of a file whose first line has no delimiter. A row with a bare comma will be refused."""
    layout = Layout(",")
    for delimiter in DELIMITERS:
        split_lines = [line for line in lines[1:] if count_splits(line, delimiter)]
        if 2 * len(split_lines) >= len(lines):
            layout.notes.append(
                f"The file was read as one column, though its rows have {delimiter!r}. "
                "If its first line is a title, pass `header_line`."
            )
    return layout


def is_list_of_numbers(lines: list[str]) -> bool:
    """Whether each comma is part of a number such as 3,50 that fills its line, and so is no delimiter."""
    with_comma = [line.strip('" ') for line in lines if "," in line]
    has_other_delimiter = any(each in line for line in lines for each in DELIMITERS if each != ",")
    return bool(with_comma) and not has_other_delimiter and all(map(is_number, with_comma))


def try_delimiter(lines: list[str], delimiter: str, may_have_title: bool) -> Layout:
    rows = split_rows(lines, delimiter)
    if not rows:
        return Layout(delimiter)
    header_index = min(rows)
    title_lines = 0
    if may_have_title:
        title_lines = count_title_lines(lines, rows, delimiter)
        header_index = max(header_index, title_lines)

    width = len(rows[header_index])
    if width == 1:
        return Layout(delimiter)
    widths = [len(row) for index, row in rows.items() if index >= header_index]
    fit = widths.count(width) / len(widths)
    return Layout(delimiter, title_lines, fit, count_splits(lines[header_index], delimiter))


def split_rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """The rows that are not blank, by the index of the line on which each starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    index = 0
    try:
        for row in reader:
            if "".join(row).strip():
                rows[index] = row
            index = reader.line_num
    except csv.Error:
        return {}  # A cell is too long, as when the wrong delimiter leaves a wide row in one piece.
    return rows


def count_title_lines(lines: list[str], rows: dict[int, list[str]], delimiter: str) -> int:
    """The number of lines above the header, if they have too few cells to be the header themselves."""
    widths = Counter(len(row) for row in rows.values())
    table_width = max(widths, key=lambda width: (widths[width] * (width > 1), width))
    header_index = min(index for index, row in rows.items() if len(row) >= table_width)
    above = {index: row for index, row in rows.items() if index < header_index}
    header = rows[header_index]
    if not above or is_number(header[0].strip()) or not count_splits(lines[header_index], delimiter):
        return 0
    # A title is followed by a table, and not just by one stray line that happens to hold the delimiter.
    below = [row for index, row in rows.items() if index >= header_index]
    if widths[table_width] < 2 or 2 * widths[table_width] <= len(below):
        return 0

    # The first line could also be a header that lacks names, or that of a single column with cells such as "a;b".
    is_set_apart = header_index - 1 not in rows
    is_comment = all(row[0].startswith("#") for row in above.values())
    is_prose = not any(count_splits(lines[index], delimiter) for index in above)
    heads_numbers = any(is_number(cell.strip()) for row in below[1:] for cell in row)
    if is_set_apart or is_comment or (is_prose and heads_numbers):
        return header_index
    return 0


def count_splits(line: str, delimiter: str) -> int:
    """How often a line has the delimiter outside quotes. A comma with a space after it is taken for punctuation."""
    return QUOTED.sub("", line).replace(", ", " ").count(delimiter)
