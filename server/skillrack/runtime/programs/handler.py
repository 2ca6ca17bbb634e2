"""The handler of a SKILL.md skill's worker. The server has checked that the grant allows what each call asks for."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skillrack import limits
from skillrack.api.context import Context
from skillrack.api.errors import SkillError
from skillrack.api.media import File
from skillrack.platforms.current import worker_side
from skillrack.runtime.programs.child import run_child
from skillrack.runtime.programs.environment import child_environment
from skillrack.runtime.programs.interpreters import interpreter_for
from skillrack.runtime.programs.made_files import describe_changes, next_file_time

RUNS_FOLDER = "runs"
"""In the skill's data folder, this holds the working folder of each script that has no lasting one."""
_KEPT_RUNS = 50


def run(action: str, ctx: Context, **arguments: Any) -> Any:
    """Run something, or read a file that the server may not read on the skill's behalf."""
    if action == "read":
        return _read(**arguments)
    return _execute(ctx, **arguments)


def _execute(
    ctx: Context,
    *,
    folder: str,
    workdir: str | None,
    secrets: list[str],
    write: Sequence[dict[str, str]] = (),
    script: str | None = None,
    args: Sequence[str] = (),
    command: str | None = None,
    stdin: str = "",
) -> dict[str, Any]:
    """Write files, then run a script or a command. Returns `exit_code`, `stdout`, `stderr`, `truncated` and `files`.

    `script` is a path below the skill's `folder`. `secrets` names those to put in the environment. With no lasting
    `workdir`, the call gets a new folder.
    """
    program: list[str] | str | None = None
    if script:
        path = os.path.join(folder, *script.split("/"))
        program = [interpreter_for(path), path, *args]
    elif command:
        program = worker_side().shell_command(command)

    with _working_folder(workdir, ctx) as cwd:
        began = next_file_time(cwd)
        for file in write:
            _write(cwd / file["path"], file["text"])
        result: dict[str, Any] = {"exit_code": 0, "stdout": "", "stderr": "", "truncated": False}
        if program:
            result = run_child(program, cwd, child_environment(folder, secrets, ctx), stdin)
        changes = describe_changes(cwd, since=began, known_texts={file["text"] for file in write})
    return result | changes


@contextlib.contextmanager
def _working_folder(lasting: str | None, ctx: Context) -> Iterator[Path]:
    if lasting:
        os.makedirs(lasting, exist_ok=True)
        yield Path(lasting)
        return
    runs = ctx.data_dir / RUNS_FOLDER
    folder = runs / ctx.call_id[:12]
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # If it is empty.
        with contextlib.suppress(OSError):
            oldest_first = sorted(runs.iterdir(), key=os.path.getmtime)
            for old_run in oldest_first[:-_KEPT_RUNS]:
                shutil.rmtree(old_run)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        message = f"cannot write '{path}': {error.strerror}. Any files before it were written, and nothing was run."
        raise SkillError(message, _code_for(error), fields=["write"]) from None


def _read(path: str, within: str | None) -> File:
    """A file's bytes. `within` is the folder that it must really lie in, if the sandbox's limits are not enough."""
    try:
        if within and not Path(path).resolve().is_relative_to(Path(within).resolve()):
            raise FileNotFoundError(errno.ENOENT, "No script has made such a file")
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise OSError(errno.EINVAL, "It is not a file")
        with open(path, "rb") as file:
            content = file.read(limits.SERVED_FILE_BYTES + 1)
    except OSError as error:
        raise SkillError(f"cannot read '{path}': {error.strerror}.", _code_for(error), fields=["file"]) from None
    if len(content) > limits.SERVED_FILE_BYTES:
        message = f"{path} is over {limits.size(limits.SERVED_FILE_BYTES)}, the most that is sent. Make a smaller copy."
        raise SkillError(message, "too_large", fields=["file"])
    return File(content)


def _code_for(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "permission_denied"
    return "invalid_arguments"
