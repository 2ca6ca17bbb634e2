"""Compares what a call gave with what its case in a tests.yaml expects, and words the first mismatch."""

from typing import Any

from skillrack import jsontext
from skillrack.authoring.cases.read import Spec
from skillrack.problems import KeyPath, format_key_path

_MAX_SHOWN_CHARS = 500


def unmet_expectation(spec: Spec, result: dict[str, Any]) -> str | None:
    """Say how a call's result fails a case. Return None if it passes.

    `spec` holds the case's keys. `result` has an `error`, or `data`, or `parts` if the skill returned media.
    """
    error = result.get("error")
    if error:
        return _error_mismatch(spec, error)
    data = result.get("data", result.get("parts"))
    if spec.error:
        return f"expected {spec.error}, got the result {_shown(data)}"
    if "data" in spec.model_fields_set:
        mismatch = _mismatch(spec.data, data, ("data",), exact=True)
        if mismatch:
            return mismatch
    if "contains" in spec.model_fields_set:
        return _mismatch(spec.contains, data, ("data",), exact=False)
    return None


def _error_mismatch(spec: Spec, error: dict[str, Any]) -> str | None:
    if error["code"] != spec.error:
        expected = spec.error or "a result"
        return f"expected {expected}, got {error['code']}: {error['message']}"
    fields = sorted(error.get("fields", ()))
    if spec.fields is not None and sorted(spec.fields) != fields:
        return f"expected fields {list(spec.fields)}, got {fields}"
    return None


def _mismatch(expected: Any, actual: Any, key_path: KeyPath, *, exact: bool) -> str | None:
    """Describe the first place where a value is not as expected, or return None.

    Unless `exact`, an object may have more keys, an array more items and a string more text.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        return _object_mismatch(expected, actual, key_path, exact=exact)
    if isinstance(expected, list) and isinstance(actual, list):
        if not exact:
            return _missing_item(expected, actual, key_path)
        if len(expected) == len(actual):
            return _object_mismatch(dict(enumerate(expected)), dict(enumerate(actual)), key_path, exact=True)
    if _is_match(expected, actual, exact=exact):
        return None
    return f"{format_key_path(key_path)}: expected {_shown(expected)}, got {_shown(actual)}"


def _object_mismatch(expected: dict[Any, Any], actual: dict[Any, Any], key_path: KeyPath, *, exact: bool) -> str | None:
    """Compare two objects, or two arrays that are keyed by their indexes."""
    odd_keys = expected.keys() - actual.keys()
    if exact:
        odd_keys |= actual.keys() - expected.keys()
    if odd_keys:
        key = min(odd_keys)
        fault = "missing" if key in expected else "not expected"
        return f"{format_key_path((*key_path, key))} is {fault}"
    for key in expected:
        mismatch = _mismatch(expected[key], actual[key], (*key_path, key), exact=exact)
        if mismatch:
            return mismatch
    return None


def _missing_item(expected: list[Any], actual: list[Any], key_path: KeyPath) -> str | None:
    """Name the first expected item that no actual item contains. Their order does not matter."""
    for expected_item in expected:
        if all(_mismatch(expected_item, item, key_path, exact=False) for item in actual):
            return f"{format_key_path(key_path)} has no item {_shown(expected_item)}; it is {_shown(actual)}"
    return None


def _is_match(expected: Any, actual: Any, *, exact: bool) -> bool:
    if not exact and isinstance(expected, str) and isinstance(actual, str):
        return expected in actual
    if isinstance(expected, bool) != isinstance(actual, bool):  # To Python, True equals 1.
        return False
    return bool(expected == actual)


def _shown(value: Any) -> str:
    """Return a value as JSON, cut short if it is long."""
    text = jsontext.encode(value, max_depth=999)  # In effect no limit, since the value is only shown.
    if len(text) > _MAX_SHOWN_CHARS:
        return text[:_MAX_SHOWN_CHARS] + "…"
    return text
