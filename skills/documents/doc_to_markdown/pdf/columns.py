"""Splits a page that is set in columns into areas, each of which is read from top to bottom."""

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass

from pdf.geometry import Box, Word, around
from pdf.table import Table
from pdf.text import CJK, Line, make_lines, plain_text, split_at_gaps

Area = list[Word | Table]

_MIN_COLUMN_EMS = 9
_MIN_BLANK_POINTS = 12


@dataclass(eq=False, slots=True)
class _Phrase(Box):
    words: Line


def split_into_areas(words: list[Word], tables: list[Table], rules: list[Box]) -> list[Area]:
    """In the order of reading. A page with no columns is one area."""
    parts: list[Box] = list(tables)
    for line in make_lines(words):
        for phrase in split_at_gaps(line):
            parts.append(_Phrase(*around(phrase).sides, phrase))

    areas = []
    for group in _split(parts, rules):
        area: Area = []
        for part in group:
            area += part.words if isinstance(part, _Phrase) else [part]
        areas.append(area)
    return areas


def _split(parts: list[Box], rules: list[Box]) -> list[list[Box]]:
    """Cut at the leftmost gutter, into what is above it, on its left, on its right and below it. Then cut those."""
    if not parts:
        return []
    starts = Counter(round(part.left) for part in parts if _is_long(part))
    for start in sorted(start for start in starts if starts[start] + starts[start + 1] >= 2):
        gutter = start - 2
        crossing_rules = [rule for rule in rules if rule.left < gutter < rule.right]
        for band in _bands(parts, gutter, crossing_rules):
            left = [part for part in band if part.right <= gutter]
            right = [part for part in band if part.left >= gutter]
            if _have_running_text(left, right, start) or _are_drawn_in_turn(left, right, crossing_rules):
                in_band = set(band)
                others = [part for part in parts if part not in in_band]
                above = [part for part in others if part.y < band[0].y]
                below = [part for part in others if part.y >= band[0].y]
                return [area for group in (above, left, right, below) for area in _split(group, rules)]
    return [parts]


def _bands(parts: list[Box], gutter: float, crossing_rules: list[Box]) -> list[list[Box]]:
    """The stretches from top to bottom in which nothing crosses a gutter."""
    crossing = {part for part in parts if part.left < gutter < part.right}
    barriers = sorted(part.y for part in [*crossing, *crossing_rules])
    bands: dict[int, list[Box]] = {}
    for part in sorted(parts, key=lambda part: part.top):
        if part not in crossing:
            bands.setdefault(bisect.bisect(barriers, part.y), []).append(part)
    return [section for band in bands.values() for section in _sections(band, gutter)]


def _sections(band: list[Box], gutter: float) -> list[list[Box]]:
    """Cut a band at each blank line across it, such as that before a heading, unless the left column runs past it."""
    sections: list[list[Box]] = [[]]
    bottom = band[0].bottom
    for index, part in enumerate(band):
        if part.top - bottom > _MIN_BLANK_POINTS and not _left_goes_on(sections[-1], band[index:], gutter):
            sections.append([])
        sections[-1].append(part)
        bottom = max(bottom, part.bottom)
    return sections


def _left_goes_on(above: list[Box], below: list[Box], gutter: float) -> bool:
    """Whether the next line on the left is drawn after the last one there, and before the last one on the right."""
    left_above = _orders([part for part in above if part.left < gutter])
    right_above = _orders([part for part in above if part.left >= gutter])
    left_below = _orders([part for part in below if part.left < gutter])
    if not (left_above and right_above and left_below):
        return False
    return left_above[-1] <= left_below[0] <= right_above[-1]


def _orders(parts: list[Box]) -> list[int]:
    return [part.words[0].order for part in parts if isinstance(part, _Phrase)]


def _is_long(part: Box) -> bool:
    return isinstance(part, _Phrase) and part.width > _MIN_COLUMN_EMS * part.words[0].size


def _are_drawn_in_turn(left: list[Box], right: list[Box], crossing_rules: list[Box]) -> bool:
    """Whether both sides are mostly long lines, and the left is drawn first. A table is drawn row by row."""
    for side in (left, right):
        if len(side) < 2 or sum(map(_is_long, side)) < len(side) / 2:
            return False
    band = around(left + right)
    is_at_rule = any(rule.overlap_down(band) > -_MIN_BLANK_POINTS for rule in crossing_rules)
    if is_at_rule and len(left) < 8:  # One row of a table, whose cells are drawn in turn too.
        return False
    return max(_orders(left)) < min(_orders(right))


def _have_running_text(left: list[Box], right: list[Box], start: float) -> bool:
    """Whether sentences run from line to line on both sides of a gutter."""
    next_to_gutter = [part for part in right if part.left < start + 3 * part.height]
    counts = [_count_running_lines(left), _count_running_lines(next_to_gutter)]
    if min(counts) < 1 or max(counts) < 3:
        return False
    return sum(counts) >= (len(left) + len(next_to_gutter)) / 4


def _count_running_lines(parts: list[Box]) -> int:
    """How many lines are full, and have their sentence go on right below."""
    phrases = sorted((part for part in parts if isinstance(part, _Phrase)), key=lambda part: part.y)
    widest = max((phrase.width for phrase in phrases), default=0)
    count = 0
    for phrase, following in itertools.pairwise(phrases):
        is_full = _is_long(phrase) and phrase.width > 0.75 * widest
        is_close = following.top - phrase.bottom < 1.2 * phrase.height
        first = plain_text(following.words)[0]
        goes_on = first.islower() or (CJK.match(first) and phrase.width > widest - 2 * phrase.height)
        count += bool(is_full and is_close and goes_on)
    return count
