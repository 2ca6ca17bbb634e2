"""Answers a call to a SKILL.md skill: with its instructions, with one of its files, or by running a script."""

import mimetypes
import posixpath
import re
from typing import Any

import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.api.media import Audio, File, Image
from skillrack.catalog.bundled import read_bundled, served_files
from skillrack.catalog.catalog import Catalog
from skillrack.kinds.kind import RunningCall
from skillrack.policy.grants import grant_command
from skillrack.problems import ProblemError, closest_names, printable, show_value
from skillrack.schema.prepare import prepare_parameters
from skillrack.skills.code import Code
from skillrack.skills.requirements import Dependency, collect, from_script_block
from skillrack.skills.skill import Skill
from skillrack.workers.result import Result

_PATH = {"type": "string", "minLength": 1, "maxLength": 1000}
_FILE = {"file": {**_PATH, "description": "A bundled file to read. Leave everything out to get the instructions."}}
_SCRIPT = {
    "script": {**_PATH, "description": "A bundled Python, shell or Node script to run, such as scripts/convert.py."},
    "args": {
        "type": "array",
        "items": {"type": "string", "maxLength": 100_000},
        "maxItems": 1000,
        "description": "The script's arguments, one word each. No shell reads them.",
    },
}
READ_PARAMETERS = prepare_parameters({"properties": _FILE}, warnings=[])
"""The tool's parameters until its scripts are granted."""
RUN_PARAMETERS = prepare_parameters({"properties": _FILE | _SCRIPT}, warnings=[])
"""The tool's parameters once they are."""

# How instructions written for other hosts name the skill's folder.
_SKILL_DIR = re.compile(r"(?:\$\{?(?:CLAUDE_)?SKILL_DIR\}?|\{baseDir\})(?=/|$)")
_MAX_LISTED_FILES = 1000
# Scripts exit with 2 when they were misused, which is the caller's fault.
_BLAMELESS_EXIT_CODES = (0, 2)


async def run_call(call: RunningCall) -> Result:
    """Read in a thread of the server, or pass a script on to the skill's worker."""
    if "script" not in call.arguments:
        return await anyio.to_thread.run_sync(_read, call.skill, call.arguments, call.catalog)

    code, arguments = await anyio.to_thread.run_sync(_prepare_script, call.skill, call.arguments, call.catalog)
    result = await call.run_in_worker(arguments=arguments, code=code)
    # The data has `exit_code`, `stdout` and `stderr`. A failure is a result too, so that the model can read the output.
    if isinstance(result.data, dict) and result.data.get("exit_code") not in _BLAMELESS_EXIT_CODES:
        call.count_as_failed()
        if isinstance(result.data.get("stderr"), str):
            result.data["stderr"] += call.sandbox_hint(result.data["stderr"])
    return result


def _read(skill: Skill, arguments: dict[str, Any], catalog: Catalog) -> Result:
    assert skill.instructions
    if arguments.get("args"):
        raise SkillError("args go with a script. Name one with `script`.", "invalid_arguments", ["script"])
    files = served_files(skill, catalog)
    if "file" in arguments:
        name = _choose_file(skill, "file", arguments["file"], ["SKILL.md", *files])
        if name == "SKILL.md":
            return Result(skill.instructions.text)
        return _as_text_or_media(name, read_bundled(skill, name))

    data = {
        "instructions": skill.instructions.body,
        "files": files[:_MAX_LISTED_FILES],
        "folder": printable(skill.folder),
    }
    if files:
        data["note"] = _how_to_use_files(skill, catalog)
    return Result(data)


def _as_text_or_media(name: str, content: bytes) -> Result:
    try:
        if b"\0" not in content:
            return Result(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        pass
    mime_type = mimetypes.guess_type(name)[0] or File.default_type
    media_class = {"image": Image, "audio": Audio}.get(mime_type.partition("/")[0], File)
    media = media_class(content, mime_type, name=posixpath.basename(name))
    return Result(parts=[media.to_json()])


def _how_to_use_files(skill: Skill, catalog: Catalog) -> str:
    note = "To read one of the files, call this tool with `file`."
    if skill.needs_worker:  # Its scripts are granted.
        return f"{note} To run a script, call it with `script` and `args`; name input files by their full paths."
    if skill.scripts:
        command = grant_command(skill.name, catalog.config)
        return f"{note} Its scripts can be run only after the user has run: {command}"
    return note


def _choose_file(skill: Skill, parameter: str, given: str, choices: list[str]) -> str:
    """The one of `choices` that the caller means. Only these are opened, so no path from a client reaches the disk."""
    path = _SKILL_DIR.sub(".", given.replace("\\", "/"))
    folder_prefix = skill.folder.replace("\\", "/") + "/"
    name = posixpath.normpath(path.removeprefix(folder_prefix))
    if name in choices:
        return name
    advice = "Call it with no arguments for the list."
    similar = closest_names(name, choices, count=3)
    if similar:
        advice = f"Did you mean {' or '.join(similar)}?"
    message = f"{skill.name} has no {parameter} {show_value(given)}. {advice}"
    raise SkillError(message, "invalid_arguments", [parameter])


def _prepare_script(skill: Skill, arguments: dict[str, Any], catalog: Catalog) -> tuple[Code, dict[str, Any]]:
    """The code of the worker that can run the script, and the arguments for its function."""
    if "file" in arguments:
        raise SkillError("Pass either file or script, not both.", "invalid_arguments", ["file", "script"])
    scripts = sorted(set(skill.scripts) & set(served_files(skill, catalog)))
    script = _choose_file(skill, "script", arguments["script"], scripts)
    worker_arguments = {
        "folder": skill.folder,
        "script": script,
        "args": [_script_argument(word, skill) for word in arguments.get("args", [])],
        "secrets": list(skill.manifest.permissions.secrets),
    }
    try:
        return _with_script_dependencies(skill, script), worker_arguments
    except ProblemError as error:
        raise SkillError(f"{script} cannot run until this is mended: {error}", code="unavailable") from None


def _script_argument(word: str, skill: Skill) -> str:
    """One argument, with a leading $SKILL_DIR replaced by the folder."""
    if "\0" in word:
        raise SkillError("A program's argument cannot hold a NUL character.", "invalid_arguments", ["args"])
    variable = _SKILL_DIR.match(word)
    if variable:
        return skill.folder + word[variable.end() :]
    return word


def _with_script_dependencies(skill: Skill, script: str) -> Code:
    """The skill's code, with any packages that this script lists in its own `# /// script` block."""
    dependencies = list(from_script_block(read_bundled(skill, script), skill.code.path(script)))
    if not dependencies:
        return skill.code
    shared = skill.code.requirements
    if shared:
        dependencies += [Dependency(package, shared.file, shared.line) for package in shared.packages]
    return skill.code.with_requirements(collect(dependencies))
