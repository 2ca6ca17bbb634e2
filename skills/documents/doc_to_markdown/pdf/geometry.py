"""Rectangles on a page, and the pieces of text that fill them. Lengths are in points, from the top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, slots=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        """Of its centre."""
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        """Of its centre."""
        return (self.top + self.bottom) / 2

    @property
    def sides(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    def holds(self, other: "Box") -> bool:
        """Whether the other's centre is in it."""
        return self.left <= other.x < self.right and self.top <= other.y < self.bottom

    def overlap_across(self, other: "Box") -> float:
        """The width that the two share. It is negative if there is a gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)

    def overlap_down(self, other: "Box") -> float:
        return min(self.bottom, other.bottom) - max(self.top, other.top)


@dataclass(eq=False, slots=True)
class Word(Box):
    """Characters in one style with no gap between them. It may be one character, or a whole line that OCR read."""

    text: str
    follows_space: bool = False
    order: int = 0
    """Its place in the order of drawing, which is mostly that of reading."""
    content_id: int | None = None
    """What the tags of a tagged PDF call it (its MCID)."""
    heading_level: int = 0
    """From those tags."""
    is_struck: bool = False
    link: str | None = None
    is_measured: bool = True
    """False if its height and baseline are only estimates, as for OCR and for the values in a form."""

    @property
    def size(self) -> float:
        return self.height

    @property
    def baseline(self) -> float:
        return self.bottom - DESCENT * self.height


DESCENT = 0.2
"""The share of a word's box that is below the baseline. It is the same for all fonts, so that their words line up."""


def box_of(thing: dict[str, Any]) -> Box:
    """The box of one of pdfplumber's objects."""
    return Box(thing["x0"], thing["top"], thing["x1"], thing["bottom"])


def around(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*(box.sides for box in boxes), strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def turn_point(x: float, y: float, degrees: float) -> tuple[float, float]:
    """Turn a point clockwise about the origin. That levels text which runs at this angle."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cos - y * sin, x * sin + y * cos


def turn(box: Box, degrees: int) -> Box:
    """Turn a box clockwise by a multiple of 90 degrees."""
    if degrees == 0:
        return box
    left, top = turn_point(box.left, box.top, degrees)
    right, bottom = turn_point(box.right, box.bottom, degrees)
    return Box(min(left, right), min(top, bottom), max(left, right), max(top, bottom))
