"""What a worker may send. Skill code can write anything to the pipe, so nothing from it is taken on trust."""

import re
import sys
from typing import Any

import jsonschema_rs

from skillrack import jsontext, limits
from skillrack.api.context import Frame


def _object(**members: Any) -> dict[str, Any]:
    return {"type": "object", "properties": members, "required": list(members)}


_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_FLOAT = {"type": "number", "minimum": -sys.float_info.max, "maximum": sys.float_info.max}
_TEXTS = {"type": "array", "items": _TEXT}
_ERROR = _object(code=_TEXT, message=_TEXT)
_ERROR["properties"] = {**_ERROR["properties"], "fields": _TEXTS, "chain": _TEXTS}
_PART = {
    "anyOf": [
        _object(kind={"const": "data"}, data={}),
        _object(kind={"enum": ["image", "audio", "file"]}, data=_TEXT, mime_type=_TEXT, name=_TEXT),
    ]
}
_SHAPES = {
    "started": _object(),
    "cannot_start": _object(reason=_TEXT),
    "ready": _object(),
    "fault": _object(file=_TEXT, line={"type": ["integer", "null"]}, reason=_TEXT),
    "done": {
        "required": ["id"],
        "properties": {"id": _WHOLE, "parts": {"type": "array", "items": _PART, "maxItems": 1000}, "error": False},
        "oneOf": [{"required": ["data"]}, {"required": ["parts"]}],
    },
    "failed": _object(id=_WHOLE, error={**_ERROR, "additionalProperties": False}, retry={}, detail=_TEXT),
    "progress": _object(
        id=_WHOLE, done=_FLOAT, total={**_FLOAT, "type": ["number", "null"]}, message={"type": ["string", "null"]}
    ),
    "stopping": _object(id=_WHOLE, thread=_WHOLE),
    "ask": _object(id=_WHOLE, ask=_WHOLE, name=_TEXT, arguments={"type": "object"}),
}
_VALIDATORS = {kind: jsonschema_rs.Draft202012Validator(shape) for kind, shape in _SHAPES.items()}


def parse_frame(line: bytes | bytearray) -> Frame:
    """Raises `ValueError` for anything that is not a whole, well-formed frame."""
    try:
        frame: Frame = jsontext.decode(line.decode())
    except jsontext.TooDeep as deep:
        if not (done := re.match(rb'{"type":"done","id":([0-9]{1,18}),', line)):
            raise
        error = {"code": "too_large", "message": f"The skill's result is {deep}. Tell its author."}
        frame = {"type": "failed", "id": int(done[1]), "error": error, "retry": False, "detail": ""}
    kind = frame.get("type") if isinstance(frame, dict) else None
    validator = _VALIDATORS.get(kind) if isinstance(kind, str) else None
    if validator is None or not validator.is_valid(frame):
        raise ValueError("not a frame")
    return frame


_FUNCTION = _object(
    function=_TEXT,
    line=_WHOLE,
    docstring=_TEXT,
    fault=_TEXT,
    options={"type": "object"},
    parameters={
        "type": "object",
        "properties": {"properties": {"type": "object", "additionalProperties": {"type": "object"}}},
    },
    returns={"type": ["object", "null"]},
)
_DESCRIPTION = jsonschema_rs.Draft202012Validator({"type": "array", "items": _FUNCTION, "maxItems": 1000})


def is_description(data: Any) -> bool:
    """Whether this is what a worker should say of a *.skill.py file."""
    try:
        jsontext.encode(data, max_depth=limits.MANIFEST_DEPTH)
    except ValueError:
        return False
    return _DESCRIPTION.is_valid(data) and all(entry["function"].isidentifier() for entry in data)
