"""Encodes the server's messages as lines of JSON (frames), and checks the lines that come from a worker.

Skill code can write anything to the pipe, so nothing from it is taken on trust. Each line must fit the JSON Schema that
is derived here from its definition in `runtime/messages.py`.
"""

import json
import re
import sys
import types
import typing
from typing import Annotated, Any, Literal, Never, NotRequired, cast

import jsonschema_rs

from skillrack import jsontext, limits
from skillrack.api.context import CallDetails
from skillrack.runtime.messages import (
    Cancel,
    Error,
    Failed,
    FromWorker,
    ModuleDescription,
    NestedOutcome,
    Resume,
    Start,
)

_START_OF_DONE = re.compile(rb'{"type":"done","id":([0-9]{1,18}),')
_SIMPLE_SCHEMAS: dict[Any, Any] = {
    Any: True,
    Never: False,
    types.NoneType: {"type": "null"},
    str: {"type": "string"},
    int: {"type": "integer"},
    # JSON allows whole numbers that are too large for a float.
    float: {"type": "number", "minimum": -sys.float_info.max, "maximum": sys.float_info.max},
}


def encode_frame(message: Start | Cancel | NestedOutcome | Resume) -> bytes:
    return json.dumps(message).encode() + b"\n"


def encode_call(job_id: int, details: CallDetails, arguments_json: str) -> bytes:
    """A `Call` message. The arguments may be large and are JSON text already, so that is spliced in as it is."""
    return f'{{"type":"call","id":{job_id},"details":{json.dumps(details)},"arguments":{arguments_json}}}\n'.encode()


def parse_frame(line: bytes | bytearray) -> FromWorker:
    """The message in a line from a worker. Raises `ValueError` for anything but a whole, well-formed one."""
    try:
        message = jsontext.decode(line.decode())
    except jsontext.TooDeep as too_deep:
        done = _START_OF_DONE.match(line)
        if not done:
            raise
        # An honest worker can send a result that is nested too deeply, so that fails the call and spares the worker.
        error = Error(code="too_large", message=f"The skill's result is {too_deep}. Tell its author.")
        return Failed(type="failed", id=int(done[1]), error=error, retry=False, detail="")
    if isinstance(message, dict) and isinstance(message.get("type"), str):
        for validator in _VALIDATORS.get(message["type"], ()):
            if validator.is_valid(message):
                return cast(FromWorker, message)
    raise ValueError("not a frame")


def is_description(data: Any) -> bool:
    """Whether this is what a worker should say of a *.skill.py file."""
    try:
        jsontext.encode(data, max_depth=limits.MANIFEST_DEPTH)
    except ValueError:
        return False
    return _DESCRIPTION_VALIDATOR.is_valid(data) and all(entry["function"].isidentifier() for entry in data)


def _schema_of(hint: Any) -> Any:
    """The JSON Schema for one of the type hints that messages are defined with."""
    if typing.is_typeddict(hint):
        members = {name: _schema_of(member) for name, member in hint.__annotations__.items()}
        return {"type": "object", "properties": members, "required": sorted(hint.__required_keys__)}
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if origin is NotRequired:
        return _schema_of(arguments[0])
    if origin is Annotated:
        inner, keywords = arguments
        return _schema_of(inner) | keywords
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is types.UnionType or origin is typing.Union:
        return {"anyOf": [_schema_of(option) for option in arguments]}
    if origin is list:
        return {"type": "array", "items": _schema_of(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema_of(arguments[1])}
    return _SIMPLE_SCHEMAS[hint]


def _validators_by_type() -> dict[str, list[jsonschema_rs.Draft202012Validator]]:
    """For each value of a message's `type`, a validator for each form that it can take."""
    validators: dict[str, list[jsonschema_rs.Draft202012Validator]] = {}
    for definition in typing.get_args(FromWorker):
        [name] = typing.get_args(definition.__annotations__["type"])
        validator = jsonschema_rs.Draft202012Validator(_schema_of(definition))
        validators.setdefault(name, []).append(validator)
    return validators


_VALIDATORS = _validators_by_type()
_DESCRIPTION_VALIDATOR = jsonschema_rs.Draft202012Validator(_schema_of(ModuleDescription))
