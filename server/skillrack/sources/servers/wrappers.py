"""Takes the wrappers off a command line, such as `cmd /c`, to find the program that is the server."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import PureWindowsPath

from skillrack.clients.entry import CannotImport, ServerEntry
from skillrack.clients.variables import Value

_SHELLS = ("sh", "bash", "zsh", "dash", "fish")
_CONTAINER = "runs it in a container, where skillrack cannot confine it"
_ELSEWHERE = "runs it on another system, where skillrack cannot confine it"
_OUT_OF_REACH: Mapping[str, str] = {
    **dict.fromkeys(("docker", "docker-compose", "podman", "nerdctl", "finch", "container", "thv"), _CONTAINER),
    **dict.fromkeys(("ssh", "wsl", "kubectl"), _ELSEWHERE),
    **dict.fromkeys(("sudo", "doas", "runas"), "runs it as another user, whom skillrack cannot confine"),
    **dict.fromkeys(("powershell", "pwsh"), "runs a script to start it. Put the server's own command in the entry"),
}
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)=(?P<value>.*)", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>()`$%*\n]")
_NEEDS_A_SHELL = (
    "a shell reads its command line, and no shell reads a skill's. Put the server's own command in the entry"
)


def program_name(word: str) -> str:
    """A program's name in lower case, with no folder and no ending such as `.exe`."""
    return re.sub(r"\.(exe|cmd|bat|ps1)$", "", PureWindowsPath(word).name.lower())


def unwrap(entry: ServerEntry) -> list[Value]:
    """The server's own command line. Variables that the line sets go to `entry.env`. Raises `CannotImport`."""
    words = entry.command
    if words and _is_whole_line(words[0].text):
        words = [*_split(words[0], is_posix=False), *words[1:]]
    while words:
        name = program_name(words[0].text)
        option = words[1].text.lower() if len(words) > 1 else ""
        assignment = _ASSIGNMENT.fullmatch(words[0].text)
        if assignment:
            entry.env[assignment["name"]] = Value(assignment["value"], words[0].filled, words[0].missing)
            words = words[1:]
        elif name in ("env", "exec") and not option.startswith("-"):
            words = words[1:]
        elif name == "cmd":
            words = _after_cmd(words[1:])
        elif name in _SHELLS and option.startswith("-"):
            if not re.fullmatch(r"-[il]*c", option) or len(words) != 3:
                raise CannotImport(_NEEDS_A_SHELL)
            words = _split(words[2], is_posix=True)
        elif name in _OUT_OF_REACH:
            raise CannotImport(f"{name} {_OUT_OF_REACH[name]}")
        else:
            return words
    raise CannotImport("its command names no program")


def _is_whole_line(command: str) -> bool:
    """Whether `command` has arguments in it too, which Cursor allows, and is not a path with a space in it."""
    first_word, space, _ = command.strip().partition(" ")
    if not space or os.path.exists(command):
        return False
    return not re.search(r"[/\\]", first_word) or os.path.isfile(first_word)


def _after_cmd(words: list[Value]) -> list[Value]:
    """The command line that Windows' `cmd` is given."""
    while words and re.fullmatch(r"/[cdkqs]", words[0].text, re.IGNORECASE):
        words = words[1:]
    if len(words) == 1 and _is_whole_line(words[0].text):
        return _split(words[0], is_posix=False)
    if any(word.text in ("&", "&&", "|", "||") for word in words):
        raise CannotImport(_NEEDS_A_SHELL)
    return words


def _split(line: Value, *, is_posix: bool) -> list[Value]:
    """The words of a line in which a shell would do nothing but split. Only for POSIX does a backslash escape."""
    if _SHELL_SYNTAX.search(line.text):
        raise CannotImport(_NEEDS_A_SHELL)
    text = line.text if is_posix else line.text.replace("\\", "\\\\")
    try:
        return [Value(word, line.filled, line.missing) for word in shlex.split(text)]
    except ValueError:
        raise CannotImport("its command line has a quote that is not closed") from None
