"""Calls to a SKILL.md skill. Reading needs no worker; a script is passed on to one."""

import mimetypes
import posixpath
import re
from dataclasses import replace
from typing import Any

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.api.media import Audio, File, Image
from skillrack.catalog.bundled import read_bundled, served_files
from skillrack.catalog.catalog import Catalog
from skillrack.policy.grants import grant_command
from skillrack.problems import ProblemError, closest_names, printable, show_value
from skillrack.skills.instructions import Instructions
from skillrack.skills.requirements import Dependency, collect, from_script_block
from skillrack.skills.skill import Skill

# How instructions written for other hosts name the skill's folder.
_OWN_FOLDER = re.compile(r"(?:\$\{?(?:CLAUDE_)?SKILL_DIR\}?|\{baseDir\})(?=/|$)")
_LISTED_FILES = 1000
_FILE_BYTES = 5 * limits.MIB


def refuse_scripts(skill: Skill, arguments: Any, catalog: Catalog) -> None:
    """Before validation, which would only call `script` an unknown key."""
    if skill.with_scripts and isinstance(arguments, dict) and arguments.get("script"):
        message = f"{skill.name} may not run its scripts. Ask the user to review them and run: "
        raise SkillError(message + grant_command(skill.name, catalog.config), code="permission_denied")


def read(skill: Skill, arguments: dict[str, Any], catalog: Catalog) -> Frame:
    """In the form of a worker's `done` frame."""
    guide, files = skill.instructions, served_files(skill, catalog)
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


def _note(skill: Skill, guide: Instructions, catalog: Catalog) -> str:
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
        close = closest_names(name, choices, 3)
        advice = f"Did you mean {' or '.join(close)}?" if close else "Call it with no arguments for the list."
        raise SkillError(f"{skill.name} has no {field} {show_value(given)}. {advice}", "invalid_arguments", [field])
    return name


def script_run(skill: Skill, arguments: dict[str, Any], catalog: Catalog) -> tuple[Skill, dict[str, Any]]:
    """The skill with this script's own dependencies added, and the arguments for its worker."""
    assert skill.instructions
    if "file" in arguments:
        raise SkillError("Pass either file or script, not both.", "invalid_arguments", ["file", "script"])
    scripts = sorted({*skill.instructions.scripts} & {*served_files(skill, catalog)})
    name, words = _chosen(skill, "script", arguments["script"], scripts), arguments.get("args", [])
    if any("\0" in word for word in words):
        raise SkillError("A program's argument cannot hold a NUL character.", "invalid_arguments", ["args"])
    words = [skill.folder + word[own.end() :] if (own := _OWN_FOLDER.match(word)) else word for word in words]
    try:
        wanted = list(from_script_block(read_bundled(skill, name), skill.code.path(name)))
        if wanted:
            shared = skill.code.requirements
            wanted += [Dependency(text, shared.file, shared.line) for text in shared.packages] if shared else []
            skill = replace(skill, code=skill.code.needing(collect(wanted)))
    except ProblemError as error:
        raise SkillError(f"{name} cannot run until this is mended: {error}", code="unavailable") from None
    secrets = list(skill.manifest.permissions.secrets)
    return skill, {"folder": skill.folder, "script": name, "args": words, "secrets": secrets}
