"""Reads the tags with which Word and others label the headings, tables and pictures of a PDF."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pdf.geometry import Word
from pdf.table import Row, Table, make_table, words_in

Tag = dict[str, Any]
"""An element of pdfplumber's structure tree."""

_MAX_SPAN = 64


def mark_headings(tags: list[Tag], words: list[Word]) -> None:
    levels = {}
    for heading in _find(tags, "H[1-6]"):
        levels |= dict.fromkeys(_content_ids(heading), int(heading["type"][1]))
    for word in words:
        word.heading_level = levels.get(word.content_id, 0)


def picture_descriptions(tags: list[Tag]) -> list[str]:
    """The alternative texts that the author gave."""
    return [figure["alt_text"].strip("\0") for figure in _find(tags, "Figure") if figure.get("alt_text")]


def take_tagged_tables(tags: list[Tag], words: list[Word], ruled: list[Table]) -> tuple[list[Table], list[Word]]:
    """The tables whose tags make a whole grid, and the words that are in none.

    One that is among the `ruled` tables is left alone, since its borders show merged cells, and tags often do not.
    """
    by_id = defaultdict(list)
    for word in words:
        by_id[word.content_id].append(word)
    tables = []
    for tag in _find(tags, "Table"):
        rows = _rows_of(tag, by_id)
        if not _is_grid(rows) or any(_find(tag.get("children", []), "Table")):
            continue
        table = make_table(rows)
        table.has_merged_cells = len(list(_find([tag], "T[DH]"))) < len(rows) * len(rows[0])
        taken = set(words_in(rows))
        others = [word for word in words if word not in taken]
        lacks_words = any(table.holds(word) for word in others)
        if not lacks_words and not any(_is_same(table, other) for other in ruled):
            tables.append(table)
            words = others
    return tables, words


def _is_same(table: Table, other: Table) -> bool:
    is_same_shape = (len(table.rows), len(table.rows[0])) == (len(other.rows), len(other.rows[0]))
    return is_same_shape and table.holds(other)


def _rows_of(table: Tag, by_id: dict[int | None, list[Word]]) -> list[Row]:
    """A cell that spans rows is repeated in each, and one that spans columns is given in the first."""
    row_tags = list(_find([table], "TR"))
    grid: list[dict[int, list[Word]]] = [{} for _ in row_tags]
    for index, row in enumerate(row_tags):
        column = 0
        for cell in _find([row], "T[DH]"):
            while column in grid[index]:
                column += 1
            words = [word for content_id in _content_ids(cell) for word in by_id[content_id]]
            padding: Row = [[] for _ in range(_span(cell, "ColSpan") - 1)]
            for spanned in grid[index : index + _span(cell, "RowSpan")]:
                spanned.update(enumerate([words, *padding], start=column))
    return [[cells[column] for column in sorted(cells)] for cells in grid]


def _span(cell: Tag, name: str) -> int:
    span = cell.get("attributes", {}).get(name)
    if isinstance(span, int) and 1 <= span <= _MAX_SPAN:
        return span
    return 1


def _is_grid(rows: list[Row]) -> bool:
    """Whether all rows are equally long, and each column lies to the right of the one before."""
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    starts = []
    for column in zip(*rows, strict=True):
        lefts = [min(word.left for word in cell) for cell in column if cell]
        if lefts:
            starts.append(min(lefts))
    return len(starts) > 1 and starts == sorted(starts)


def _find(tags: list[Tag], pattern: str) -> Iterator[Tag]:
    """The outermost tags whose type matches."""
    for tag in tags:
        if re.fullmatch(pattern, tag["type"]):
            yield tag
        else:
            yield from _find(tag.get("children", []), pattern)


def _content_ids(tag: Tag) -> list[int]:
    ids = list(tag.get("mcids", []))
    for child in tag.get("children", []):
        ids += _content_ids(child)
    return ids
