"""Finds the tables whose cells have borders. pdfplumber finds the cells, once it is told which lines are borders."""

import bisect
import itertools
from collections import defaultdict
from typing import Any

from pdfplumber.table import cells_to_tables, edges_to_intersections, intersections_to_cells, merge_edges

from pdf.geometry import Box, Word, around, box_of
from pdf.shapes import Shapes
from pdf.table import Row, Table, make_table, unstack
from pdf.text import has_wide_gap, make_lines, split_at_gaps

Edge = dict[str, Any]
"""A line as pdfplumber's functions take it."""

_TOLERANCE = 3
_MIN_COLUMN_WIDTH = 12
_PADDING = 11  # Word's, on both sides of a cell together.
# More is a drawing, and would take minutes to search.
_MAX_CROSSINGS = 40_000


def take_ruled_tables(words: list[Word], shapes: Shapes) -> tuple[list[Table], list[Word]]:
    """The tables, and the words that are in none."""
    tables = []
    for cells in sorted(_grids(shapes), key=lambda cells: around(cells).height):  # A table inside a cell comes first.
        box = around(cells)
        inside = [word for word in words if box.holds(word)]
        words_by_cell = {cell: [word for word in inside if cell.holds(word)] for cell in cells}
        table = _make_table(words_by_cell)
        if table:
            tables.append(table)
            taken = set(itertools.chain(*words_by_cell.values()))
            words = [word for word in words if word not in taken]
    return tables, words


def _grids(shapes: Shapes) -> list[list[Box]]:
    """The cells of each table."""
    edges = [_edge(rule) for rule in shapes.rules]
    for shade in shapes.shades:  # Banded rows may have nothing else between them.
        edges.append(_edge(Box(shade.left, shade.top, shade.right, shade.top)))
        edges.append(_edge(Box(shade.left, shade.bottom, shade.right, shade.bottom)))
    merged = merge_edges(edges, _TOLERANCE, _TOLERANCE, _TOLERANCE, _TOLERANCE)
    level = [box_of(edge) for edge in merged if edge["orientation"] == "h" and edge["width"] > _TOLERANCE]
    upright = [box_of(edge) for edge in merged if edge["orientation"] == "v" and edge["height"] > _TOLERANCE]
    if len(level) * len(upright) > _MAX_CROSSINGS:
        return []

    edges = [_edge(rule) for rule in [*level, *upright, *_missing_borders(level, upright)]]
    crossings = edges_to_intersections(merge_edges(edges, *[_TOLERANCE] * 4), _TOLERANCE, _TOLERANCE)
    return [[Box(*cell) for cell in cells] for cells in cells_to_tables(intersections_to_cells(crossings))]


def _edge(rule: Box) -> Edge:
    if rule.width > rule.height:
        line, orientation = Box(rule.left, rule.y, rule.right, rule.y), "h"
    else:
        line, orientation = Box(rule.x, rule.top, rule.x, rule.bottom), "v"
    sides = dict(zip(("x0", "top", "x1", "bottom"), line.sides, strict=True))
    return {**sides, "width": line.width, "height": line.height, "orientation": orientation}


def _missing_borders(level: list[Box], upright: list[Box]) -> list[Box]:
    """A frame round each set of lines that cross. Without it, a table with open sides would lose its outer cells."""
    frames: list[Box] = []
    for divider in upright:
        touching = [
            rule for rule in level if min(rule.overlap_across(divider), rule.overlap_down(divider)) > -_TOLERANCE
        ]
        if touching:
            frames.append(around([divider, *touching]))
    borders = []
    for frame in frames:
        borders.append(Box(frame.left, frame.top, frame.left, frame.bottom))
        borders.append(Box(frame.right, frame.top, frame.right, frame.bottom))
        is_open_below = not any(abs(rule.y - frame.bottom) <= _TOLERANCE for rule in level)
        if is_open_below:  # It runs on to the next page.
            borders.append(Box(frame.left, frame.bottom, frame.right, frame.bottom))
        is_open_above = not any(abs(rule.y - frame.top) <= _TOLERANCE for rule in level)
        if is_open_above:
            borders.append(Box(frame.left, frame.top, frame.right, frame.top))
    return borders


def _make_table(words_by_cell: dict[Box, list[Word]]) -> Table | None:
    """Put the words into rows and columns. Returns None if the grid is no table, like a box round a paragraph."""
    cells = list(words_by_cell)
    lefts = sorted({cell.left for cell in cells})
    tops = sorted({cell.top for cell in cells})
    rows: list[Row] = [[[] for _ in lefts] for _ in tops]
    whole_cells = []
    for cell, words in words_by_cell.items():
        by_column = _split_across(cell, words, lefts)
        if by_column is None:
            return None
        if words and len(by_column) == 1:
            whole_cells.append(cell)
        for row in rows[tops.index(cell.top) : bisect.bisect_left(tops, cell.bottom)]:
            for column, column_words in by_column.items():
                row[column] = column_words

    widths = {}
    """By column, without the slivers between double borders."""
    for column, (left, right) in enumerate(itertools.pairwise([*lefts, around(cells).right])):
        if right - left >= _MIN_COLUMN_WIDTH or any(row[column] for row in rows):
            widths[column] = right - left - _PADDING
    if len(widths) < 2 or sum(map(bool, words_by_cell.values())) < 2:
        return None
    single_rows = []
    for row in rows:
        single_rows += unstack([row[column] for column in widths])
    table = make_table(single_rows, list(widths.values()))
    column_lefts = [lefts[column] for column in widths]
    table.has_merged_cells = any(_is_merged(cell, column_lefts, tops) for cell in whole_cells)
    return table


def _is_merged(cell: Box, lefts: list[float], tops: list[float]) -> bool:
    column_count = sum(cell.left <= left < cell.right for left in lefts)
    row_count = sum(cell.top <= top < cell.bottom for top in tops)
    return column_count > 1 or row_count > 1


def _split_across(cell: Box, words: list[Word], lefts: list[float]) -> dict[int, list[Word]] | None:
    """A cell's words by column. Only a table's header may have borders, with the columns below it merely lined up.

    Returns None if the cell holds columns of its own. The lines are then a frame round other things.
    """
    first = lefts.index(cell.left)
    lines = make_lines(words)
    by_column = defaultdict(list)
    gapped_lines = crowded_lines = 0
    for line in lines:
        phrases = split_at_gaps(line)
        columns = [max(first, bisect.bisect(lefts, phrase[0].x) - 1) for phrase in phrases]
        for column, phrase in zip(columns, phrases, strict=True):
            by_column[column] += phrase
        if len(set(columns)) > 1 and (len(lines) > 1 or len(phrases) == len(set(columns))):
            gapped_lines += 1
        if len(set(columns)) < len(columns) and has_wide_gap(line):
            crowded_lines += 1
    if crowded_lines >= 4 and crowded_lines > len(lines) / 4:
        return None
    if gapped_lines > len(lines) / 3:
        return by_column
    return {first: words}
