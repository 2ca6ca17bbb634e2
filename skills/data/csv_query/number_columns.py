"""Reads a column as numbers, unless its digits are a label such as a phone number or a version."""

import re
from dataclasses import dataclass

from column import Column, show
from labels import find_doubtful, find_label, is_label_name
from numerals import Numeral, possible_marks, read_numeral
from query import Query

SAMPLE_ROWS = 200
# A number that SQLite reads by itself.
PLAIN = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE](-[0-9]{1,3}|\+?[0-9]{1,2}))?")
# A plain number whose point could also separate thousands.
GROUPED_BY_POINT = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
INTEGER = re.compile(r"[-+]?[0-9]+")


@dataclass
class DecimalMark:
    """How to read a column such as 1.500 and 800, whose own cells leave the decimal mark open."""

    sign: str
    is_certain: bool


def choose_decimal_mark(given: str | None, columns: list[Column], delimiter: str) -> DecimalMark:
    """The mark that was given, or else the one that other columns use, or else the one that suits the delimiter."""
    if given:
        return DecimalMark(given, is_certain=True)
    marks_in_use = set()
    for column in columns:
        if is_label_name(column.name):
            continue
        numerals = read_numerals([cell for cell in column.cells[:SAMPLE_ROWS] if cell])
        marks = possible_marks(numerals)
        if len(marks) == 1:
            marks_in_use.add(marks[0])
    if len(marks_in_use) == 1:
        sign = marks_in_use.pop()
        return DecimalMark(sign, is_certain=sign == "." and delimiter == ",")
    # Spreadsheets use semicolons where the comma is taken as the decimal mark.
    return DecimalMark("," if delimiter == ";" else ".", is_certain=False)


def read_as_numbers(column: Column, cells: list[str], query: Query, mark: DecimalMark) -> bool:
    """Set up a column whose distinct `cells` are all numerals. Return False for any other."""
    is_plain = all(map(PLAIN.fullmatch, cells))
    if is_plain and not could_be_grouped(cells):
        if not keep_as_typed(column, cells, query):
            column.sql_type = "INTEGER" if all(map(INTEGER.fullmatch, cells)) else "REAL"
        return True

    numerals = read_numerals(cells)
    if not numerals:
        return False
    label = find_label(column.name, cells)
    if label:
        note_label(column, label)
    elif query.edits_text_of(column.name):
        column.notes.append(
            f"{column.name} is text as typed, such as {show(cells[0])}, since the query treats it as text. "
            "Clean and CAST it wherever the query needs its value."
        )
    else:
        convert(column, dict(zip(cells, numerals, strict=True)), mark)
    return True


def could_be_grouped(cells: list[str]) -> bool:
    """Whether some of these plain numbers have a point, and it could separate thousands in each."""
    with_point = [cell for cell in cells if "." in cell]
    return bool(with_point) and all(map(GROUPED_BY_POINT.fullmatch, with_point))


def read_numerals(cells: list[str]) -> list[Numeral]:
    """The number in each cell, or an empty list unless all have one."""
    numerals = []
    for cell in cells:
        numeral = read_numeral(cell)
        if numeral is None:
            return []
        numerals.append(numeral)
    return numerals


def keep_as_typed(column: Column, cells: list[str], query: Query) -> bool:
    """Keep plain numbers as text if their spelling may matter, and return whether it does."""
    label = find_label(column.name, cells)
    if label:
        note_label(column, label)
        return True
    doubtful = find_doubtful(column.name, cells)
    if not doubtful:
        return False
    if query.computes_with(column.name) or query.picks_from(column.name):
        column.notes.append(f"In {column.name}, {show(doubtful)} was read as {float(doubtful)}. It may be a code.")
        return False
    note = f"{column.name} is shown as typed, since {show(doubtful)} may be a code. It compares and sorts as numbers."
    column.sort_key = by_value
    if len(set(map(float, cells))) < len(cells):
        column.sort_key = lambda text: (by_value(text), text)
        note += (
            f" Two spellings of one number, as 1.1 and 1.10, count as different. To join them, use [{column.name}] + 0."
        )
    column.notes.append(note)
    return True


def note_label(column: Column, label: str) -> None:
    column.notes.append(
        f"{column.name} is text, because cells such as {show(label)} look like codes. It compares and sorts as text."
    )


def by_value(text: str) -> tuple[int, float | str]:
    """A sort key that puts numbers in their order, and any other text after them."""
    if PLAIN.fullmatch(text):
        return 0, float(text)
    return 1, text


def convert(column: Column, numerals: dict[str, Numeral], file_mark: DecimalMark) -> None:
    """Store the values of numerals, if they agree on their unit and their decimal mark."""
    marks = possible_marks(list(numerals.values()))
    conflict = describe_unit_conflict(numerals) if marks else "decimal points and decimal commas"
    if conflict:
        column.notes.append(
            f"{column.name} is text, because it mixes {conflict}. Clean and CAST it before any arithmetic or sorting."
        )
        return

    mark = file_mark.sign if file_mark.sign in marks else marks[0]
    column.values = {cell: numeral.value(mark) for cell, numeral in numerals.items()}
    column.sql_type = "INTEGER" if all(isinstance(value, int) for value in column.values.values()) else "REAL"

    sentences = []
    rewritten = next((cell for cell in numerals if not PLAIN.fullmatch(cell)), None)
    if rewritten:
        sentences.append(
            f"{column.name} is text in the file, and was read as numbers: {show(rewritten)} as "
            f"{column.values[rewritten]}. For the cells as typed, select trim([{column.name}])."
        )
    if len(marks) == 2 and not file_mark.is_certain:
        sentences.append(describe_open_mark(column.name, numerals, mark))
    if any(sentences):
        column.notes.append(" ".join(sentences).strip())


def describe_unit_conflict(numerals: dict[str, Numeral]) -> str | None:
    """Two cells that cannot be added up, if there are any. A bare number goes with a currency, but not with 5%."""
    cell_by_unit = {numeral.unit: cell for cell, numeral in numerals.items() if numeral.with_point != 0}
    if not cell_by_unit.keys() & {"%", "‰"}:
        cell_by_unit.pop("", None)
    if len(cell_by_unit) < 2:
        return None
    first, second, *_ = cell_by_unit.values()
    return f"units, as in {show(first)} and {show(second)}"


def describe_open_mark(name: str, numerals: dict[str, Numeral], mark: str) -> str:
    """Which decimal mark was assumed, or an empty string if the other would give the same values."""
    other_mark = "," if mark == "." else "."
    for cell, numeral in numerals.items():
        if numeral.with_point != numeral.with_comma:
            return (
                f"In {name}, {show(cell)} was read as {numeral.value(mark)}. "
                f'If it means {numeral.value(other_mark)}, pass `decimal_mark` "{other_mark}".'
            )
    return ""
