"""Holds arguments and results to their schemas, without ever letting a schema stall the server."""

from typing import Any

import anyio
import anyio.to_thread

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.problems import show_value
from skillrack.schema.faults import Fault, find_faults
from skillrack.schema.mend import Effort, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.workers.runner import Runner

_STEPS_ON_THE_LOOP = 10_000
_FAULTS_TOLD = 50


class Invalid(SkillError):
    def __init__(self, message: str, faults: list[Fault]) -> None:
        super().__init__(message, "invalid_arguments", dict.fromkeys(path for path, _ in faults if path))
        self.faults = faults


def encode_arguments(arguments: Any) -> str:
    """The JSON text of arguments that are within the limits."""
    try:
        text = jsontext.encode(arguments)
    except jsontext.TooDeep as error:
        raise SkillError(f"The arguments are {error}. Flatten them.", code="too_large") from None
    except ValueError:
        message = "The arguments hold NaN, an infinity or half of a surrogate pair. Send plain JSON."
        raise SkillError(message, code="invalid_arguments") from None
    if (length := jsontext.byte_length(text)) > limits.ARGUMENT_BYTES:
        sizes = f"The arguments are {limits.size(length)}; the limit is {limits.size(limits.ARGUMENT_BYTES)}."
        raise SkillError(f"{sizes} Put large input in a file in the workspace.", code="too_large")
    if jsontext.values_at_most(text) > limits.ARGUMENT_VALUES < jsontext.count_values(arguments):
        message = f"The arguments hold more than {limits.ARGUMENT_VALUES} values. Send fewer at a time."
        raise SkillError(message, code="too_large")
    return text


class Validator:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    async def arguments(self, name: str, schema: Schema, given: Any) -> tuple[dict[str, Any], str]:
        """The mended arguments and their JSON text."""
        try:
            try:
                mended = schema.mender.mend(given, Effort(_STEPS_ON_THE_LOOP))
            except TooMuchWork:
                mended = await anyio.to_thread.run_sync(schema.mender.mend, given, Effort(4 * limits.ARGUMENT_VALUES))
        except TooMuchWork:
            message = "The arguments are too large once their defaults are filled in. Send fewer at a time."
            raise SkillError(message, code="too_large") from None
        except RecursionError:
            raise SkillError(f"The arguments are {jsontext.TooDeep()}. Flatten them.", code="too_large") from None
        if not isinstance(mended, dict):
            raise SkillError(f"The arguments must be an object, got {show_value(given)}.", code="invalid_arguments")
        text = encode_arguments(mended)
        if faults := await self._faults(name, schema, mended, text):
            message = f"{name} was not run. Correct these arguments and call it again:\n{_told(faults)}"
            raise Invalid(message, faults)
        return mended, text

    async def result(self, name: str, schema: Schema, data: Any, text: str) -> None:
        if faults := await self._faults(name, schema, data, text):
            message = f"{name} ran, but its result does not fit its `returns` schema. Tell its author:\n{_told(faults)}"
            raise SkillError(message, code="invalid_output")

    async def _faults(self, name: str, schema: Schema, value: Any, text: str) -> list[Fault]:
        if schema.is_cheap(text):
            if schema.accepts(value):
                return []
            if schema.is_cheap(text, explaining=True):
                return find_faults(schema, value)
        return await self._runner.find_schema_faults(name, jsontext.encode(schema.json, max_depth=999), text)


def _told(faults: list[Fault]) -> str:
    lines = [f"- {path or 'the value'}: {fault}" for path, fault in faults[:_FAULTS_TOLD]]
    return "\n".join(lines + [f"- and {len(faults) - _FAULTS_TOLD} or more others"] * (len(faults) > _FAULTS_TOLD))
