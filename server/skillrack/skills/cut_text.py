"""Finds unquoted YAML text that a ` #` has cut short, as in `description: Look up order #123`.

YAML takes the rest of such a line for a comment. Real comments are far more common, so they must cause no warning.
"""

import re

from skillrack.problems import show_value

_PROSE_KEYS = frozenset({"title", "description", "use_when", "avoid_when", "boundaries", "examples"})
_SENTENCE_ENDINGS = tuple(".?!。？！")
_NUMBER_SIGN = re.compile(r"\s+#\d")
_HASHTAG = re.compile(r"\s+#[^\s#]")
_LONE_SIGN = re.compile(r" # \S")  # Style guides put two spaces before a comment.


def cut_text_warning(key: str | None, text: str, rest_of_line: str) -> str | None:
    """Return a warning if what follows a value on its line looks like more of that value, and not like a comment."""
    if not _looks_cut(key, text, rest_of_line):
        return None
    return (
        f"YAML takes {show_value(rest_of_line.strip())} for a comment, so {key or 'the text'} ends before it. "
        "Put the text in quotes or, if that is a comment, put two spaces before the # and one after it."
    )


def _looks_cut(key: str | None, text: str, rest_of_line: str) -> bool:
    if _NUMBER_SIGN.match(rest_of_line):
        return True
    if key in _PROSE_KEYS and text and _LONE_SIGN.match(rest_of_line):
        return not text.endswith(_SENTENCE_ENDINGS)
    # One word is most often a keyword, as in `type: string #订单号`.
    is_one_word = len(text.split()) == 1 and key not in _PROSE_KEYS
    return bool(_HASHTAG.match(rest_of_line)) and not is_one_word
