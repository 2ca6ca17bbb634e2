"""Sorts what is drawn on a page into rules, shading, check boxes and other drawings."""

import bisect
import itertools
from dataclasses import dataclass, field
from typing import Any

from pdfplumber.page import Page

from pdf.geometry import Box, Word, box_of, turn

Shape = dict[str, Any]
"""A line, rectangle or curve as pdfplumber gives it."""

_THIN = 3.5
_SMALL = 16
WHITES = (1, (1,), (1, 1, 1), (0, 0, 0, 0))


@dataclass
class Shapes:
    rules: list[Box] = field(default_factory=list)
    """Level and upright lines. Word draws them as thin filled rectangles."""
    shades: list[Box] = field(default_factory=list)
    """Filled rectangles. They are no borders: Word shades a cell, and then each line of text inside it again."""
    squares: list[Box] = field(default_factory=list)
    """Small outlines, which may be check boxes."""
    dots: list[Box] = field(default_factory=list)
    """Small and round, so perhaps bullets."""
    drawings: list[Box] = field(default_factory=list)
    """All that is curved or slanted."""

    @property
    def level_rules(self) -> list[Box]:
        return [rule for rule in self.rules if rule.width > rule.height]


def read_shapes(page: Page, angle: int) -> Shapes:
    """The page's shapes, turned like its text."""
    shapes = Shapes()
    filled = []
    for shape in [*page.rects, *page.lines, *page.curves]:
        box = turn(box_of(shape), angle)
        sides = _straight_sides(shape)
        is_square = abs(box.width - box.height) < 1
        if sides is None:
            is_dot = is_square and box.width < 7 and any(step[0] == "c" for step in shape["path"])
            (shapes.dots if is_dot else shapes.drawings).append(box)
        elif min(box.width, box.height) <= _THIN:
            shapes.rules.append(box)
        elif shape["stroke"] and is_square and box.width < _SMALL:
            shapes.squares.append(box)
        elif shape["stroke"]:
            shapes.rules += [turn(side, angle) for side in sides]
        elif shape["non_stroking_color"] not in WHITES:
            filled.append(box)
    shapes.shades = _outermost(filled, page)
    return shapes


def _straight_sides(shape: Shape) -> list[Box] | None:
    """None unless all its sides are level or upright."""
    points = list(shape["pts"])
    if shape["object_type"] == "rect" or shape["path"][-1][0] == "h":
        points.append(points[0])
    if any(step[0] in "cvy" for step in shape["path"]):
        return None
    sides = []
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        side = Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
        if min(side.width, side.height) > _THIN:
            return None
        sides.append(side)
    return sides


def _outermost(filled: list[Box], page: Page) -> list[Box]:
    """Drop the page's background, and each rectangle that is drawn inside one of those just before it."""
    kept: list[Box] = []
    for box in filled:
        is_background = box.width * box.height > 0.5 * page.width * page.height
        if not is_background and not any(other.holds(box) and other.height >= box.height for other in kept[-64:]):
            kept.append(box)
    return kept


def mark_struck(glyphs: list[Word], shapes: Shapes) -> None:
    """Mark the characters that have a line through them, which ends where their text does."""
    by_height = sorted(glyphs, key=lambda glyph: glyph.y)
    for rule in shapes.level_rules:
        start = bisect.bisect(by_height, rule.y - 6, key=lambda glyph: glyph.y)
        end = bisect.bisect(by_height, rule.y + 6, key=lambda glyph: glyph.y)
        crossed = []
        for glyph in by_height[start:end]:
            if abs(glyph.y - rule.y) < 0.17 * glyph.size and rule.left <= glyph.x <= rule.right:
                crossed.append(glyph)
        if sum(glyph.width for glyph in crossed) > 0.7 * rule.width:
            for glyph in crossed:
                glyph.is_struck = True
            shapes.rules.remove(rule)


def drawn_marks(shapes: Shapes, words: list[Word]) -> list[Word]:
    """Characters for the check boxes and bullets that are drawn before a word, as Word and browsers do."""
    marks = []
    for square in shapes.squares:
        word = _word_after(square, words)
        if word is None or any(square.holds(other) for other in words):
            continue
        is_ticked = any(square.holds(stroke) and stroke.width < _SMALL for stroke in [*shapes.drawings, *shapes.dots])
        marks.append(_mark("☒" if is_ticked else "☐", square, word))
    for dot in shapes.dots:
        word = _word_after(dot, words)
        if word is not None and not any(square.holds(dot) for square in shapes.squares):
            marks.append(_mark("•", dot, word))
    return marks


def _word_after(box: Box, words: list[Word]) -> Word | None:
    for word in words:
        if word.top < box.y < word.bottom and -1 < word.left - box.right < 1.5 * word.size:
            return word
    return None


def _mark(text: str, box: Box, beside: Word) -> Word:
    return Word(box.left, beside.top, box.right, beside.bottom, text, content_id=beside.content_id, is_measured=False)
