"""A table that was found on a page, and how the words in its cells become text."""

import itertools
import re
from dataclasses import dataclass

from pdf.geometry import Box, Word, around
from pdf.text import BULLET, CJK, LABEL, Line, join_wrapped, make_lines, markdown_of, plain_text, was_wrapped

Row = list[list[Word]]
"""The words in each cell."""

_FIGURE = re.compile(r"[-−+($€£¥￥ ]*\d(?:[\d.,/: -]*\d)?[%)元]?")
_MAX_ENTRY_CHARS = 25


@dataclass(eq=False, slots=True)
class Table(Box):
    rows: list[list[str]]
    has_merged_cells: bool = False


def make_table(rows: list[Row], widths: list[float] | None = None) -> Table:
    """Rows with no text are dropped. `widths` are those that the columns' text may fill, if they are known."""
    rows = [row for row in rows if any(row)]
    if widths is None:
        widths = []
        for column in zip(*rows, strict=True):
            widths.append(max((around(cell).width for cell in column if cell), default=0))
    texts = []
    for row in rows:
        texts.append([_text_of(cell, width) for cell, width in zip(row, widths, strict=True)])
    return Table(*around(words_in(rows)).sides, texts)


def words_in(rows: list[Row]) -> list[Word]:
    return [word for row in rows for cell in row for word in cell]


def _text_of(cell: list[Word], width: float) -> str:
    """Lines that were wrapped are joined. Others are kept apart, or else 100 and 200 would read as "100 200"."""
    lines = make_lines(cell)
    if not lines:
        return ""
    paragraphs = [[markdown_of(lines[0])]]
    for before, line in itertools.pairwise(lines):
        text = plain_text(line)
        are_figures = _FIGURE.fullmatch(plain_text(before)) and _FIGURE.fullmatch(text)
        is_item = BULLET.match(text) or LABEL.match(text)
        goes_on = text[0].islower() or was_wrapped(line, room=width - around(before).width)
        if are_figures or is_item or not goes_on:
            paragraphs.append([])
        paragraphs[-1].append(markdown_of(line))
    return "<br>".join(join_wrapped(paragraph) for paragraph in paragraphs)


def unstack(row: Row) -> list[Row]:
    """Split a row that is really several with no rules between them, as on a bank statement.

    The sign is that several cells have several lines, and that these are figures, or are equally many short entries.
    """
    cells = [make_lines(cell) for cell in row if cell]
    stacks = [lines for lines in cells if len(lines) > 1]
    if len(stacks) < 2 or not (any(map(_are_figures, stacks)) or _are_entries(cells)):
        return [row]
    rows = []
    for line in make_lines([word for cell in row for word in cell]):
        on_line = set(line)
        rows.append([[word for word in cell if word in on_line] for cell in row])
    return rows


def _are_figures(lines: list[Line]) -> bool:
    figures = [line for line in lines if _FIGURE.fullmatch(plain_text(line))]
    return len(figures) > len(lines) / 2


def _are_entries(cells: list[list[Line]]) -> bool:
    """Whether each cell has the same number of lines, at least three, none of which looks like part of a sentence."""
    if len({len(lines) for lines in cells}) > 1 or len(cells[0]) < 3:
        return False
    texts = [plain_text(line) for lines in cells for line in lines]
    if any(len(CJK.findall(text)) > 6 for text in texts):
        return False
    return all(len(text) <= _MAX_ENTRY_CHARS and not text[0].islower() and not BULLET.match(text) for text in texts)
