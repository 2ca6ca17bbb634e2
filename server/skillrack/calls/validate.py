"""The validate stage of the call path: holds arguments and results to their schemas.

A check that could be slow runs in a thread or a worker, so that no schema or value can stall the server.
"""

from dataclasses import dataclass
from typing import Any

import anyio.to_thread

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.problems import show_value
from skillrack.schema.faults import Fault, find_faults
from skillrack.schema.normalize import StepBudget, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.workers.runner import Runner

# How much work filling in defaults may take: first on the event loop and then, if that was too little, in a thread.
_STEPS_ON_THE_LOOP = 10_000
_STEPS_IN_A_THREAD = 4 * limits.ARGUMENT_VALUES
_MAX_LISTED_FAULTS = 50
# A prepared schema has its own limits, which allow more nesting than a value may have.
_SCHEMA_JSON_DEPTH = 999


@dataclass(slots=True)
class ValidArguments:
    """Arguments that fit their schema, with its defaults filled in."""

    values: dict[str, Any]
    json: str
    """The same as JSON text, which is what a worker is sent."""


class InvalidArguments(SkillError):
    """Arguments that do not fit their schema."""

    def __init__(self, message: str, faults: list[Fault]) -> None:
        fields = dict.fromkeys(path for path, _ in faults if path)
        super().__init__(message, "invalid_arguments", fields)
        self.faults = faults
        """Each is a field's path, and what is wrong with it."""


def encode_arguments(arguments: Any) -> str:
    """The arguments as JSON text. Raises `SkillError` if they are not plain JSON, or are past a limit."""
    try:
        text = jsontext.encode(arguments)
    except jsontext.TooDeep as error:
        raise SkillError(f"The arguments are {error}. Flatten them.", code="too_large") from None
    except ValueError:
        message = "The arguments hold NaN, an infinity or half of a surrogate pair. Send plain JSON."
        raise SkillError(message, code="invalid_arguments") from None

    length = jsontext.byte_length(text)
    if length > limits.ARGUMENT_BYTES:
        sizes = f"The arguments are {limits.size(length)}; the limit is {limits.size(limits.ARGUMENT_BYTES)}."
        raise SkillError(f"{sizes} Put large input in a file in the workspace.", code="too_large")
    may_have_too_many = jsontext.values_at_most(text) > limits.ARGUMENT_VALUES  # Far quicker than counting.
    if may_have_too_many and jsontext.count_values(arguments) > limits.ARGUMENT_VALUES:
        message = f"The arguments hold more than {limits.ARGUMENT_VALUES} values. Send fewer at a time."
        raise SkillError(message, code="too_large")
    return text


class Validator:
    """Checks values for a skill of a given name. Each method raises `SkillError` with every fault that it finds."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    async def check_arguments(self, name: str, schema: Schema, given: Any) -> ValidArguments:
        """Fill in defaults, decode JSON that was sent as a string, and check the outcome."""
        values = await _normalized(given, schema)
        if not isinstance(values, dict):
            raise SkillError(f"The arguments must be an object, got {show_value(given)}.", code="invalid_arguments")
        text = encode_arguments(values)
        faults = await self._find_faults(name, schema, values, text)
        if faults:
            message = f"{name} was not run. Correct these arguments and call it again:\n{_listed(faults)}"
            raise InvalidArguments(message, faults)
        return ValidArguments(values, text)

    async def check_result(self, name: str, schema: Schema, data: Any, data_json: str) -> None:
        faults = await self._find_faults(name, schema, data, data_json)
        if faults:
            message = f"{name} ran, but its result does not fit its `returns` schema. Tell its author:"
            raise SkillError(f"{message}\n{_listed(faults)}", code="invalid_output")

    async def _find_faults(self, name: str, schema: Schema, value: Any, text: str) -> list[Fault]:
        """Check in the server if that is sure to be quick, and else in a worker, which can be killed."""
        if schema.is_cheap(text):
            if schema.accepts(value):
                return []
            if schema.is_cheap(text, explaining=True):
                return find_faults(schema, value)
        schema_json = jsontext.encode(schema.json, max_depth=_SCHEMA_JSON_DEPTH)
        return await self._runner.find_schema_faults(name, schema_json, text)


async def _normalized(given: Any, schema: Schema) -> Any:
    """The arguments with defaults filled in and JSON strings decoded. Large ones get a thread."""
    try:
        try:
            return schema.normalizer.normalize(given, StepBudget(_STEPS_ON_THE_LOOP))
        except TooMuchWork:
            return await anyio.to_thread.run_sync(schema.normalizer.normalize, given, StepBudget(_STEPS_IN_A_THREAD))
    except TooMuchWork:
        message = "The arguments are too large once their defaults are filled in. Send fewer at a time."
        raise SkillError(message, code="too_large") from None
    except RecursionError:
        raise SkillError(f"The arguments are {jsontext.TooDeep()}. Flatten them.", code="too_large") from None


def _listed(faults: list[Fault]) -> str:
    lines = [f"- {path or 'the value'}: {fault}" for path, fault in faults[:_MAX_LISTED_FAULTS]]
    if len(faults) > _MAX_LISTED_FAULTS:
        lines.append(f"- and {len(faults) - _MAX_LISTED_FAULTS} or more others")
    return "\n".join(lines)
