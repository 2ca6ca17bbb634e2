"""Turns what a handler returns into JSON."""

import enum
import json
import os
import sys
from collections.abc import Mapping
from typing import Any, cast

from skillrack.api.media import Media
from skillrack.runtime.messages import DataPart, Done, DoneWithData, DoneWithParts, MediaPart, Part

# Classes, by module.
_SENT_AS_TEXT = {
    "decimal": ["Decimal"],
    "uuid": ["UUID"],
    "ipaddress": ["IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network"],
    "pydantic.networks": ["AnyUrl"],
}


def _is(value: object, module: str, *names: str) -> bool:
    """`isinstance` for classes of a module, without importing it. If it is not loaded, no value has its classes."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def _plain(value: Any) -> Any:
    """A stand-in that is nearer to JSON, for a value that the encoder does not know. Raises `TypeError` if none is."""
    if _is(value, "datetime", "date", "time"):
        return value.isoformat()
    if _is(value, "datetime", "timedelta"):
        return value.total_seconds()
    if any(_is(value, module, *names) for module, names in _SENT_AS_TEXT.items()):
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
    return _plain_object(value)


def _plain_object(value: Any) -> Any:
    """The same for a dataclass, a pydantic model or a numpy value."""
    if hasattr(type(value), "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        return {field.name: getattr(value, field.name) for field in fields}
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Media):
        raise TypeError("media must be the whole result or an item of a returned list")
    reason = f"a value of type {type(value).__name__} is not JSON data"
    if isinstance(value, bytes | bytearray):
        reason += "; wrap bytes in Image, Audio or File"
    raise TypeError(reason)


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def _with_plain_keys(value: Any) -> Any:
    """A copy in which the keys of dicts are converted too."""
    if isinstance(value, dict):
        return {_with_plain_keys(key): _with_plain_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_plain_keys, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return _with_plain_keys(_plain(value))


def encode(message: Mapping[str, Any]) -> bytes:
    """One line of JSON. Raises `TypeError`, `ValueError` or `RecursionError` for what JSON cannot hold."""
    try:
        text = _encoder.encode(message)
    except TypeError:  # The encoder converts values but not keys, such as the dates of a table by day.
        text = _encoder.encode(_with_plain_keys(message))
    # "replace": the name of a file that is not UTF-8 holds lone surrogates, which no client can take.
    return text.encode("utf-8", "replace") + b"\n"


def as_mapping(value: object) -> dict[str, Any] | None:
    """A new dict with the members of a mapping, a dataclass or a pydantic model. None for any other value."""
    try:
        plain = _plain(value)
    except TypeError:
        return None
    return plain if isinstance(plain, dict) else None


def done_message(job_id: int, value: object) -> Done:
    """The message that carries a handler's return value: as data or, if it has media, as parts."""
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, Media) for item in items):
        return DoneWithParts(type="done", id=job_id, parts=[_part(item) for item in items])
    return DoneWithData(type="done", id=job_id, data=value)


def _part(item: object) -> Part:
    if isinstance(item, Media):
        return cast(MediaPart, item.to_json())
    return DataPart(kind="data", data=item)
