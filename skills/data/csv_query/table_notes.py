"""Notes on a header that may be none, and on rows that may not be data."""

import re

from column import show
from column_types import MISSING
from csv_file import Table
from dates import iso_date
from numerals import is_number

SAMPLE_ROWS = 30
TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|sum|summe|gesamt|gesamtsumme|zwischensumme|insgesamt|totale|totaal|итого|всего)"
    r"( ?\(.*\))? ?:?|.{1,30} (sub)?total|total .{1,30}|.{0,20}([合总總小共]\s*[计計]|汇总|总和|합계)[:：]?",
    re.IGNORECASE,
)
YEAR = re.compile(r"(19|20)\d\d")


def table_notes(table: Table) -> list[str]:
    if not table.rows:
        return []
    checks = (header_note, short_rows_note, repeated_header_note, totals_note, footer_note, open_quote_note)
    notes = [check(table) for check in checks]
    return [note for note in notes if note]


def header_note(table: Table) -> str | None:
    """Whether the header is really a title, or the first row of data."""
    if not table.header:
        return None
    sample = table.rows[:SAMPLE_ROWS]
    widest = max(sample, key=count_filled)
    widest_line = table.lines[sample.index(widest)]
    could_be_header = not any(map(is_value, widest))
    if count_filled(table.header) < count_filled(widest) and could_be_header:
        return f"The header has empty cells. If it is really a title, pass `header_line` {widest_line}."
    if any(cell and not title for row in sample for title, cell in zip(table.header, row, strict=True)):
        return "The header has empty cells. If it is really a title, pass `header_line`."
    for title in table.header:
        if is_value(title):
            return (
                f"The header has {show(title)}, which looks like data. Pass `header_line` if the header is on "
                "another line, or 0 if there is none."
            )
    if has_second_header(sample):
        return (
            f"Line {table.lines[0]} has only words, above numbers or dates, and counts as data. "
            f"If it is the header, pass `header_line` {table.lines[0]}."
        )
    return None


def has_second_header(rows: list[list[str]]) -> bool:
    """Whether the first row has no value of its own, and a word at the top of a column of values."""
    first, *others = rows
    if not others or any(map(is_value, first)):
        return False
    for index, cell in enumerate(first):
        is_word = bool(cell) and not YEAR.fullmatch(cell) and not MISSING.fullmatch(cell)
        if is_word and all(is_value(row[index]) for row in others):
            return True
    return False


def count_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date. A year does not count, since it often heads a column."""
    if YEAR.fullmatch(cell):
        return False
    return is_number(cell) or bool(iso_date(cell, "DMY") or iso_date(cell, "MDY"))


def short_rows_note(table: Table) -> str | None:
    if not table.short_lines:
        return None
    return f"There are fewer cells than columns on {list_lines(table.short_lines)}. The last columns are NULL there."


def repeated_header_note(table: Table) -> str | None:
    lines = [line for line, row in zip(table.lines, table.rows, strict=True) if row == table.header]
    if not lines:
        return None
    return f"The header is repeated on {list_lines(lines)}, and counts as data there."


def totals_note(table: Table) -> str | None:
    """Rows that add up other rows. Above the last row, the word is looked for only in the first two columns."""
    first_cells = {cell for row in table.rows for cell in row[:2]}
    words = set(filter(TOTAL.fullmatch, first_cells.union(table.rows[-1])))
    if not words:
        return None
    lines = [line for line, row in zip(table.lines, table.rows, strict=True) if not words.isdisjoint(row)]
    if lines == table.lines[-1:]:
        return "The last row looks like a total. Leave it out of sums."
    return f"There seem to be totals on {list_lines(lines)}. Leave such rows out of sums."


def footer_note(table: Table) -> str | None:
    """A last row that is a remark, or a total with no label, below rows that are fuller."""
    *above, last = table.rows[-SAMPLE_ROWS:]
    if len(above) < 2 or table.lines[-1] in table.short_lines or any(map(TOTAL.fullmatch, last)):
        return None
    is_remark = count_filled(last) == 1 and all(count_filled(row) > 2 for row in above)
    lacks_label = not last[0] and all(row[0] for row in above)
    if is_remark or lacks_label:
        return f"The last row, on line {table.lines[-1]}, may be a total or a remark. It counts as data."
    return None


def open_quote_note(table: Table) -> str | None:
    """A cell that holds what looks like whole rows, as when a stray quote is closed by another further down."""
    delimiters_in_a_row = max(len(table.rows[0]) - 1, 1)
    for row, line, next_line in zip(table.rows, table.lines, [*table.lines[1:], None], strict=True):
        if next_line == line + 1:
            continue
        for cell in row:
            if "\n" in cell and cell.replace(", ", " ").count(table.delimiter) >= delimiters_in_a_row:
                return f"A quoted cell on line {line} runs over several lines. If they are rows, a quote is astray."
    return None


def list_lines(lines: list[int]) -> str:
    if len(lines) == 1:
        return f"line {lines[0]}"
    listed = "lines " + ", ".join(map(str, lines[:5]))
    if len(lines) > 5:
        return f"{listed} and {len(lines) - 5} more"
    return listed
