"""Puts the words and tables of all pages into the order of reading, and joins lines into paragraphs."""

import statistics
from dataclasses import dataclass

from notes import Notes

from pdf.aligned_tables import find_aligned_tables
from pdf.columns import Area, split_into_areas
from pdf.content import PageContent
from pdf.geometry import Box, Word, around
from pdf.table import Table
from pdf.text import BULLET, LABEL, Line, has_wide_gap, make_lines, plain_text, size_of, split_at_gaps, was_wrapped

_MIN_LINE_EMS = 10
_SENTENCE_ENDS = tuple(".!?:。！？：")


@dataclass
class Paragraph:
    lines: list[Line]
    indent: float
    """From the left of its column."""


Block = Paragraph | Table | str
"""A string is Markdown already."""


def make_blocks(pages: list[PageContent], notes: Notes) -> list[Block]:
    joiner = _Joiner()
    for page in pages:
        areas = split_into_areas(page.words, page.tables, page.shapes.level_rules)
        if len(areas) > 1:
            notes.add("Text that stands side by side is read as columns, one after the other", page=page.number)
        for area in areas:
            parts = _parts_of(area, page, notes)
            joiner.add_area(parts, around(area), page)
        joiner.blocks += page.asides
    return joiner.blocks


def _parts_of(area: Area, page: PageContent, notes: Notes) -> list[Line | Table]:
    """An area's lines and tables, from top to bottom."""
    tables = sorted((part for part in area if isinstance(part, Table)), key=lambda table: table.top)
    lines = make_lines([part for part in area if isinstance(part, Word)])
    parts: list[Line | Table] = []
    for table in [*tables, None]:
        above = [line for line in lines if table is None or line[0].y < table.top]
        lines = lines[len(above) :] if table else []
        aligned = find_aligned_tables(above, page.shapes)
        if any(isinstance(part, Table) for part in aligned):
            notes.add("Tables without borders are guessed from how their text lines up", page=page.number)
        parts += aligned
        if table:
            parts.append(table)
    return parts


class _Joiner:
    """Adds each line and table to the block before it, if it goes on from that."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._area = Box(0, 0, 0, 0)
        """Where the latest line or table was."""
        self._was_at_foot = False

    def add_area(self, parts: list[Line | Table], area: Box, page: PageContent) -> None:
        for part in parts:
            if isinstance(part, Table):
                self._add_table(part, area)
            else:
                self._add_line(part, area)
            self._area = area
        self._was_at_foot = area.bottom > page.box.bottom - 0.2 * page.box.height

    def _add_table(self, table: Table, area: Box) -> None:
        before = self.blocks[-1] if self.blocks else None
        follows_break = area is not self._area and self._was_at_foot
        if not (follows_break and isinstance(before, Table) and len(before.rows[0]) == len(table.rows[0])):
            self.blocks.append(table)
            return
        repeated = 0
        while repeated < min(len(before.rows), len(table.rows) - 1) and table.rows[repeated] == before.rows[repeated]:
            repeated += 1
        before.rows += table.rows[repeated:]

    def _add_line(self, line: Line, area: Box) -> None:
        before = self.blocks[-1] if self.blocks else None
        if isinstance(before, Paragraph) and self._goes_on(before.lines, line, area):
            before.lines.append(line)
        else:
            self.blocks.append(Paragraph([line], line[0].left - area.left))

    def _goes_on(self, lines: list[Line], line: Line, area: Box) -> bool:
        """Whether a line belongs to the paragraph that has these lines so far."""
        before = lines[-1]
        if _is_item(line) or has_wide_gap(line) or not _is_same_style(before, line):
            return False
        if not was_wrapped(line, room=self._area.right - before[-1].right):
            return False
        if _stands_alone(before) and not plain_text(line)[0].islower():
            return False
        ends_sentence = plain_text(before).endswith(_SENTENCE_ENDS)
        if area is not self._area:
            return not ends_sentence

        size = size_of(line)
        gap = _gap_between(before, line)
        if not ends_sentence:
            first = plain_text(line)[0]
            is_mid_sentence = not first.isupper() and not first.isdigit()
            return gap < (1.4 if is_mid_sentence else 0.7) * size
        is_indented = line[0].left > before[0].left + size and not _is_item(before)
        usual_gap = _gap_between(lines[-2], before) if len(lines) > 1 else 0.45 * size
        return not is_indented and gap < min(max(usual_gap, 0), 1.4 * size) + 0.25 * size


def _stands_alone(line: Line) -> bool:
    """Whether it is too short for running text, or ends with something that is set apart, such as a price."""
    last_phrase = split_at_gaps(line)[-1]
    return around(last_phrase).width < _MIN_LINE_EMS * size_of(line) and (last_phrase == line or has_wide_gap(line))


def _gap_between(before: Line, line: Line) -> float:
    return statistics.median(word.top for word in line) - statistics.median(word.bottom for word in before)


def _is_same_style(before: Line, line: Line) -> bool:
    if before[0].heading_level != line[0].heading_level:
        return False
    is_measured = before[-1].is_measured and line[-1].is_measured
    tolerance = 0 if is_measured else 0.3 * size_of(line)
    return abs(size_of(before) - size_of(line)) <= tolerance


def _is_item(line: Line) -> bool:
    text = plain_text(line)
    return bool(BULLET.match(text) or LABEL.match(text))
