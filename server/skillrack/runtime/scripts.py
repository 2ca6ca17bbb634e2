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
from skillrack.platforms.process_tree import ProcessTree

INTERPRETERS = {".py": "python", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_SHEBANGS = {"python": rb"\bpython|\buv run\b", "node": rb"\bnode\b", "bash": rb"\b(ba|da)?sh\b"}
_OUTPUT_BYTES = 64 * limits.KIB
_TEXT_BYTES = 16 * limits.KIB
_LISTED_FILES = 200
_KEPT_RUNS = 50
_CREATE_SUSPENDED = 0x4


def _search_path() -> str:
    """PATH with the usual places of bash and Node added, since a desktop client's is bare."""
    given = os.environ.get("PATH", os.defpath)
    if sys.platform == "win32":
        programs = os.environ.get("PROGRAMFILES", r"C:\Program Files")
        # Git's bash comes first. The one in System32 starts WSL, which cannot open a Windows path.
        return os.pathsep.join((rf"{programs}\Git\bin", given, rf"{programs}\nodejs"))
    return os.pathsep.join((given, "/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin"))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=_search_path())


def run(folder: str, script: str, args: list[str], secrets: list[str], ctx: Context) -> dict[str, Any]:
    runs = ctx.data_dir / "runs"
    working = runs / ctx.call_id[:12]
    working.mkdir(parents=True)
    variables = {
        **os.environ,
        **{name: ctx.secret(name) for name in secrets},
        "SKILL_DIR": folder,
        "WORKSPACE": str(ctx.workspace),
        "PYTHONPATH": os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), folder))),
        "PATH": _search_path(),
        "PYTHONUTF8": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    path = os.path.join(folder, *script.split("/"))
    try:
        child, tree = _start([_interpreter(path), path, *args], working, variables)
        try:
            outputs = {"stdout": _Capped(child.stdout), "stderr": _Capped(child.stderr)}
            status = _wait(child)
        finally:
            tree.kill()  # Whatever it left running.
        result = {"exit_code": status, **{name: output.text() for name, output in outputs.items()}}
        return {**result, "truncated": any(output.is_cut for output in outputs.values()), "files": _made(working)}
    finally:
        with contextlib.suppress(OSError):
            working.rmdir()  # If it is empty.
        with contextlib.suppress(OSError):
            for old in sorted(runs.iterdir(), key=os.path.getmtime)[:-_KEPT_RUNS]:
                shutil.rmtree(old)


def _start(command: list[str], cwd: Path, variables: dict[str, str]) -> tuple[subprocess.Popen[bytes], ProcessTree]:
    """Start a script in a tree of its own, so that it can be ended, or say `kill 0`, without harm to the worker."""
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if sys.platform == "win32":
        import psutil

        # It must start nothing before it is in its tree.
        child = subprocess.Popen(command, cwd=cwd, env=variables, creationflags=_CREATE_SUSPENDED, **options)
        tree = ProcessTree(child.pid)
        psutil.Process(child.pid).resume()
    else:
        child = subprocess.Popen(command, cwd=cwd, env=variables, process_group=0, **options)
        tree = ProcessTree(child.pid)
    return child, tree


def _wait(child: subprocess.Popen[bytes]) -> int:
    """Wait in steps, since a cancellation reaches this thread only between lines."""
    statuses: SimpleQueue[int] = SimpleQueue()
    threading.Thread(target=lambda: statuses.put(child.wait()), daemon=True).start()
    while True:
        with contextlib.suppress(Empty):
            return statuses.get(timeout=0.05)


def _interpreter(path: str) -> str:
    name = INTERPRETERS.get(os.path.splitext(path)[1].lower())
    with open(path, "rb") as file:
        first_line = file.readline(200)
    if name is None and first_line.startswith(b"#!"):
        name = next((name for name, clue in _SHEBANGS.items() if re.search(clue, first_line)), None)
    if name is None:
        raise SkillError("That is no Python, shell or Node script.", "invalid_arguments", ["script"])
    if name == "bash" and first_line.endswith(b"\r\n"):
        raise SkillError("The script has Windows line endings (CRLF), which bash cannot run. Save it with LF.")
    if program := sys.executable if name == "python" else find_program(name):
        return program
    raise SkillError(f"The script needs {name}, which is not installed. Tell the user.", code="unavailable")


class _Capped:
    """Drains a pipe, keeping its start."""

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
                    self.is_cut = len(self._kept) > _OUTPUT_BYTES

    def text(self) -> str:
        self._thread.join(1)  # Something that the script left running may hold the pipe open.
        kept = self._kept[:_OUTPUT_BYTES]
        if self.is_cut:  # At the end of a line if there is one near, since half a secret would slip past redaction.
            kept = kept[: max(kept.rfind(b"\n") + 1, _OUTPUT_BYTES // 2)]
        # On Windows, CRLF would also hide a secret of several lines from redaction.
        return kept.decode("utf-8", "replace").replace(os.linesep, "\n")


def _made(working: Path) -> list[dict[str, Any]]:
    made: list[dict[str, Any]] = []
    room = 4 * _TEXT_BYTES
    for file in sorted(working.rglob("*")):
        name = file.relative_to(working)
        if file.is_symlink() or not file.is_file() or any(part.startswith(".") for part in name.parts):
            continue
        made.append({"name": name.as_posix(), "path": str(file), "bytes": (size := file.stat().st_size)})
        if size <= min(room, _TEXT_BYTES) and b"\0" not in (content := file.read_bytes()):
            with contextlib.suppress(UnicodeDecodeError):
                made[-1]["text"] = content.decode().replace(os.linesep, "\n")
                room -= size
        if len(made) == _LISTED_FILES:
            break
    return made
