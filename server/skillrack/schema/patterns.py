"""Judges the regular expressions in a schema: what matching one may cost, and whether clients can compile it."""

import math
import re
import warnings
from functools import lru_cache

import jsonschema_rs

from skillrack import limits

LINEAR_ENGINE = jsonschema_rs.RegexOptions(size_limit=limits.MIB)
"""Selects the engine that never backtracks. It refuses lookaround, backreferences and very large patterns."""

# {3}, {3,} or {3,5}, but not the escapes \u{61} and \x{61}.
_COUNTED_REPEAT = re.compile(r"(?<![ux])\{(\d+),?(\d*)\}")
# A counted repeat of a group or of another repeat, as in (a{3}){5}.
_NESTED_REPEAT = re.compile(r"[)}?*+]\{")
# As in (?=a)+, which Python allows and JavaScript's Unicode mode does not.
_REPEATED_LOOKAROUND = re.compile(r"\(\?<?[=!].*\)[*+?{]")

_PORTABLE_ESCAPE = r"\\(?:[dDwWsSfnrtv^$\\.*+?()\[\]{}|/]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})"
_PORTABLE_SYNTAX = re.compile(
    rf"""(?: {_PORTABLE_ESCAPE} | \\[bB]                          # an escape, or a word boundary
           | \[ (?: {_PORTABLE_ESCAPE} | \\- | [^\\\[\]] )++ \]   # a class of characters
           | \( (?: \?: | \?<?[=!] | (?!\?) )                     # the start of an unnamed group or a lookaround
           | (?: [*+?] | \{{ \d+ (?:,\d*)? \}} ) \?? (?![*+?{{])  # a greedy or lazy repeat, not repeated itself
           | [^\\\[\]{{}}(*+?]                                    # any other character
        )*+""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def steps_per_byte(pattern: str) -> float | None:
    """Return an upper bound on the work of matching one byte.

    It is infinite if the pattern can backtrack, and None if the pattern is not valid.
    """
    if not _compiles(pattern, LINEAR_ENGINE):
        if _compiles(pattern, options=None):
            return math.inf
        return None
    # The linear engine does at most one step for each state, and a counted repeat copies the states under it.
    # So {3,5} counts as its upper bound and {3,} as its lower, plus one. Nested repeats multiply.
    copies = [float(most or least) + 1 for least, most in _COUNTED_REPEAT.findall(pattern)]
    if _NESTED_REPEAT.search(pattern):
        return len(pattern) * math.prod(copies)
    return len(pattern) + sum(copies)


def _compiles(pattern: str, options: jsonschema_rs.RegexOptions | None) -> bool:
    """Return whether the validator accepts a pattern. With no options, it uses its backtracking engine."""
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=options, offline=True)
    except ValueError:
        return False
    return True


def is_portable(pattern: str) -> bool:
    """Return whether both JavaScript's Unicode mode and Python compile a pattern.

    MCP clients compile the patterns in a tool's output schema with one or the other.
    """
    if not _PORTABLE_SYNTAX.fullmatch(pattern) or _REPEATED_LOOKAROUND.search(pattern):
        return False
    with warnings.catch_warnings(action="ignore"):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError):
            return False
    return True
