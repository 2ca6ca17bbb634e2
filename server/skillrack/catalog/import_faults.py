"""Remembers which code failed to import. Only a worker can find that out, and `skillrack list` starts none."""

import contextlib
import hashlib
import json
import os
from dataclasses import replace

from skillrack.files import write_private
from skillrack.problems import Problem
from skillrack.skills.code import Code, syntax_fault
from skillrack.skills.skill import Skill


def _path(state: str, code: Code) -> str:
    return os.path.join(state, "faults", hashlib.sha256(os.fsencode(code.location)).hexdigest()[:32] + ".json")


def known_fault(state: str, skill: Skill) -> Problem | None:
    """What can be said against a skill's code without running it."""
    fault = syntax_fault(skill.code) or _stored(state, skill.code)
    return fault and replace(fault, skill=skill.name)


def _stored(state: str, code: Code) -> Problem | None:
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
        elif _stored(state, code):
            os.unlink(_path(state, code))
