"""Chooses the program that runs a script."""

import os
import re
import sys

from skillrack.api.errors import SkillError
from skillrack.platforms.current import worker_side

INTERPRETERS = {
    ".py": "python",
    ".sh": "bash",
    ".bash": "bash",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
    ".ts": "bun",
    ".mts": "bun",
    ".cts": "bun",
    ".tsx": "bun",
}
"""By the suffix of a script."""
_SHEBANGS = {"bun": rb"\bbun\b", "python": rb"\bpython|\buv run\b", "node": rb"\bnode\b", "bash": rb"\b(ba|da)?sh\b"}
_FIRST_LINE_BYTES = 200


def interpreter_name(script: str, content: bytes) -> str | None:
    """The name of the program for a script, going by its suffix or else by its first line."""
    suffix = os.path.splitext(script)[1].lower()
    by_suffix = INTERPRETERS.get(suffix)
    by_shebang = _named_in_shebang(content[:_FIRST_LINE_BYTES].partition(b"\n")[0])
    if (by_suffix, by_shebang) == ("node", "bun"):  # JavaScript can be written for either.
        return by_shebang
    return by_suffix or by_shebang


def interpreter_for(path: str) -> str:
    """The path of the program for a script. Raises `SkillError` if there is none."""
    with open(path, "rb") as file:
        first_line = file.readline(_FIRST_LINE_BYTES)
    name = interpreter_name(path, first_line)
    if name is None:
        message = "That is no Python, shell, JavaScript or TypeScript script."
        raise SkillError(message, code="invalid_arguments", fields=["script"])
    if name == "bash" and first_line.endswith(b"\r\n"):
        raise SkillError("The script has Windows line endings (CRLF), which bash cannot run. Save it with LF.")
    program = sys.executable if name == "python" else worker_side().find_program(name)
    if not program:
        # In a shell's words, by which the server knows what advice to add.
        raise SkillError(f"The script cannot run: {name}: command not found", code="unavailable")
    return program


def _named_in_shebang(first_line: bytes) -> str | None:
    if first_line.startswith(b"#!"):
        for name, pattern in _SHEBANGS.items():
            if re.search(pattern, first_line):
                return name
    return None
