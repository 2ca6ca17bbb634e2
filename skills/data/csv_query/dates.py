"""Reads dates that are not written as 2024-01-31. They stay as typed, but are compared and sorted by the calendar."""

import datetime as dt
import re
import unicodedata
from functools import lru_cache, partial

from column import Column, show
from labels import split_words
from query import Query

ORDERS = ("YMD", "DMY", "MDY")
MONTHS = "january february march april may june july august september october november december"

# What SQLite's date functions read, and what sorts rightly as text.
ISO = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(?P<zone> ?(Z|[-+]\d\d:\d\d))?)?)?", re.ASCII)
DATE = re.compile(
    r"""
    (\d{1,4} | [a-z]{3,9}) [-/.年\ ]{1,2}
    (\d{1,2} | [a-z]{3,9}) [-/.,月\ ]{1,2}
    (\d{1,4}) 日?
    (?: [t,\ ]{1,2} (\d{1,2}) : (\d\d) (?: : (\d\d) )? \ ? ([ap]m)? )?
    """,
    re.VERBOSE,
)
DATE_NAME = re.compile(r"\b(date|datum|fecha|timestamp)\b|日期")


def read_as_dates(column: Column, cells: list[str], query: Query) -> bool:
    """Set up a column whose distinct `cells` are all dates. Return False for any other."""
    if not cells or query.computes_with(column.name):
        return False
    name = column.name
    if all(map(ISO.fullmatch, cells)):
        column.notes += iso_notes(name, cells, query)
        return True

    orders = [order for order in ORDERS if all(iso_date(cell, order) for cell in cells)]
    if not orders:
        return False
    example = next(cell for cell in cells if not ISO.fullmatch(cell))
    if "." in example and orders == ["DMY", "MDY"]:
        orders = ["DMY"]  # Where dates have points, the day comes first.

    first = orders[0]
    if any(iso_date(cell, order) != iso_date(cell, first) for order in orders[1:] for cell in cells):
        calls = " or ".join(f"iso_date([{name}], '{order}')" for order in orders)
        column.notes.append(
            f"{name} is text, and sorts as text: dates such as {show(example)} do not show which part is the day. "
            f"To compare or sort them, or for date functions, use {calls}."
        )
        return True

    column.sort_key = partial(by_date, order=first)
    if query.picks_from(name):
        column.values = {cell: iso_date(cell, first) for cell in cells}
        column.notes.append(
            f"{name} was read as dates, with {show(example)} as {iso_date(example, first)}. "
            "Write any date that you compare it with in that form."
        )
        return True
    column.notes.append(
        f"{name} is compared and sorted as dates, with {show(example)} as {iso_date(example, first)}. "
        f"Date functions such as strftime need iso_date([{name}], '{first}')."
    )
    return True


def iso_notes(name: str, cells: list[str], query: Query) -> list[str]:
    """The notes on a column of dates such as 2024-01-31, which is compared as text."""
    notes = []
    zones = {match["zone"] for match in map(ISO.fullmatch, cells) if match}
    if len(zones) > 1:
        notes.append(f"{name} mixes time zones. Compare and sort it by datetime([{name}]), which is UTC.")
    for text in query.strings:
        if not any(iso_date(text, order) for order in ORDERS):
            continue
        if not ISO.fullmatch(text):
            return [*notes, f"{name} is compared as text, so write {show(text)} like its {show(cells[0])}."]
        if ":" not in text and any(":" in cell for cell in cells):
            return [*notes, f"{name} has times, which all come after {show(text)}. For whole days, use date([{name}])."]
    return notes


def note_numbered_dates(column: Column, cells: list[str]) -> None:
    """Warn of numbers under a name such as "date". SQLite's date functions would take them for Julian days."""
    if DATE_NAME.search(split_words(column.name)):
        column.notes.append(
            f"{column.name} holds numbers such as {show(cells[0])}, which date functions misread. "
            f"If they are a spreadsheet's day numbers, use date('1899-12-30', [{column.name}] || ' days')."
        )


def by_date(text: str, order: str) -> str:
    """A sort key for a cell, or for the text that a query compares it with."""
    return iso_date(text, order) or text


@lru_cache(maxsize=2**16)
def iso_date(text: object, order: str) -> str | None:
    """A date as 2024-01-31, with its time if it has one, or None if it is no date in this order.

    Queries can call this too. A year of four digits at the start settles the order by itself.
    """
    match = DATE.fullmatch(unicodedata.normalize("NFKC", str(text)).lower())
    if not match:
        return None
    *parts, hour, minute, second, half_of_day = match.groups()
    order = order.upper()
    if len(parts[0]) == 4 and parts[0].isdecimal():
        order = "YMD"
    part = dict(zip(order, parts, strict=True))
    try:
        date = dt.date(read_year(part["Y"]), read_month(part["M"]), int(part["D"]))
        if hour is None:
            return date.isoformat()
        time = dt.time(read_hour(hour, half_of_day), int(minute), int(second or 0))
    except ValueError:
        return None
    return f"{date} {time}"


def read_year(text: str) -> int:
    if len(text) == 4:
        return int(text)
    if len(text) != 2:
        raise ValueError(f"{text} is no year")
    # As in POSIX, 69 is 1969 and 68 is 2068.
    return int(text) + (1900 if int(text) >= 69 else 2000)


def read_month(text: str) -> int:
    for number, name in enumerate(MONTHS.split(), 1):
        if name.startswith(text):
            return number
    return int(text)


def read_hour(text: str, half_of_day: str | None) -> int:
    if half_of_day is None:
        return int(text)
    return int(text) % 12 + (12 if half_of_day == "pm" else 0)
