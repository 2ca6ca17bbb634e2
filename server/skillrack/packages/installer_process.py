"""Runs uv or npm as a child of the server, and passes on what it prints."""

import contextlib
import os
import re
import subprocess
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import anyio
from anyio.abc import ByteReceiveStream, Process

from skillrack.platforms.current import launcher
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.reaper import Reaper
from skillrack.platforms.worker_side import TOKEN_VARIABLE

_CREDENTIALS_IN_URL = re.compile(r"://[^/\s]*@")
_DECORATION = " \r\n×│╰─▶├"
_MAX_REASON_LINES = 30
_MAX_REASON_CHARS = 4000


@dataclass(frozen=True)
class InstallContext:
    """What an install needs from the server."""

    cache: str
    """Where downloads are kept. Not the user's own cache, which may lie in a folder that a skill is granted."""
    node: str | None
    """The path of Node.js, if it is installed."""
    reaper: Reaper
    """The process that ends the installer if the server is killed."""
    on_line: Callable[[str], None]


async def run_installer(
    command: list[str], context: InstallContext, *, cwd: str, variables: dict[str, str], noise: re.Pattern[str]
) -> str | None:
    """Run an installer to its end. Returns None on success, and otherwise its reason for failing.

    What matches `noise` is taken out of each line that it prints.
    """
    last_lines: deque[str] = deque(maxlen=_MAX_REASON_LINES)

    def take_line(raw: bytes) -> None:
        text = raw.decode("utf-8", "replace").strip(_DECORATION)
        line = _CREDENTIALS_IN_URL.sub("://", noise.sub("", text))
        if line:
            last_lines.append(line)
            context.on_line(line)

    token = os.urandom(16).hex()  # In its environment, where the reaper finds its children by it.
    process = await anyio.open_process(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=cwd,
        env=variables | {TOKEN_VARIABLE: token, "NO_COLOR": "1"},
        **launcher().popen_options(),
    )
    tree = None
    try:
        tree = launcher().make_tree(process.pid)
        context.reaper.started(token, process.pid, home=None)  # It has no home folder of its own to remove.
        assert process.stdout
        await _read_lines(process.stdout, take_line)
        exit_status = await process.wait()
    finally:
        await _end(process, tree)
        context.reaper.ended(token)
    if exit_status == 0:
        return None
    return " ".join(last_lines)[:_MAX_REASON_CHARS] or "the installer gave no reason"


async def _read_lines(stream: ByteReceiveStream, on_line: Callable[[bytes], None]) -> None:
    unfinished = b""
    async for chunk in stream:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            on_line(line)
    on_line(unfinished)


async def _end(process: Process, tree: ProcessTree | None) -> None:
    """Kill the installer if it is still running, and wait for it to go."""
    if process.returncode is None:
        if tree:
            tree.kill()
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    with anyio.CancelScope(shield=True):
        await process.aclose()
