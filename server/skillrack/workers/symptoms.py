"""Reads from a program's output what it lacked: a module, another program, or access to a path.

The patterns are the wordings of Python, Node, Bun, the shells and the usual command-line tools.
"""

import re
from typing import NamedTuple

from skillrack.packages.names import npm_package_for, python_package_for

_PYTHON_MODULE = re.compile(r"No module named '?([\w.]{1,200})")
_NODE_MODULE = re.compile(r"""Cannot find (?:module|package) ["']([^"'\s]{1,214})["']""")
_NAME = r"(\w[\w.+-]{0,63})"
_MISSING_PROGRAM = re.compile(
    rf": {_NAME}(?:: command not found|[:：] ?未找到命令)"
    rf"|: \d+: {_NAME}: not found"
    rf"|\bspawn(?:Sync)? {_NAME} ENOENT"
    rf"|'{_NAME}' (?:is not recognized as|不是内部或外部命令)"
    rf"|\benv: .?{_NAME}.?: No such file",
    re.MULTILINE,
)
# Python words a missing program as any missing file. Only this frame of the traceback tells them apart.
_PYTHON_SPAWN = "in _execute_child"
_PYTHON_MISSING_FILE = re.compile(rf"No such file or directory: '{_NAME}'")

_DENIED = r"(?:[Pp]ermission denied|[Oo]peration not permitted|权限不够)"
_SPAWN_DENIED = re.compile(r"\bspawn(?:Sync)? (\S+) EACCES")
_QUOTED = re.compile(r"""(?<= )b?(?:'([^']+)'|"([^"]+)"|‘([^’]+)’)""")
# As cat, sed and the shells write it: the path, perhaps after a few words, and then the reason.
_UNQUOTED = re.compile(rf"(?:^|: )(?:cannot \w+ |[^:/]* (?=/))?([^:]+): {_DENIED}")
_CHANGES = re.compile(r"\b(write|writing|touch|create|mkdir|remove|unlink|rename|move|changing|tee|temporary)\b| -> ")
OPENS_TO_WRITE = r""", *["'][wax]b?\+?["']"""
"""What follows the path in a call to `open` that changes the file."""
# A traceback shows the line of code at most this far above its error.
_CODE_LINES = 2
_MAX_LINE_CHARS = 1000


class DeniedPath(NamedTuple):
    """A path that a program could not use, as it wrote it."""

    path: str
    was_change: bool
    """Whether the message shows that it wanted to change the path."""
    was_spawn: bool
    """Whether it shows that it wanted to run it."""


def missing_packages(output: str) -> list[str]:
    """The likeliest package of each module that was not found."""
    guesses = [python_package_for(module) for module in _PYTHON_MODULE.findall(output)]
    guesses += [npm_package_for(specifier) for specifier in _NODE_MODULE.findall(output)]
    return list(dict.fromkeys(guess for guess in guesses if guess))


def missing_programs(output: str) -> list[str]:
    names = ["".join(groups) for groups in _MISSING_PROGRAM.findall(output)]
    if _PYTHON_SPAWN in output:
        names += _PYTHON_MISSING_FILE.findall(output)
    return list(dict.fromkeys(names))


def denied_paths(output: str) -> list[DeniedPath]:
    denied = []
    lines = [line for line in output.splitlines() if len(line) <= _MAX_LINE_CHARS]
    for number, line in enumerate(lines):
        denied += [DeniedPath(path, was_change=False, was_spawn=True) for path in _SPAWN_DENIED.findall(line)]
        if not re.search(_DENIED, line):
            continue
        paths = ["".join(groups) for groups in _QUOTED.findall(line)] or _UNQUOTED.findall(line)
        paths = [path for path in paths if not path.startswith("<")]  # A traceback's "<frozen site>" is no file.
        words = line
        for path in paths:
            words = words.replace(path, "")
        code = "\n".join(lines[max(number - _CODE_LINES, 0) : number])
        was_change = bool(_CHANGES.search(words) or re.search(OPENS_TO_WRITE, code))
        denied += [DeniedPath(path, was_change, was_spawn=_PYTHON_SPAWN in output) for path in paths]
    return list(dict.fromkeys(denied))
