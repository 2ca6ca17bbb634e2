"""Names each column of a table, and decides whether it holds numbers, dates or text."""

import re
from collections.abc import Sequence

from column import Column, show
from csv_file import Table
from dates import note_numbered_dates, read_as_dates
from number_columns import DecimalMark, choose_decimal_mark, read_as_numbers
from query import Query
from text_columns import read_as_text

# What people and programs write in a cell that has no value.
MISSING = re.compile(
    r"n/?a|n\.a\.|nan|null|none|nil|\\N|k\.a\.|[-–—－/?.…]{1,3}|无|無|暂无|空|未知|缺失"
    r"|#(n/a|nv|div/0!|value!|ref!|name\?|num!|null!)",  # A spreadsheet's errors.
    re.IGNORECASE,
)


def read_columns(table: Table, query: Query, decimal_mark: str | None) -> list[Column]:
    columns = name_columns(table)
    mark = choose_decimal_mark(decimal_mark, columns, table.delimiter)
    for column in columns:
        choose_type(column, query, mark)
    return columns


def name_columns(table: Table) -> list[Column]:
    """The columns that are not wholly empty, each with a name of its own."""
    width = len(table.header or table.rows[0])
    titles = table.header or [""] * width
    cells_by_column: list[Sequence[str]] = list(zip(*table.rows, strict=True)) or [()] * width

    columns: dict[str, Column] = {}
    for title, cells in zip(titles, cells_by_column, strict=True):
        if not title and not any(cells):
            continue
        number = len(columns) + 1
        # Nobody could tell from the name that it needs a no-break space.
        title = title.replace("\u00a0", " ")
        name = title or f"column_{number}"
        while name.lower() in columns:
            name += f"_{number}"
        columns[name.lower()] = Column(name, cells)
        if title and name != title:
            table.notes.append(f"The header has {show(title)} more than once. Column {number} is named {name}.")
    return list(columns.values())


def choose_type(column: Column, query: Query, mark: DecimalMark) -> None:
    """Set how a column is stored and sorted, and note what that assumes."""
    distinct = [cell for cell in dict.fromkeys(column.cells) if cell]
    missing = list(filter(MISSING.fullmatch, distinct))
    present = [cell for cell in distinct if cell not in missing] if missing else distinct

    if present and read_as_numbers(column, present, query, mark):
        note_numbered_dates(column, present)
    elif not read_as_dates(column, present, query):
        read_as_text(column, present, query)

    if not missing:
        return
    words = ", ".join(map(show, missing[:5]))
    if column.sql_type == "TEXT":
        # NA is also Namibia, and Null a surname.
        column.notes.append(f"{column.name} has {words} as text. Only its empty cells are NULL.")
    else:
        column.values.update(dict.fromkeys(missing))
        column.notes.append(f"In {column.name}, {words} was read as NULL, which sums and averages leave out.")
