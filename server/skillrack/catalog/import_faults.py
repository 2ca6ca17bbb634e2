"""Remembers in the state folder which code failed to import.

Only a worker can find that out, and commands such as `skillrack list` start none.
"""

import contextlib
import hashlib
import json
import os
from dataclasses import replace

from skillrack.files import write_private
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill


def known_fault(state_folder: str, skill: Skill) -> Problem | None:
    """What is known to be wrong with a skill's code without running it: a syntax error, or a stored failure."""
    fault = skill.code.syntax_fault or stored_fault(state_folder, skill.code)
    if fault is None:
        return None
    return replace(fault, skill=skill.name)


def store_fault(state_folder: str, code: Code, problem: Problem | None) -> None:
    """Record why this code failed to import or, with None, that it imports."""
    file = _file(state_folder, code)
    with contextlib.suppress(OSError):
        if problem:
            write_private(file, json.dumps({"digest": code.digest, "problem": problem.to_json()}))
        elif stored_fault(state_folder, code):
            os.unlink(file)


def stored_fault(state_folder: str, code: Code) -> Problem | None:
    """Why exactly this code failed to import when that was last tried, if it did."""
    try:
        with open(_file(state_folder, code), encoding="utf-8") as file:
            stored = json.load(file)
        if stored["digest"] != code.digest:  # The code has been edited since.
            return None
        return Problem(**stored["problem"])
    except (OSError, ValueError, LookupError, TypeError):
        return None  # It is only a cache: the next call finds the fault again.


def _file(state_folder: str, code: Code) -> str:
    location_hash = hashlib.sha256(os.fsencode(code.location)).hexdigest()[:32]
    return os.path.join(state_folder, "faults", f"{location_hash}.json")
