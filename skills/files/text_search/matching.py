"""Finds a query in the lines of a text, as it is typed or as it looks."""

import re
import unicodedata
from collections.abc import Iterator

from folding import fold

from skillrack import SkillError

# Folding a line piece by piece finds a position quickly, even if the line is a whole file.
PIECE_LENGTHS = (4096, 64, 1)
REGEX_PART = re.compile(
    r"""
      \\[\x00-\x7f]                      # An escape.
    | \[ \^? \]? (?: \\. | [^]\\] )* \]  # A class.
    | \(\?P< [^>]* > | \(\?P= [^)]* \)   # A group's name.
    | \\? (?P<literal> [^\x00-\x7f] )
    """,
    re.VERBOSE,
)


class Matcher:
    def __init__(self, query: str, *, regex: bool, case_sensitive: bool, exact: bool) -> None:
        self.case_sensitive = case_sensitive
        self.typed_pattern: re.Pattern[str] | None = None
        """What to look for in a line as it is typed."""
        self.folded_pattern: re.Pattern[str] | None = None
        """What to look for in a folded line."""

        flags = re.NOFLAG if case_sensitive else re.IGNORECASE
        if regex:
            self.typed_pattern = compile_regex(query, flags)
            if not exact:
                self.folded_pattern = compile_regex(self.fold_regex(query), flags)
        elif exact or not self.fold(query).strip():
            # Whoever looks for nothing but a space or an invisible character means that very one.
            self.typed_pattern = re.compile(re.escape(query), flags)
        else:
            # A space between words stands for any run of spaces and tabs.
            words = re.split(r"(?<=\S)[ \t]+(?=\S)", self.fold(query))
            self.folded_pattern = re.compile(r"\s+".join(map(re.escape, words)))

    def search(self, text: str) -> Iterator[tuple[int, str, int]]:
        """For each line that matches: its number, the line as typed, and where in it the match starts."""
        lines = text.split("\n")
        folded_lines = self.fold(text).split("\n") if self.folded_pattern else lines
        for number, (line, folded_line) in enumerate(zip(lines, folded_lines, strict=True), 1):
            if self.typed_pattern:
                match = self.typed_pattern.search(line)
                if match:
                    yield number, line, match.start()
                    continue
            if self.folded_pattern:
                match = self.folded_pattern.search(folded_line)
                if match:
                    yield number, line, self.typed_position(line, match.start())

    def fold(self, text: str) -> str:
        return fold(text, case_sensitive=self.case_sensitive)

    def fold_regex(self, pattern: str) -> str:
        """A regular expression with its literal characters folded. A full-width bracket stays a literal."""

        def fold_part(part: re.Match[str]) -> str:
            if part["literal"] is None:
                return part[0]
            return f"(?:{re.escape(self.fold(part['literal']))})"

        return REGEX_PART.sub(fold_part, unicodedata.normalize("NFC", pattern))

    def typed_position(self, line: str, folded_position: int) -> int:
        """The position in a line that corresponds to one in its folded form."""
        if line.isascii() and "\x1b" not in line:
            return folded_position
        position = 0
        remaining = folded_position
        for piece_length in PIECE_LENGTHS:
            while position < len(line):
                end = piece_end(line, position + piece_length)
                folded_length = len(self.fold(line[position:end]))
                if folded_length > remaining:
                    break
                remaining -= folded_length
                position = end
        return position


def piece_end(line: str, end: int) -> int:
    """The first position from `end` on that cuts neither a colour code nor a letter with its accents in two."""
    colour_start = line.rfind("\x1b[", max(0, end - 20), end + 1)
    if 0 <= colour_start < end:
        end = max(end, line.find("m", colour_start, colour_start + 20) + 1)
    while end < len(line) and joins_previous(line[end]):
        end += 1
    return end


def joins_previous(character: str) -> bool:
    """Whether this is an accent, the later part of a Korean syllable, or a half-width voicing mark."""
    return bool(unicodedata.combining(character)) or "\u1160" <= character <= "\u11ff" or character in "ﾞﾟ"


def compile_regex(pattern: str, flags: re.RegexFlag) -> re.Pattern[str]:
    try:
        return re.compile(pattern, flags)
    except re.error as error:
        raise SkillError(f"The query is no regular expression: {error}.", "invalid_arguments", ["query"]) from None
