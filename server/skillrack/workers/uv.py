"""Runs `uv pip install` for one set of packages. Only wheels are taken, so no package's code runs."""

import contextlib
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable

import anyio
from anyio.abc import ByteReceiveStream, Process

from skillrack.platforms.current import launcher
from skillrack.platforms.launcher import TOKEN_VARIABLE
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.reaper import Reaper

# With these variables, uv would take packages from somewhere other than the index that the config names.
_OTHER_SOURCES = re.compile(r"UV_(.*INDEX(_URL)?|FIND_LINKS|CONFIG_FILE)")
_CREDENTIALS_IN_URL = re.compile(r"://[^/\s]*@")
_DECORATION = " \r\n×│╰─▶├"
_MAX_REASON_LINES = 30
_MAX_REASON_CHARS = 4000


async def run_uv(
    packages: tuple[str, ...],
    *,
    target: str,
    cache: str,
    index: str | None,
    reaper: Reaper,
    on_line: Callable[[str], None],
) -> str | None:
    """Install packages into the folder `target`. Returns None on success, and otherwise uv's reason for failing.

    uv keeps its downloads in the folder `cache`, and `on_line` is given what it prints. `index` is the URL of the
    config's package index, if it names one. The reaper is the process that ends uv if the server is killed.
    """
    last_lines: deque[str] = deque(maxlen=_MAX_REASON_LINES)

    def take_line(raw: bytes) -> None:
        line = _CREDENTIALS_IN_URL.sub("://", raw.decode("utf-8", "replace").strip(_DECORATION))
        if line and not line.startswith(("Using ", "+ ")):
            last_lines.append(line)
            on_line(line)

    token = os.urandom(16).hex()  # In uv's environment, where the reaper finds its children by it.
    process = await anyio.open_process(
        _command(packages, target, cache),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=os.path.abspath(os.sep),  # Where no project's uv settings are found.
        env=_environment(index, token),
        **launcher().popen_options(),
    )
    tree = None
    try:
        tree = launcher().make_tree(process.pid)
        reaper.started(token, process.pid, home=None)  # uv has no home folder of its own to remove.
        assert process.stdout
        await _read_lines(process.stdout, take_line)
        exit_status = await process.wait()
    finally:
        await _end(process, tree)
        reaper.ended(token)
    if exit_status == 0:
        return None
    return " ".join(last_lines)[:_MAX_REASON_CHARS] or "uv gave no reason"


def _command(packages: tuple[str, ...], target: str, cache: str) -> list[str]:
    from uv import find_uv_bin  # It is a dependency of ours, so no PATH is needed to find it.

    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", target]
    command += ["--only-binary", ":all:", "--no-sources", "--compile-bytecode", "--cache-dir", cache]
    return [*command, "--", *packages]


def _environment(index: str | None, token: str) -> dict[str, str]:
    """The server's variables, changed so that uv uses the config's index or, failing that, pip's."""
    variables = {**os.environ, TOKEN_VARIABLE: token, "NO_COLOR": "1", "UV_NO_WRAP": "1"}
    other_sources = [name for name in variables if _OTHER_SOURCES.fullmatch(name)]
    if index:
        for name in other_sources:
            del variables[name]
        variables |= {"UV_DEFAULT_INDEX": index, "UV_NO_CONFIG": "1"}
    elif "PIP_INDEX_URL" in variables and not other_sources:
        variables["UV_DEFAULT_INDEX"] = variables["PIP_INDEX_URL"]
    return variables


async def _read_lines(stream: ByteReceiveStream, on_line: Callable[[bytes], None]) -> None:
    unfinished = b""
    async for chunk in stream:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            on_line(line)
    on_line(unfinished)


async def _end(process: Process, tree: ProcessTree | None) -> None:
    """Kill uv if it is still running, and wait for it to go."""
    if process.returncode is None:
        if tree:
            tree.kill()
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    with anyio.CancelScope(shield=True):
        await process.aclose()
