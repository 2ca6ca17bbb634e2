"""A column as it goes into SQLite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Column:
    name: str
    cells: Sequence[str]
    """As typed, one for each row."""
    sql_type: str = "TEXT"
    values: dict[str, int | float | str | None] = field(default_factory=dict)
    """What to store in place of a cell. Any other cell is stored as typed."""
    sort_key: Callable[[str], Any] | None = None
    """What to compare and sort by, for text that does not sort by its letters."""
    notes: list[str] = field(default_factory=list)


def show(cell: str) -> str:
    """A cell as a note quotes it."""
    return repr(cell[:40])
