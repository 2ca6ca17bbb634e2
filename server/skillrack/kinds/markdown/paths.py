"""Reads the paths in a call to a SKILL.md skill, and chooses its working folder."""

import os
import posixpath
import re

from skillrack.api.errors import SkillError
from skillrack.paths import is_within
from skillrack.problems import closest_names, show_value
from skillrack.skills.skill import Skill
from skillrack.workers.plan import Plan

# How instructions written for other hosts name the skill's folder.
_SKILL_DIR = re.compile(r"(?:\$\{?(?:CLAUDE_)?SKILL_DIR\}?|\{baseDir\})(?=/|$)")
_WORKSPACE = "${workspace}"
_OWN_WORKDIR = "work"


def lasting_workdir(plan: Plan) -> str | None:
    """Where a skill with a shell starts each call: in the workspace if it may write there, else in its own folder."""
    if not plan.skill.has_shell:
        return None
    workspace = plan.config.workspace
    if any(is_within(os.path.realpath(workspace), writable) for writable in plan.access.held.write):
        return workspace
    assert plan.program.data_dir
    return os.path.join(plan.program.data_dir, _OWN_WORKDIR)


def expand(word: str, plan: Plan, parameter: str) -> str:
    """A path or an argument, with a leading $SKILL_DIR and each ${workspace} replaced by its folder."""
    refuse_nul(word, parameter)
    word = word.replace(_WORKSPACE, plan.config.workspace)
    variable = _SKILL_DIR.match(word)
    if variable:
        return plan.skill.folder + word[variable.end() :]
    return word


def refuse_nul(text: str, parameter: str) -> None:
    if "\0" in text:
        raise SkillError("A path or a command line cannot hold a NUL character.", "invalid_arguments", [parameter])


def bundled_name(skill: Skill, given: str) -> str:
    """A path from a client, in the spelling of the skill's list of files."""
    path = _SKILL_DIR.sub(".", given.replace("\\", "/"))
    folder_prefix = skill.folder.replace("\\", "/") + "/"
    return posixpath.normpath(path.removeprefix(folder_prefix))


def choose_file(skill: Skill, parameter: str, given: str, choices: list[str]) -> str:
    """The one of `choices` that the caller means. The server opens only these, and never a path from a client."""
    name = bundled_name(skill, given)
    if name in choices:
        return name
    advice = "Call it with no arguments for the list."
    similar = closest_names(name, choices, count=3)
    if similar:
        advice = f"Did you mean {' or '.join(similar)}?"
    message = f"{skill.name} has no {parameter} {show_value(given)}. {advice}"
    raise SkillError(message, "invalid_arguments", [parameter])
