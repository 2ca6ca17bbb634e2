"""Rewords a message for a principal, who is not at the server's machine, and can neither see its files nor grant.

The call log keeps the whole message, for the operator.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterable

from skillrack.config.source import Config

ASK_OPERATOR = "Ask this server's operator to grant that."

_FLAG_WITH_PATH = re.compile(r""" --(?:config|skills|workspace) (?:'[^']*'|"[^"]*"|\S+)""")
_REST_OF_PATH = r"""(?:[/\\]+[^\s/\\'"`:,;()\[\]]+)*"""
_WINDOWS_ROOT = r"(?<!\w)[A-Za-z]:(?=[/\\])|\\\\[\w.$-]+(?=\\)"


def for_remote(text: str, config: Config) -> str:
    """The text with no `grant` command, and with only the last name of each path on this machine."""
    text = _FLAG_WITH_PATH.sub("", _without_grant_command(text))
    folders = [config.base, config.state, config.workspace, *config.roots]
    folders += [os.path.expanduser("~"), sys.prefix, sys.base_prefix, tempfile.gettempdir()]
    # Those folders can have spaces in them. Any other path is told from a URL's by the name that it starts with.
    starts = [*_longest_first(folders), *_longest_first(f"/{name}" for name in _top_folders()), _WINDOWS_ROOT]
    paths = rf"(?:(?<=file://)|(?<![\w./…-]))(?:{'|'.join(starts)})(?![\w-])({_REST_OF_PATH})"
    return re.sub(paths, _last_name, text)


def _without_grant_command(text: str) -> str:
    """The text with whom to ask in place of each sentence that gives a `grant` command, which ends its line."""
    lines = []
    for line in text.split("\n"):
        before, command, _ = line.partition("skillrack grant")
        if command:
            earlier_sentences, stop, _ = before.rpartition(". ")
            line = f"{earlier_sentences}{stop}{ASK_OPERATOR}"
        lines.append(line)
    return "\n".join(lines)


def _longest_first(folders: Iterable[str]) -> list[str]:
    """Patterns for folders, also as a Python string shows them, with each backslash doubled."""
    spellings = set()
    for folder in folders:
        for spelling in (folder, folder.replace("\\", "\\\\")):
            if len(spelling) > 1:
                spellings.add(spelling)
    return [re.escape(each) for each in sorted(spellings, key=len, reverse=True)]


def _top_folders() -> list[str]:
    try:
        return os.listdir("/")
    except OSError:
        return []


def _last_name(path: re.Match[str]) -> str:
    name = re.split(r"[/\\]", path[1])[-1]
    return f"…/{name}" if name else "…"
