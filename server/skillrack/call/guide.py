"""Calls to a SKILL.md skill. Reading needs no worker; a script is passed on to one."""

import mimetypes
import os
import posixpath
import re
from dataclasses import replace
from typing import Any

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.api.media import Audio, File, Image
from skillrack.load.catalog import Catalog
from skillrack.load.forms.markdown import is_bundled
from skillrack.load.places import ancestors
from skillrack.load.requirements import Wanted, collect, from_script_block
from skillrack.load.skill import Guide, Skill
from skillrack.policy.grants import grant_command
from skillrack.problems import ProblemError, nearest, printable, shown

# How instructions written for other hosts name the skill's folder.
_OWN_FOLDER = re.compile(r"(?:\$\{?(?:CLAUDE_)?SKILL_DIR\}?|\{baseDir\})(?=/|$)")
_LISTED_FILES = 1000
_FILE_BYTES = 5 * limits.MIB


def served_files(skill: Skill, catalog: Catalog) -> list[str]:
    """The config, a secret file or another skill can lie in a skill's folder, and is no part of it."""
    assert skill.guide
    folder, places = os.path.realpath(skill.folder), catalog.places

    def is_own(name: str) -> bool:
        steps = ancestors(os.path.realpath(os.path.join(folder, name)))
        return folder in steps and places.private.isdisjoint(steps[: steps.index(folder)])

    return list(filter(is_own, skill.guide.files))


def read_bundled(skill: Skill, name: str) -> bytes:
    """`name` is one of `served_files`."""
    path = skill.code.path(name)
    try:
        if not is_bundled(path, skill.folder) or not os.path.isfile(path):
            raise FileNotFoundError
        with open(path, "rb") as file:
            content = file.read(_FILE_BYTES + 1)
    except OSError:
        raise SkillError(f"{name} cannot be read now. Call the skill again for its files.", "unavailable") from None
    if len(content) > _FILE_BYTES:
        raise SkillError(f"{name} is over {limits.size(_FILE_BYTES)}, the most that is sent.", "too_large", ["file"])
    return content


def refuse_scripts(skill: Skill, arguments: Any, catalog: Catalog) -> None:
    """Before validation, which would only call `script` an unknown key."""
    if skill.scripted and isinstance(arguments, dict) and arguments.get("script"):
        message = f"{skill.name} may not run its scripts. Ask the user to review them and run: "
        raise SkillError(message + grant_command(skill.name, catalog.config), code="permission_denied")


def read(skill: Skill, arguments: dict[str, Any], catalog: Catalog) -> Frame:
    """In the form of a worker's `done` frame."""
    guide, files = skill.guide, served_files(skill, catalog)
    assert guide
    if arguments.get("args"):
        raise SkillError("args go with a script. Name one with `script`.", "invalid_arguments", ["script"])
    if "file" not in arguments:
        data = {"instructions": guide.body, "files": files[:_LISTED_FILES], "folder": printable(skill.folder)}
        return {"data": data | ({"note": _note(skill, guide, catalog)} if files else {})}
    name = _chosen(skill, "file", arguments["file"], ["SKILL.md", *files])
    if name == "SKILL.md":
        return {"data": guide.text}
    content = read_bundled(skill, name)
    try:
        if b"\0" not in content:
            return {"data": content.decode("utf-8-sig")}
    except UnicodeDecodeError:
        pass
    mime_type = mimetypes.guess_type(name)[0] or File.default_type
    media = {"image": Image, "audio": Audio}.get(mime_type.partition("/")[0], File)
    return {"parts": [media(content, mime_type, name=posixpath.basename(name)).to_json()]}


def _note(skill: Skill, guide: Guide, catalog: Catalog) -> str:
    note = "To read one of the files, call this tool with `file`."
    if skill.needs_worker:
        return f"{note} To run a script, call it with `script` and `args`; name input files by their full paths."
    grant = grant_command(skill.name, catalog.config)
    return f"{note} Its scripts can be run only after the user has run: {grant}" if guide.scripts else note


def _chosen(skill: Skill, field: str, given: str, choices: list[str]) -> str:
    """Only a name from the list is ever opened, so no path that a client sends reaches the disk."""
    path = _OWN_FOLDER.sub(".", given.replace("\\", "/"))
    name = posixpath.normpath(path.removeprefix(skill.folder.replace("\\", "/") + "/"))
    if name not in choices:
        close = nearest(name, choices, 3)
        advice = f"Did you mean {' or '.join(close)}?" if close else "Call it with no arguments for the list."
        raise SkillError(f"{skill.name} has no {field} {shown(given)}. {advice}", "invalid_arguments", [field])
    return name


def script_run(skill: Skill, arguments: dict[str, Any], catalog: Catalog) -> tuple[Skill, dict[str, Any]]:
    """The skill with this script's own dependencies added, and the arguments for its worker."""
    assert skill.guide
    if "file" in arguments:
        raise SkillError("Pass either file or script, not both.", "invalid_arguments", ["file", "script"])
    scripts = sorted({*skill.guide.scripts} & {*served_files(skill, catalog)})
    name, words = _chosen(skill, "script", arguments["script"], scripts), arguments.get("args", [])
    if any("\0" in word for word in words):
        raise SkillError("A program's argument cannot hold a NUL character.", "invalid_arguments", ["args"])
    words = [skill.folder + word[own.end() :] if (own := _OWN_FOLDER.match(word)) else word for word in words]
    try:
        wanted = list(from_script_block(read_bundled(skill, name), skill.code.path(name)))
        if wanted:
            shared = skill.code.requirements
            wanted += [Wanted(text, shared.file, shared.line) for text in shared.packages] if shared else []
            skill = replace(skill, code=skill.code.needing(collect(wanted)))
    except ProblemError as error:
        raise SkillError(f"{name} cannot run until this is mended: {error}", code="unavailable") from None
    secrets = list(skill.manifest.permissions.secrets)
    return skill, {"folder": skill.folder, "script": name, "args": words, "secrets": secrets}
