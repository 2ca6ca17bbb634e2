"""Strict JSON: no NaN, no lone surrogates, bounded depth."""

import json
import math
from collections.abc import Iterator
from typing import Any

from skillrack import limits


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_decoder = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)
_readable = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_canonical = json.JSONEncoder(ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":"))


class TooDeep(ValueError):
    def __init__(self, depth: int = limits.VALUE_DEPTH) -> None:
        super().__init__(f"nested more than {depth} levels deep")


def decode(text: str) -> Any:
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise TooDeep from None


def encode(value: Any, *, canonical: bool = False, max_depth: int = limits.VALUE_DEPTH) -> str:
    """Raises `ValueError` for whatever could not be sent on. Equal values have the same canonical text."""
    try:
        text = (_canonical if canonical else _readable).encode(value)
    except RecursionError:
        raise TooDeep(max_depth) from None
    if not text.isascii():
        text.encode()
    if text.count("[") + text.count("{") > max_depth:
        for depth, level in enumerate(_levels(value)):
            if depth == max_depth and any(isinstance(item, dict | list) for item in level):
                raise TooDeep(max_depth)
    return text


def _levels(value: Any) -> Iterator[list[Any]]:
    level = [value]
    while level:
        yield level
        nests = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = [item for nest in nests for item in nest]


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def values_at_most(text: str) -> int:
    """A quick upper bound on the number of values in a JSON text."""
    return 1 + text.count(",") + text.count("[") + text.count("{")


def count_values(value: Any) -> int:
    return sum(map(len, _levels(value)))
