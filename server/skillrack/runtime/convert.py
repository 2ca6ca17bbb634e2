"""Turns what a handler returns into JSON."""

import enum
import json
import os
import sys
from typing import Any

from skillrack.api.media import Media


def _is(value: object, module: str, *names: str) -> bool:
    """isinstance without the import: no value has a class from a module that was never loaded."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in names))


def _plain(value: Any) -> Any:
    if _is(value, "datetime", "date", "time"):
        return value.isoformat()
    if _is(value, "datetime", "timedelta"):
        return value.total_seconds()
    if _is(value, "decimal", "Decimal") or _is(value, "uuid", "UUID"):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if _is(value, "collections.abc", "Mapping"):
        return dict(value)
    if _is(value, "collections.abc", "MappingView") or _is(value, "collections", "deque"):
        return list(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in sys.modules["dataclasses"].fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Media):
        raise TypeError("media must be the whole result or an item of a returned list")
    hint = "; wrap bytes in Image, Audio or File" if isinstance(value, bytes | bytearray) else ""
    raise TypeError(f"a value of type {type(value).__name__} is not JSON data{hint}")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {_with_plain_keys(key): _with_plain_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_plain_keys, value))
    return value if value is None or isinstance(value, str | int | float) else _with_plain_keys(_plain(value))


def encode(frame: dict[str, Any]) -> bytes:
    try:
        text = _encoder.encode(frame)
    except TypeError:  # The encoder converts values but not keys, such as the dates of a table by day.
        text = _encoder.encode(_with_plain_keys(frame))
    # "replace": the name of a file that is not UTF-8 holds lone surrogates, which no client can take.
    return text.encode("utf-8", "replace") + b"\n"


def result_members(value: object) -> dict[str, Any]:
    """`{"data": ...}`, or `{"parts": [...]}` when the handler returned media."""
    items = value if isinstance(value, list | tuple) else [value]
    if not any(isinstance(item, Media) for item in items):
        return {"data": value}
    return {"parts": [item.to_json() if isinstance(item, Media) else {"kind": "data", "data": item} for item in items]}
