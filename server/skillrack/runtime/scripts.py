"""The handler of a SKILL.md skill's worker: runs one bundled script as a child, which inherits the confinement."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from skillrack import limits
from skillrack.api.context import Context
from skillrack.api.errors import SkillError
from skillrack.platforms.current import worker_side

INTERPRETERS = {".py": "python", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
"""By the suffix of a script."""
_SHEBANGS = {"python": rb"\bpython|\buv run\b", "node": rb"\bnode\b", "bash": rb"\b(ba|da)?sh\b"}
_MAX_OUTPUT_BYTES = 64 * limits.KIB
_MAX_TEXT_BYTES_PER_FILE = 16 * limits.KIB
_MAX_TEXT_BYTES = 64 * limits.KIB
_MAX_LISTED_FILES = 200
_KEPT_RUNS = 50


def run(folder: str, script: str, args: list[str], secrets: list[str], ctx: Context) -> dict[str, Any]:
    """Run a script in a new working folder. Returns `exit_code`, `stdout`, `stderr`, `truncated` and `files`.

    `script` is a path below the skill's `folder`. `secrets` names those to put in the script's environment.
    """
    runs = ctx.data_dir / "runs"
    working_folder = runs / ctx.call_id[:12]
    working_folder.mkdir(parents=True)
    variables = _environment(folder, secrets, ctx)
    path = os.path.join(folder, *script.split("/"))
    try:
        result = _run_command([_interpreter(path), path, *args], working_folder, variables)
        result["files"] = _describe_files(working_folder)
        return result
    finally:
        with contextlib.suppress(OSError):
            working_folder.rmdir()  # If it is empty.
        with contextlib.suppress(OSError):
            oldest_first = sorted(runs.iterdir(), key=os.path.getmtime)
            for old_run in oldest_first[:-_KEPT_RUNS]:
                shutil.rmtree(old_run)


def _environment(folder: str, secrets: list[str], ctx: Context) -> dict[str, str]:
    variables = dict(os.environ)
    for name in secrets:
        variables[name] = ctx.secret(name)
    python_path = folder
    packages = os.environ.get("PYTHONPATH")
    if packages:
        python_path = packages + os.pathsep + folder
    return variables | {
        "SKILL_DIR": folder,
        "WORKSPACE": str(ctx.workspace),
        "PYTHONPATH": python_path,
        "PATH": worker_side().search_path(),
        "PYTHONUTF8": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _interpreter(path: str) -> str:
    """The program that runs a script, going by its suffix or else by its first line."""
    with open(path, "rb") as file:
        first_line = file.readline(200)
    suffix = os.path.splitext(path)[1].lower()
    name = INTERPRETERS.get(suffix) or _named_in_shebang(first_line)
    if name is None:
        raise SkillError("That is no Python, shell or Node script.", code="invalid_arguments", fields=["script"])
    if name == "bash" and first_line.endswith(b"\r\n"):
        raise SkillError("The script has Windows line endings (CRLF), which bash cannot run. Save it with LF.")
    program = sys.executable if name == "python" else worker_side().find_program(name)
    if not program:
        raise SkillError(f"The script needs {name}, which is not installed. Tell the user.", code="unavailable")
    return program


def _named_in_shebang(first_line: bytes) -> str | None:
    if first_line.startswith(b"#!"):
        for name, pattern in _SHEBANGS.items():
            if re.search(pattern, first_line):
                return name
    return None


def _run_command(command: list[str], cwd: Path, variables: dict[str, str]) -> dict[str, Any]:
    child, tree = worker_side().start_script(
        command, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        stdout = _CappedOutput(child.stdout)
        stderr = _CappedOutput(child.stderr)
        exit_code = _wait(child)
    finally:
        tree.kill()  # Whatever it left running.
    return {
        "exit_code": exit_code,
        "stdout": stdout.text(),
        "stderr": stderr.text(),
        "truncated": stdout.is_cut or stderr.is_cut,
    }


def _wait(child: subprocess.Popen[bytes]) -> int:
    """Wait for the exit code in short steps, since a cancellation reaches this thread only between lines."""
    exit_codes: SimpleQueue[int] = SimpleQueue()
    threading.Thread(target=lambda: exit_codes.put(child.wait()), daemon=True).start()
    while True:
        with contextlib.suppress(Empty):
            return exit_codes.get(timeout=0.05)


class _CappedOutput:
    """Reads a pipe to its end on a thread, and keeps the start of it."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        self._kept = b""
        self.is_cut = False
        self._thread = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self._thread.start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                if not self.is_cut:
                    self._kept += chunk
                    self.is_cut = len(self._kept) > _MAX_OUTPUT_BYTES

    def text(self) -> str:
        self._thread.join(timeout=1)  # Something that the script left running may hold the pipe open.
        kept = self._kept[:_MAX_OUTPUT_BYTES]
        if self.is_cut:  # Cut at the end of a line if one is near, since half a secret would slip past redaction.
            end_of_last_line = kept.rfind(b"\n") + 1
            kept = kept[: max(end_of_last_line, _MAX_OUTPUT_BYTES // 2)]
        # On Windows, CRLF would also hide a secret of several lines from redaction.
        return kept.decode("utf-8", "replace").replace(os.linesep, "\n")


def _describe_files(folder: Path) -> list[dict[str, Any]]:
    """The `name`, `path` and `bytes` of each file that a script left. Small text files also come with their `text`."""
    entries: list[dict[str, Any]] = []
    text_bytes_left = _MAX_TEXT_BYTES
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if file.is_symlink() or not file.is_file() or is_hidden:
            continue
        size = file.stat().st_size
        entry = {"name": name.as_posix(), "path": str(file), "bytes": size}
        if size <= min(text_bytes_left, _MAX_TEXT_BYTES_PER_FILE):
            text = _read_text(file)
            if text is not None:
                entry["text"] = text
                text_bytes_left -= size
        entries.append(entry)
        if len(entries) == _MAX_LISTED_FILES:
            break
    return entries


def _read_text(file: Path) -> str | None:
    """A file's text, or None if it is binary."""
    content = file.read_bytes()
    if b"\0" in content:
        return None
    try:
        return content.decode().replace(os.linesep, "\n")
    except UnicodeDecodeError:
        return None
