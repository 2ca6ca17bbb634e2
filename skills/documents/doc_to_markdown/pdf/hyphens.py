"""Decides whether a hyphen at the end of a line is part of the word, by how the document writes that word elsewhere."""

import re

from notes import Notes

LINE_END = "\u00ad"
"""Stands after such a hyphen until the whole text is known."""
_SPLIT_WORD = re.compile(rf"(?<![^\W\d_])([^\W\d_]+)-{LINE_END}([^\W\d_]+)")


def mend_hyphens(text: str, notes: Notes) -> str:
    words = set(re.findall(r"\w+", text.lower()))
    pairs = set(re.findall(r"\b(?=(\w+-\w+))", text.lower()))

    def mend(match: re.Match[str]) -> str:
        joined = match[1] + match[2]
        hyphenated = f"{match[1]}-{match[2]}"
        if hyphenated.lower() in pairs:
            return hyphenated
        if joined.lower() in words:
            return joined
        notes.add("Words that were split at the end of a line keep their hyphen", quotes=[hyphenated])
        return hyphenated

    return _SPLIT_WORD.sub(mend, text).replace(LINE_END, "")
