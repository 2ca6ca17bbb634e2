"""Encodes, decodes and measures strict JSON.

Both `decode` and `encode` refuse NaN and infinity. Only `encode` refuses lone surrogates and holds a value to the
limit on depth, so a decoded value may still be one that cannot be sent on.
"""

import json
import math
from collections.abc import Iterator
from typing import Any

from skillrack import limits


def _parse_finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_decoder = json.JSONDecoder(parse_constant=_parse_finite, parse_float=_parse_finite)
_readable_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_canonical_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":"))


class TooDeep(ValueError):
    """Raised for a value whose lists and objects are nested too deeply."""

    def __init__(self, depth: int = limits.VALUE_DEPTH) -> None:
        super().__init__(f"nested more than {depth} levels deep")


def decode(text: str) -> Any:
    """Parse JSON text. Raises `ValueError` if it is not JSON, holds a non-finite number, or overflows the stack."""
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise TooDeep from None


def encode(value: Any, *, canonical: bool = False, max_depth: int = limits.VALUE_DEPTH) -> str:
    """Write a value as JSON text. Raises `ValueError` for one that could not be sent on.

    With `canonical`, keys are sorted and spaces left out, so that equal values have the same text.
    """
    encoder = _canonical_encoder if canonical else _readable_encoder
    try:
        text = encoder.encode(value)
    except RecursionError:
        raise TooDeep(max_depth) from None
    if not text.isascii():
        text.encode()  # Raises on a lone surrogate.
    # A value is no deeper than it has opening brackets. Counting them is quick, and spares most values the walk.
    if text.count("[") + text.count("{") > max_depth:
        _check_depth(value, max_depth)
    return text


def unquoted(value: object) -> str:
    """Return a string without its quotes, or any other value as JSON."""
    if isinstance(value, str):
        return value
    return encode(value)


def estimate_tokens(value: object) -> int:
    """Estimate the tokens in a value's compact JSON. Four ASCII characters make one, and so does any other one."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    ascii_characters = len(text.encode("ascii", "ignore"))
    other_characters = len(text) - ascii_characters
    return math.ceil(ascii_characters / 4) + other_characters


def _check_depth(value: Any, max_depth: int) -> None:
    for depth, level in enumerate(_levels(value)):
        if depth == max_depth and any(isinstance(item, dict | list) for item in level):
            raise TooDeep(max_depth)


def _levels(value: Any) -> Iterator[list[Any]]:
    """Yield the values at each depth: the value itself, then its children, then theirs."""
    level = [value]
    while level:
        yield level
        children: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                children.extend(item.values())
            elif isinstance(item, list):
                children.extend(item)
        level = children


def byte_length(text: str) -> int:
    """Return the size of a text in UTF-8, without copying it if it is ASCII."""
    if text.isascii():
        return len(text)
    return len(text.encode())


def values_at_most(text: str) -> int:
    """Return a quick upper bound on the number of values in a JSON text."""
    return 1 + text.count(",") + text.count("[") + text.count("{")


def count_values(value: Any) -> int:
    """Count a value and every value inside it."""
    return sum(map(len, _levels(value)))
