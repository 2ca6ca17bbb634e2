"""Reads the parameters that several of the dashboard's views share: the period, words to find, the order, the page."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from skillrack.skills.names import title_key
from skillrack.store.reader import Row

Query = Mapping[str, str]
SortKeys = Mapping[str, Callable[[Row], Any]]
"""By column, what to sort a row by. That is None where the row has no value."""

MAX_ROWS = 200
_PERIOD_SECONDS = {"5m": 300, "1h": 3600, "24h": 86_400, "7d": 604_800, "30d": 2_592_000, "all": None}
_MAX_WORDS = 20


class BadQuery(Exception):
    """A request's query cannot be answered. The page shows the message."""


def choice(query: Query, key: str, choices: Collection[str]) -> str | None:
    """The value of a parameter that must be one of `choices`, or None if it is not given."""
    value = query.get(key)
    if value is not None and value not in choices:
        raise BadQuery(f'{key} must be one of {", ".join(choices)}, got "{value}".')
    return value


def period_seconds(query: Query, *, default: str) -> int | None:
    """The length of the `period`. None is all time."""
    return _PERIOD_SECONDS[choice(query, "period", _PERIOD_SECONDS) or default]


def words_of(text: str) -> list[str]:
    """The words to look for. A `*` only parts them, since each may stand anywhere."""
    words = title_key(text).replace("*", " ").split()
    if len(words) > _MAX_WORDS:
        raise BadQuery(f"A filter can have {_MAX_WORDS} words at most.")
    return words


def has_words(values: Iterable[object], words: list[str]) -> bool:
    """Whether each word occurs in one of the values, in any letter case and width."""
    if not words:
        return True
    text = title_key(" ".join(str(value) for value in values if value))
    return all(word in text for word in words)


def sorted_as_asked(rows: list[Row], query: Query, keys: SortKeys) -> list[Row]:
    """Order rows by the column in `sort`, downwards if that starts with "-". Rows with no value there come last."""
    order = choice(query, "sort", [sign + column for column in keys for sign in ("", "-")])
    if order is None:
        return rows
    key = keys[order.removeprefix("-")]
    known = [row for row in rows if key(row) is not None]
    unknown = [row for row in rows if key(row) is None]
    return sorted(known, key=key, reverse=order.startswith("-")) + unknown


def page_of(rows: list[Row], query: Query) -> dict[str, Any]:
    """The rows of the `page` that is asked for, which counts from 1. Past the end, it is the last."""
    asked = query.get("page", "1")
    if not re.fullmatch("[1-9][0-9]{0,8}", asked):
        raise BadQuery(f'page must be a number from 1 up, got "{asked}".')
    last_page = max(len(rows) - 1, 0) // MAX_ROWS + 1
    page = min(int(asked), last_page)
    start = (page - 1) * MAX_ROWS
    return {"rows": rows[start : start + MAX_ROWS], "count": len(rows), "page": page, "skipped": start}


def capped(rows: list[Row], limit: int = MAX_ROWS) -> dict[str, Any]:
    """The first rows of a list, and how many there are in all."""
    return {"rows": rows[:limit], "count": len(rows)}
