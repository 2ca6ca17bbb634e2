"""Prints what a skill is refused, and where it raises `SkillError`, for `skillrack call --debug`.

This runs in the worker. It sees each exception as it is raised, and so also those that the skill goes on to catch.
"""

import os
import sys
import threading
import traceback
from types import FrameType, TracebackType
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.platforms.worker_side import Rules
from skillrack.runtime.denials import describe_denial


class ExceptionWatcher:
    """A trace function, as `sys.settrace` takes. Tracing slows Python code down, so it is not on by default."""

    def __init__(self, folder: str, rules: Rules | None) -> None:
        """`folder` is the skill's. `rules` are those of its sandbox, if it has one."""
        self._folder = folder + os.sep
        self._rules = rules

    def start(self) -> None:
        threading.settrace(self._trace)
        sys.settrace(self._trace)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        frame.f_trace_lines = False
        if event == "exception":
            _, error, frames = argument
            if _is_new(frames):
                self._report(error, frame)
        return self._trace

    def _report(self, error: BaseException, frame: FrameType) -> None:
        if isinstance(error, SkillError):
            lines = self._own_lines(frame)
            if lines:  # Otherwise the worker raised it, and not the skill.
                sys.stderr.write(f"raised SkillError with the code {error.code}\n{lines}")
        elif isinstance(error, OSError) and self._rules:
            denial = describe_denial(error, self._rules)
            if denial and not _is_pythons_own(error, frame):
                sys.stderr.write(f"refused: {denial}\n{self._own_lines(frame)}")

    def _own_lines(self, frame: FrameType) -> str:
        """The lines of the skill's own files that led to a frame, as a traceback shows them."""
        own_frames = [each for each in traceback.extract_stack(frame) if each.filename.startswith(self._folder)]
        return "".join(traceback.format_list(own_frames))


def _is_new(frames: TracebackType | None) -> bool:
    """Whether an exception has just been raised. It is seen again in each frame that it passes through."""
    return frames is None or frames.tb_next is None


def _is_pythons_own(error: OSError, frame: FrameType) -> bool:
    """Whether Python was looking for a module or saving its bytecode. It expects to be refused at times."""
    return error.filename in sys.path or "importlib" in frame.f_globals.get("__name__", "")
