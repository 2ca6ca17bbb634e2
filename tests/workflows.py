"""Writes workflows, and the skills that their steps call, into a test's folder."""

import json

from harness import params

ANY = {"default": None}


def flow(home, name, *steps, **manifest):
    return home.write(
        home.skills / name / "skill.json", json.dumps({"description": "A flow.", "steps": steps, **manifest})
    )


def echo(id, value=None, **keys):
    return {"id": id, "skill": "echo", "with": {"value": value}, **keys}


def write_echo_and_fail(home):
    """Write two skills: `echo` returns its value, and `fail` raises a `SkillError`."""
    home.skill("echo", "def run(value=None): return value", parameters=params(value=ANY), tags=["read_only"])
    fail = "from skillrack import SkillError\ndef run(value=None): raise SkillError('No.', 'needs_input', ['value'])"
    home.skill("fail", fail, parameters=params(value=ANY))
    return home
