"""Finds the program that a manifest's `command` names, and makes its environment. This runs in the worker."""

import os

from skillrack.api.context import Context
from skillrack.api.errors import SkillError
from skillrack.platforms.current import worker_side
from skillrack.runtime.programs.environment import child_environment
from skillrack.runtime.programs.variables import expand


def find_program(word: str, folder: str) -> str:
    """The path of a program. A relative path starts at the skill's `folder`, and a bare name is looked for on PATH."""
    if os.path.dirname(word):
        return os.path.join(folder, word)
    path = worker_side().find_program(word)
    if path is None:
        # In a shell's words, by which the server knows what advice to add.
        raise SkillError(f"The program cannot start: {word}: command not found", code="unavailable")
    return path


def cannot_start(path: str, error: OSError) -> SkillError:
    """The error for a program that the system would not start."""
    message = f"The program cannot start: {error.strerror}: {path!r}."
    if isinstance(error, PermissionError) and not os.access(path, os.X_OK):
        message = f"{path} is not executable. Put its interpreter before it in `command`, or run chmod +x on it."
    return SkillError(message, code="unavailable")


def environment(env: dict[str, str], folder: str, ctx: Context) -> dict[str, str]:
    """All the variables of the program. It gets a secret only where the manifest's `env` names one."""
    variables = child_environment(folder, secrets=[], ctx=ctx)
    for name, text in env.items():
        if name.upper() != "SKILLRACK_PRINCIPAL":  # Only the server says who is calling.
            variables[name] = expand(text, folder, ctx)
    return variables
