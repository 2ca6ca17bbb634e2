"""Reads a page's characters, in the order in which they are drawn, and sorts them by the direction of their text."""

import itertools
import math
import re
import statistics
import unicodedata
from collections import defaultdict
from typing import Any

from markup import PRIVATE_USE, symbol

from pdf.geometry import DESCENT, Word, box_of, turn_point
from pdf.text import CJK

Char = dict[str, Any]
"""A character as pdfplumber gives it."""

UNKNOWN = "\ufffd"
_UNMAPPED = re.compile(r"\(cid:\d+\)|[\x00-\x08\x0e-\x1f]")
# Ligatures, and the radicals that some programs put for the Chinese characters that look the same.
_STAND_INS = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
# Unicode has no such rule for the simplified radicals.
_RADICALS = str.maketrans(
    "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳",
    "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟",
)
_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", strict=True)
)
_DOWNWARDS = 270
_MIN_VERTICAL_RUN = 8


def read_glyphs(chars: list[Char]) -> dict[int, list[Word]]:
    """By the angle of their text, anticlockwise. Each list is turned so that its text runs from left to right."""
    chars = [char for char in chars if char["text"]]
    descents = _descents(chars)
    vertical = _written_downwards(chars)
    by_angle = defaultdict(list)
    for index, char in enumerate(chars):
        if index in vertical:
            by_angle[_DOWNWARDS].append(_glyph(char, _DOWNWARDS, char["height"], char["width"]))
        else:
            angle = _angle_of(char)
            by_angle[angle].append(_level_glyph(char, descents) if angle == 0 else _turned_glyph(char, angle))
    return {angle: _with_accents(_without_doubles(glyphs)) for angle, glyphs in by_angle.items()}


def _angle_of(char: Char) -> int:
    """To the nearest five degrees, since the text layer of a scan is slightly askew."""
    across, up = char["matrix"][:2]
    degrees = math.degrees(math.atan2(up, across))
    return round(degrees / 5) * 5 % 360


def _descents(chars: list[Char]) -> dict[str, float]:
    """By font, how far its boxes reach below the baseline, as a share of their height. Fonts differ widely in this."""
    shares = defaultdict(list)
    for char in chars:
        if char["height"] and _angle_of(char) == 0:
            shares[char["fontname"]].append(round((char["matrix"][5] - char["y0"]) / char["height"], 2))
    return {font: statistics.mode(values) for font, values in shares.items()}


def _level_glyph(char: Char, descents: dict[str, float]) -> Word:
    size = char["height"]
    baseline = char["bottom"] - descents.get(char["fontname"], DESCENT) * size
    bottom = baseline + DESCENT * size
    return Word(char["x0"], bottom - size, char["x1"], bottom, _text_of(char), content_id=char.get("mcid"))


def _turned_glyph(char: Char, angle: int) -> Word:
    """pdfplumber gives the level box round a turned character. Its own height follows from that and its width."""
    width = abs(char["adv"]) * math.hypot(*char["matrix"][:2])
    spread = abs(math.cos(math.radians(angle))) + abs(math.sin(math.radians(angle)))
    height = (char["width"] + char["height"]) / spread - width
    return _glyph(char, angle, width, abs(height))


def _glyph(char: Char, angle: int, width: float, height: float) -> Word:
    box = box_of(char)
    x, y = turn_point(box.x, box.y, angle)
    return Word(
        x - width / 2, y - height / 2, x + width / 2, y + height / 2, _text_of(char), content_id=char.get("mcid")
    )


def _written_downwards(chars: list[Char]) -> set[int]:
    """The positions of upright Chinese or Japanese characters that are each right below the one before."""
    runs = [[0]]
    for index, (before, char) in enumerate(itertools.pairwise(chars), start=1):
        size = char["height"]
        is_below = abs(char["x0"] - before["x0"]) < 0.3 * size and 0.6 * size < char["top"] - before["top"] < 1.5 * size
        if not (is_below and CJK.match(char["text"]) and _angle_of(char) == 0):
            runs.append([])
        runs[-1].append(index)
    in_long_runs = sum(len(run) for run in runs if len(run) >= _MIN_VERTICAL_RUN)
    chinese = {index for index, char in enumerate(chars) if CJK.match(char["text"])}
    if in_long_runs <= len(chinese) / 2:  # Narrow cells in a table, at the most.
        return set()
    return chinese


def _text_of(char: Char) -> str:
    text = _UNMAPPED.sub(UNKNOWN, char["text"])
    if text.isascii():
        return text
    if len(text) == 1 and PRIVATE_USE.match(text):
        font = char["fontname"].rpartition("+")[2]
        return symbol(text, font)
    text = _STAND_INS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return text.translate(_RADICALS).replace("\u00ad", "-")  # A soft hyphen that is drawn is a hyphen.


def _without_doubles(glyphs: list[Word]) -> list[Word]:
    """Drop the copies of text that is drawn several times over, to look bold or to cast a shadow.

    A copy is drawn right after its original, or next to other copies. Any other is part of a second text that runs over
    the first, as from a spreadsheet's overfull cell, and has the same digit in the same place by chance.
    """
    doubles = _find_doubles(glyphs)
    kept = []
    for index, glyph in enumerate(glyphs):
        if index in doubles:
            is_in_run = index - 1 in doubles or index + 1 in doubles
            if is_in_run or _is_double(glyph, kept[-1]):
                continue
        kept.append(glyph)
    return kept


def _find_doubles(glyphs: list[Word]) -> set[int]:
    """The positions of the characters that are drawn where the same one is already."""
    doubles = set()
    seen = defaultdict(list)
    for index, glyph in enumerate(glyphs):
        row = round(glyph.y / 4)
        nearby = [*seen[glyph.text, row - 1], *seen[glyph.text, row], *seen[glyph.text, row + 1]]
        if any(_is_double(glyph, other) for other in nearby):
            doubles.add(index)
        else:
            seen[glyph.text, row].append(glyph)
    return doubles


def _is_double(glyph: Word, other: Word) -> bool:
    return abs(glyph.x - other.x) < 0.3 * glyph.width and abs(glyph.y - other.y) < 0.15 * glyph.size


def _with_accents(glyphs: list[Word]) -> list[Word]:
    """Join each accent to the letter that is drawn below it next. TeX writes é in that way."""
    joined: list[Word] = []
    for glyph in glyphs:
        if joined and joined[-1].text in _ACCENTS and glyph.text.isalpha() and glyph.holds(joined[-1]):
            letter = glyph.text.replace("ı", "i")
            glyph.text = unicodedata.normalize("NFC", letter + _ACCENTS[joined.pop().text])
        joined.append(glyph)
    return joined
