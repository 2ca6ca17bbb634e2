"""Remembers which code failed to import. Only a worker can find that out, and `skillrack list` starts none."""

import contextlib
import hashlib
import json
import os

from skillrack.files import write_private
from skillrack.load.code import Code
from skillrack.problems import Problem


def _path(state: str, code: Code) -> str:
    return os.path.join(state, "faults", hashlib.sha256(os.fsencode(code.folder)).hexdigest()[:32] + ".json")


def stored_fault(state: str, code: Code) -> Problem | None:
    try:
        with open(_path(state, code), encoding="utf-8") as file:
            stored = json.load(file)
        return Problem(**stored["problem"]) if stored["digest"] == code.digest else None
    except (OSError, ValueError, LookupError, TypeError):
        return None  # It is a cache: the next call finds the fault again.


def store_fault(state: str, code: Code, problem: Problem | None) -> None:
    """`None` records that this code imports."""
    with contextlib.suppress(OSError):
        if problem:
            write_private(_path(state, code), json.dumps({"digest": code.digest, "problem": problem.to_json()}))
        elif stored_fault(state, code):
            os.unlink(_path(state, code))
