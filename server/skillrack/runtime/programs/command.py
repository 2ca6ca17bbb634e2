"""The handler of a `command:` skill's worker: runs the program once, and returns what it printed."""

import os
import sys
from pathlib import Path
from typing import Any

from skillrack import jsontext, limits
from skillrack.api.context import Context
from skillrack.api.errors import SkillError
from skillrack.runtime.programs.child import run_child
from skillrack.runtime.programs.launch import cannot_start, environment, find_program

_SHOWN_CHARS = limits.MESSAGE_CHARS // 2


class ProgramError(Exception):
    """The program failed. This is no `SkillError`, since it may have done part of its work."""


class Command:
    """What the manifest says of the program, apart from the arguments that each call builds."""

    def __init__(self, folder: str, env: dict[str, str], stdout: str) -> None:
        self._folder = folder
        self._env = env
        self._stdout = stdout

    def run(self, words: list[str], stdin: str, cwd: str, ctx: Context) -> Any:
        program = find_program(words[0], self._folder)
        if program.lower().endswith((".bat", ".cmd")):
            reason = "is a batch file, whose arguments Windows would have a shell read. Name the program that it runs"
            raise SkillError(f"{program} {reason}.", code="unavailable")
        variables = environment(self._env, self._folder, ctx)
        variables["SKILLRACK_IDEMPOTENCY_KEY"] = ctx.idempotency_key
        variables["SKILLRACK_USER_DIR"] = str(ctx.user_dir)  # This also makes the folder, which `words` may name.
        try:
            ended = run_child([program, *words[1:]], Path(cwd), variables, stdin, max_result=limits.RESULT_BYTES)
        except OSError as error:
            raise cannot_start(program, error) from None

        if ended["exit_code"] != 0:
            output = _last_lines(ended["stderr"].strip() or ended["stdout"].strip()) or "It printed nothing."
            raise ProgramError(f"{os.path.basename(words[0])} exited with status {ended['exit_code']}: {output}")
        if ended["stderr"]:
            print(ended["stderr"].rstrip(), file=sys.stderr)
        if self._stdout == "json":
            return _decode(ended["stdout"])
        return ended["stdout"]


def _decode(output: str) -> Any:
    try:
        return jsontext.decode(output.removeprefix("\ufeff"))
    except ValueError as error:
        message = f"The skill has `stdout: json`, but its program printed something else ({error}). Tell its author."
        raise SkillError(message, code="invalid_output") from None


def _last_lines(output: str) -> str:
    """The end of an output, where the errors are. No line is cut, since half a secret would slip past redaction."""
    start = output.rfind("\n", 0, max(len(output) - _SHOWN_CHARS, 0)) + 1
    return output[start:]
