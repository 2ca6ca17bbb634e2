"""Finds the tables that have no borders between their columns, by the white strips that run down through their rows."""

import bisect
import itertools
import re

from pdf.geometry import Box, around
from pdf.shapes import Shapes
from pdf.table import Row, Table, make_table, unstack
from pdf.text import BULLET, LABEL, Line, plain_text, size_of, split_at_gaps

_CLAUSE = re.compile(r"\d*(?:\.\d+)+|\[\d+\]|第.{1,5}[条章节]|[a-z]{1,4}[.)]|[IVX]+\.|[^\w\s]")
_MAX_GAP_LINES = 2.5


def find_aligned_tables(lines: list[Line], shapes: Shapes) -> list[Line | Table]:
    """The lines, with each run that forms a table replaced by that table."""
    parts: list[Line | Table] = []
    start = 0
    while start < len(lines):
        run, columns = _run_from(lines, start)
        table = _as_table(run, columns, shapes)
        if table:
            parts.append(table)
            start += len(run)
        else:
            parts.append(lines[start])
            start += 1
    return parts


def _cells_of(line: Line) -> list[Line]:
    """A line's phrases. A bullet or a clause's number belongs to the text after it."""
    phrases = split_at_gaps(line)
    first = plain_text(phrases[0])
    is_mark = BULLET.fullmatch(first + " ") or LABEL.fullmatch(first) or _CLAUSE.fullmatch(first)
    if is_mark and len(phrases) == 2:
        return [line]
    cells: list[Line] = []
    for phrase in phrases:
        if cells and plain_text(cells[-1]) in "$€£¥￥":  # Accountants set it at the far side of the cell.
            cells[-1] += phrase
        else:
            cells.append(phrase)
    return cells


def _run_from(lines: list[Line], start: int) -> tuple[list[Line], list[Box]]:
    """The lines from this one on that keep to the same columns, and those columns."""
    run = [lines[start]]
    columns = _boxes_of(run[0])
    if len(columns) < 2:
        return run, columns
    for index in range(start + 1, len(lines)):
        line = lines[index]
        size = size_of(run[-1])
        cells = _boxes_of(line)
        is_far = around(line).top - around(run[-1]).bottom > _MAX_GAP_LINES * size
        is_heading = len(cells) == 1 and size_of(line) > 1.15 * size and line[0].is_measured
        if is_far or is_heading:
            break
        if _fits(cells, columns):
            columns = _merge([*columns, *cells])
        elif len(cells) > 1 or len(run) < 2 or not _resumes(lines[index + 1 : index + 2], columns):
            break
        run.append(line)
    while len(_cells_of(run[-1])) == 1 and not _is_continuation(run[-1], run[-2], columns):
        run.pop()
    return run, columns


def _boxes_of(line: Line) -> list[Box]:
    return [around(cell) for cell in _cells_of(line)]


def _fits(cells: list[Box], columns: list[Box]) -> bool:
    """Whether no cell reaches across two columns, and no two cells share a column."""
    touching = [(cell, column) for cell in cells for column in columns if cell.overlap_across(column) > 0]
    touching_cells = {cell for cell, _ in touching}
    touched_columns = {column for _, column in touching}
    return len(touching) == len(touching_cells) == len(touched_columns)


def _resumes(following: list[Line], columns: list[Box]) -> bool:
    """Whether a whole row of figures follows. The line before it is then a remark or a subheading in the table."""
    for line in following:
        cells = _boxes_of(line)
        has_figures = any(character.isdigit() for character in plain_text(line))
        return has_figures and len(cells) == len(columns) > 2 and _fits(cells, columns)
    return False


def _merge(boxes: list[Box]) -> list[Box]:
    """Join the boxes that share some width, from left to right."""
    columns: list[Box] = []
    for box in sorted(boxes, key=lambda box: box.left):
        if columns and box.left < columns[-1].right:
            columns[-1] = around([columns[-1], box])
        else:
            columns.append(box)
    return columns


def _is_continuation(line: Line, before: Line, columns: list[Box]) -> bool:
    """Whether a line is close below another, and in a later column than the first."""
    return line[0].left > columns[0].right and around(line).top - around(before).bottom < 0.6 * size_of(line)


def _as_table(run: list[Line], columns: list[Box], shapes: Shapes) -> Table | None:
    cells_by_line = [_cells_of(line) for line in run]
    full_lines = [cells for cells in cells_by_line if len(cells) > 1]
    if len(full_lines) < 2:
        return None
    lefts = [column.left for column in columns]
    rows: list[Row] = []
    for cells in cells_by_line:
        rows.append([[] for _ in columns])
        for cell in cells:
            rows[-1][max(0, bisect.bisect(lefts, cell[0].left) - 1)] += cell

    dividers = _dividers(around(columns), shapes)
    is_small = len(full_lines) == 2 and len(columns) == 2
    if (is_small and not dividers) or _is_justified_text(full_lines, len(columns)):
        return None
    return make_table(_join_rows(_join_columns(rows), run, dividers))


def _is_justified_text(lines: list[list[Line]], column_count: int) -> bool:
    """Whether these are two lines whose stretched spaces happen to line up."""
    if len(lines) > 2:
        return False
    gaps = [after[0].left - before[-1].right for cells in lines for before, after in itertools.pairwise(cells)]
    return max(gaps) < 2 * lines[0][0][0].size or any(len(cells) < column_count - 1 for cells in lines)


def _dividers(table: Box, shapes: Shapes) -> list[float]:
    """The heights at which a rule, or the edge of some shading, runs across most of the table."""
    widths: dict[int, float] = {}
    edges = [(rule.y, rule) for rule in shapes.level_rules]
    edges += [(y, shade) for shade in shapes.shades for y in (shade.top, shade.bottom)]
    for y, shape in edges:
        if table.top < y < table.bottom:
            widths[round(y)] = widths.get(round(y), 0) + max(0, shape.overlap_across(table))
    return sorted(y for y, width in widths.items() if width > 0.8 * table.width)


def _join_columns(rows: list[Row]) -> list[Row]:
    """Join a column that has only a header to a neighbour that has none. The two are merely aligned differently."""
    columns: list[Row] = []
    for column in map(list, zip(*rows, strict=True)):
        if not any(column):
            continue
        if columns and (_heads(columns[-1], column) or _heads(column, columns[-1])):
            columns[-1] = [left + right for left, right in zip(columns[-1], column, strict=True)]
        else:
            columns.append(column)
    return [list(row) for row in zip(*columns, strict=True)]


def _heads(column: Row, other: Row) -> bool:
    return not any(column[1:]) and not other[0]


def _join_rows(rows: list[Row], lines: list[Line], dividers: list[float]) -> list[Row]:
    """Join the lines between two dividers into one row, if the table has dividers between its rows."""
    bands: dict[int, list[Row]] = {}
    for row, line in zip(rows, lines, strict=True):
        bands.setdefault(bisect.bisect(dividers, around(line).y), []).append(row)
    if len(bands) < 3:
        return rows
    joined = []
    for band in bands.values():
        full_lines = [row for row in band if row[0] and any(row[1:])]
        if len(full_lines) >= len(bands):  # The dividers part groups of rows, such as a header, a body and a total.
            joined += band
        else:
            joined += unstack([list(itertools.chain(*cells)) for cells in zip(*band, strict=True)])
    return joined
