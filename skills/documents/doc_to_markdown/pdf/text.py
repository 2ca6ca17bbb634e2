"""Joins characters into words, words into lines, and lines into text."""

import copy
import itertools
import re
from collections import Counter

import markup

from pdf.geometry import Word
from pdf.hyphens import LINE_END

CJK = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
BULLET = re.compile(r"(?:[•◦▪▫‣⁃⚫⬧➢⮚❖]|[-–*o·●○■◆\ue000-\uf8ff](?=\s)|[●■◆](?=\w))\s*")
"""The mark of a list item. Boxes and ticks are none, since they say something."""
LABEL = re.compile(
    r"""(?: \d{1,3}(?:\.\d{1,3})*[.)](?!\d) | \((?:\d{1,2}|[a-z]|[ivx]{1,4})\) | [A-Za-z][.)] )(?=\s|$|[\u3400-\u9fff])
    | [0-9一二三四五六七八九十]{1,3}[、．](?!\d) | （[0-9一二三四五六七八九十]{1,3}） | [①-⑳☐☑☒□]""",
    re.VERBOSE,
)
"""The number or check box that starts a list item."""

Line = list[Word]
"""From left to right."""

# These are shares of the font's size.
_SPACE = 0.15
_WIDE_GAP = 0.8

_MAX_SCRIPT_CHARS = 20


def make_words(glyphs: list[Word]) -> list[Word]:
    """Join characters in the order in which they were drawn, so that texts that overlap stay apart."""
    words: list[Word] = []
    follows_space = False
    for glyph in glyphs:
        if glyph.text.isspace():
            follows_space = True
            continue
        if words and not follows_space and _extends(words[-1], glyph):
            words[-1].text += glyph.text
            words[-1].right = max(words[-1].right, glyph.right)
        else:
            words.append(copy.copy(glyph))
            words[-1].follows_space = follows_space
            words[-1].order = len(words)
        follows_space = False
    return words


def _extends(word: Word, glyph: Word) -> bool:
    if (word.content_id, word.is_struck, word.link) != (glyph.content_id, glyph.is_struck, glyph.link):
        return False
    is_level = abs(word.top - glyph.top) <= 0.1 * word.size and abs(word.bottom - glyph.bottom) <= 0.1 * word.size
    return is_level and -0.6 * word.size <= glyph.left - word.right <= _SPACE * word.size


def make_lines(words: list[Word]) -> list[Line]:
    """From top to bottom. Raised and lowered words join the line that they belong to."""
    lines: list[tuple[Word, Line]] = []
    """Each with its first word, which is among its largest."""
    for word in sorted(words, key=lambda word: (-round(word.size), word.y)):
        near = [each for each in lines if each[0].overlap_down(word) >= 0.5 * word.size]
        near.sort(key=lambda each: abs(each[0].baseline - word.baseline))
        for _, line in near:
            if not any(_is_stacked(word, other) for other in line):
                line.append(word)
                break
        else:
            lines.append((word, [word]))
    lines.sort(key=lambda each: each[0].y)
    return [sorted(line, key=lambda word: word.left) for _, line in lines]


def _is_stacked(word: Word, other: Word) -> bool:
    """Whether one is above the other, as are two small lines beside a large word."""
    return abs(word.y - other.y) > 0.2 * word.size and word.overlap_across(other) > word.size


def split_at_gaps(line: Line) -> list[Line]:
    """The phrases of a line, which are its parts between gaps that are too wide to be spaces."""
    phrases = [[line[0]]]
    for before, word in itertools.pairwise(line):
        if word.left - before.right > _WIDE_GAP * min(before.size, word.size):
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def has_wide_gap(line: Line) -> bool:
    """Whether it has a gap that is wider than those in justified text, or than that after a bullet."""
    return any(word.left - before.right > 3 * word.size for before, word in itertools.pairwise(line))


def size_of(line: Line) -> float:
    """The size of most of its characters, to half a point."""
    sizes: Counter[float] = Counter()
    for word in line:
        sizes[round(word.size * 2) / 2] += len(word.text)
    return sizes.most_common(1)[0][0]


def plain_text(line: Line) -> str:
    text = line[0].text
    for before, word in itertools.pairwise(line):
        text += _space_between(before, word) + word.text
    return text


def markdown_of(line: Line) -> str:
    """With its links, and with raised, lowered and struck-out words marked."""
    marks = {}
    for phrase in split_at_gaps(line):
        base = _base_of(phrase)
        for word in phrase:
            marks[word] = (_script_of(word, base), word.is_struck, word.link)

    text = ""
    before = None
    for (script, is_struck, link), group in itertools.groupby(line, key=marks.__getitem__):
        words = list(group)
        piece = markup.escape(plain_text(words))
        if script:
            piece = f"<{script}>{piece}</{script}>"
        if is_struck:
            piece = f"~~{piece}~~"
        if link and link.removeprefix("mailto:").rstrip("/") != plain_text(words).rstrip("/"):
            piece = f"[{piece}]({markup.escape_address(link)})"
        if before:
            text += _space_between(before, words[0])
        text += piece
        before = words[-1]
    return text


def _base_of(phrase: Line) -> Word:
    """A word on a phrase's baseline. That is its largest, unless that is a symbol or an initial in a sentence."""
    size = size_of(phrase)
    usual = [word for word in phrase if abs(word.size - size) <= 0.25]
    is_sentence = sum(len(word.text) for word in usual) > _MAX_SCRIPT_CHARS
    if is_sentence:
        return max(usual, key=lambda word: len(word.text))
    return max(phrase, key=lambda word: word.size)


def _script_of(word: Word, base: Word) -> str | None:
    """The HTML element for a word that is raised or lowered. Without it, 10² would read as 102."""
    if not (word.is_measured and base.is_measured) or not 0.4 < word.size / max(base.size, 0.1) < 0.9:
        return None
    rise = base.baseline - word.baseline
    if rise > 0.2 * base.size:
        return "sup"
    if rise < -0.07 * base.size:
        return "sub"
    return None


def _space_between(before: Word, word: Word) -> str:
    gap = word.left - before.right
    size = max(before.size, word.size)
    if word.follows_space or not (word.is_measured and before.is_measured) or gap < -0.6 * size:
        return " "
    if CJK.match(before.text[-1]) or CJK.match(word.text):  # Chinese is set with small gaps that are no spaces.
        return " " if gap > 0.45 * size else ""
    return " " if gap > _SPACE * size else ""


def was_wrapped(line: Line, room: float) -> bool:
    """Whether a line's first word would not have fitted in the room that was left on the line before."""
    first = line[0]
    if CJK.match(first.text):
        needed = 2 * first.size
    else:
        share = len(first.text.split()[0]) / len(first.text)
        needed = share * first.width + first.size
    return room < 1.3 * needed


def join_wrapped(parts: list[str]) -> str:
    """Join the lines of a paragraph. Chinese takes no space between them, and nor does a word with a hyphen."""
    text = ""
    for part in parts:
        if re.fullmatch(r"\w-", text[-2:]):
            text += LINE_END
        elif text and not CJK.match(text[-1]) and not CJK.match(part):
            text += " "
        text += part
    return text
