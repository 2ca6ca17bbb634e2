"""Remembers what workers have said of each NAME.skill.py file, so that it is imported once for each content."""

import contextlib
import hashlib
import json
import math
import os
import time
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from skillrack.files import write_private
from skillrack.problems import Problem
from skillrack.skills.code import Code

Description = list[dict[str, Any]]
"""For each `@skill` function: `function`, `line`, `docstring`, `options`, `parameters`, `returns` and `fault`."""

# Long enough for one reload to use a failure. After that, saving the file tries it again.
_FAILURE_SECONDS = 3
# Raise this when workers come to describe the same code differently.
_FORMAT = "2"


@dataclass(frozen=True)
class _Remembered:
    """What was said of the code with this digest."""

    digest: str
    answer: Description | Problem
    expires_at: float


class DescriptionCache:
    """Descriptions and failures in memory. Descriptions are kept in the state folder too."""

    def __init__(self) -> None:
        self._by_location: dict[str, _Remembered] = {}
        self._skillrack_version = version("skillrack")

    def get(self, code: Code, state_folder: str) -> Description | Problem | None:
        """The description of exactly this code, or why a worker has just failed to give one. None if neither."""
        remembered = self._by_location.get(code.location)
        if remembered and remembered.digest == code.digest and time.monotonic() < remembered.expires_at:
            return remembered.answer
        return self._read_stored(code, state_folder)

    def put(self, code: Code, state_folder: str, answer: Description | Problem) -> None:
        if isinstance(answer, Problem):
            self._by_location[code.location] = _Remembered(code.digest, answer, time.monotonic() + _FAILURE_SECONDS)
            return
        self._by_location[code.location] = _Remembered(code.digest, answer, math.inf)
        with contextlib.suppress(OSError):
            write_private(_file(code, state_folder), json.dumps([self._key(code), answer]))

    def _read_stored(self, code: Code, state_folder: str) -> Description | None:
        try:
            with open(_file(code, state_folder), encoding="utf-8") as file:
                key, stored = json.load(file)
        except (OSError, ValueError, TypeError):
            return None
        if key != self._key(code):
            return None
        description: Description = stored
        return description

    def _key(self, code: Code) -> list[str]:
        # Another release may describe the same code differently.
        return [code.digest, self._skillrack_version, _FORMAT]


def _file(code: Code, state_folder: str) -> str:
    location_hash = hashlib.sha256(os.fsencode(code.location)).hexdigest()[:32]
    return os.path.join(state_folder, "described", f"{location_hash}.json")
