"""Answers a call that runs nothing: with the skill's instructions, a bundled file, or a file that a call made."""

import base64
import mimetypes
import os

import anyio.to_thread

from skillrack.api.media import Audio, File, Image
from skillrack.catalog.bundled import read_bundled, served_files
from skillrack.kinds.kind import RunningCall
from skillrack.kinds.markdown.notes import note_with_shell, note_without_shell
from skillrack.kinds.markdown.paths import bundled_name, choose_file, expand, lasting_workdir
from skillrack.paths import is_within
from skillrack.problems import printable
from skillrack.runtime.programs.handler import RUNS_FOLDER
from skillrack.workers.result import Result

_MAX_LISTED_FILES = 1000


def instructions_of(call: RunningCall) -> Result:
    """The answer to a call with no arguments. This reads the disk, so run it in a thread."""
    skill = call.skill
    assert skill.instructions
    files = served_files(skill, call.catalog)
    data = {
        "instructions": skill.instructions.body,
        "files": files[:_MAX_LISTED_FILES],
        "folder": printable(skill.folder),
    }
    workdir = lasting_workdir(call.plan)
    if workdir:
        data["workdir"] = printable(workdir)
        data["note"] = note_with_shell(call, workdir)
    elif files:
        data["note"] = note_without_shell(call)
    return Result(data)


async def file_of(call: RunningCall, given: str) -> Result:
    """The bundled file of this name or, if there is none, the one that a call made."""
    skill = call.skill
    assert skill.instructions
    bundled = ["SKILL.md", *await anyio.to_thread.run_sync(served_files, skill, call.catalog)]
    if bundled_name(skill, given) not in bundled:
        arguments = _arguments_to_read(call, given)
        if arguments:
            return await _read_in_worker(call, arguments)

    name = choose_file(skill, "file", given, bundled)
    if name == "SKILL.md":
        return Result(skill.instructions.text)
    return _as_text_or_media(name, await anyio.to_thread.run_sync(read_bundled, skill, name))


def _arguments_to_read(call: RunningCall, given: str) -> dict[str, str | None] | None:
    """What to ask the worker for, if it may read this path for the caller.

    With a shell, that is whatever a command could read. With scripts alone, it is what they left in their folders.
    """
    data_dir = call.plan.program.data_dir
    if data_dir is None:  # It has no worker.
        return None
    path = expand(given, call.plan, "file")
    workdir = lasting_workdir(call.plan)
    if workdir:
        return {"path": os.path.join(workdir, path), "within": None}
    runs = os.path.join(data_dir, RUNS_FOLDER)
    if is_within(path, runs):
        return {"path": path, "within": runs}
    return None


async def _read_in_worker(call: RunningCall, arguments: dict[str, str | None]) -> Result:
    """The worker opens the file, so that a link which a command made leads only where the skill may go."""
    result = await call.run_in_worker(arguments={"action": "read", **arguments})
    assert result.parts
    return _as_text_or_media(str(arguments["path"]), base64.b64decode(result.parts[0]["data"]))


def _as_text_or_media(path: str, content: bytes) -> Result:
    try:
        if b"\0" not in content:
            return Result(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        pass
    mime_type = mimetypes.guess_type(path)[0] or File.default_type
    media_class = {"image": Image, "audio": Audio}.get(mime_type.partition("/")[0], File)
    media = media_class(content, mime_type, name=os.path.basename(path))
    return Result(parts=[media.to_json()])
