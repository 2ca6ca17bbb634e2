"""What a regular expression in a schema may cost, and whether clients can read it."""

import math
import re
import warnings
from functools import lru_cache

import jsonschema_rs

from skillrack import limits

LINEAR = jsonschema_rs.RegexOptions(size_limit=limits.MIB)

_ESCAPE = r"\\(?:[dDwWsSfnrtv^$\\.*+?()\[\]{}|/]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})"
_PORTABLE = re.compile(
    rf"""(?: {_ESCAPE} | \\[bB]
           | \[ (?: {_ESCAPE} | \\- | [^\\\[\]] )++ \]
           | \( (?: \?: | \?<?[=!] | (?!\?) )
           | (?: [*+?] | \{{ \d+ (?:,\d*)? \}} ) \?? (?![*+?{{])
           | [^\\\[\]{{}}(*+?]
        )*+""",
    re.VERBOSE,
)


def _compiles(pattern: str, options: jsonschema_rs.RegexOptions | None) -> bool:
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=options, offline=True)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=4096)
def steps_per_byte(pattern: str) -> float | None:
    """An upper bound on the work of matching: infinite if it can backtrack, None if the pattern is not valid."""
    if not _compiles(pattern, LINEAR):
        return math.inf if _compiles(pattern, None) else None
    # The linear engine does at most one step for each state, and a counted repeat copies the states under it.
    counts = [float(most or least) + 1 for least, most in re.findall(r"(?<![ux])\{(\d+),?(\d*)\}", pattern)]
    return len(pattern) * math.prod(counts) if re.search(r"[)}?*+]\{", pattern) else len(pattern) + sum(counts)


def is_portable(pattern: str) -> bool:
    """Whether both JavaScript's Unicode mode and Python compile it. Clients compile output schemas with those."""
    if not _PORTABLE.fullmatch(pattern) or re.search(r"\(\?<?[=!].*\)[*+?{]", pattern):
        return False
    with warnings.catch_warnings(action="ignore"):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError):
            return False
    return True
