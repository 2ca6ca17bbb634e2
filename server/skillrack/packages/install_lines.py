"""Finds the packages that commands such as `pip install X` and `npm install -g Y` name, in prose or in a script."""

import re
from collections.abc import Iterator

from skillrack.package_specs import NPM_PREFIX
from skillrack.packages.names import spec_or_none

_COMMAND = re.compile(
    r"\b(?:(?P<python>pip[3x]? +install|uv +add|uv +tool +install|poetry +add)"
    r"|(?:npm|pnpm|bun) +(?:install|i|add)|yarn +(?:global +)?add)"
    r"\b(?![-.])(?P<arguments>[\t -~]{0,2000})",  # Chinese prose follows with no space.
    re.ASCII,
)
# What may stand before an install command: the start of a command, and perhaps the program that runs the installer.
_LEAD_IN = r"(?:^|[;&|(]) *(?:(?:sudo|uv|[\w/.-]{0,200}python[\d.]{0,5} +-m) +)?"
_COMMAND_AT_START = re.compile(_LEAD_IN + _COMMAND.pattern, re.ASCII | re.MULTILINE)
_WORD = re.compile(r""""[^"]*"|'[^']*'|[^\s"'`;&|()]+|\S""")
_OPTIONS_WITH_VALUE = """
    -r -e -c -f -i -t --requirement --editable --constraint --find-links --index-url --extra-index-url --index
    --target --prefix --python --registry --trusted-host --group --extra --only-binary --no-binary
"""
# The packages of such a line are meant to come from somewhere else. On our index, the same name may be a stranger's.
_OTHER_SOURCE = re.compile(r"(^| )(-i|-f|--(extra-)?index(-url)?|--find-links|--registry)[ =]")
# Words that show that the command has ended, and a sentence goes on.
_PROSE = """
    a an and are as before but by first for from if in instead into is it on or that the then to when which will with
"""
_PLACEHOLDER = re.compile(r"(npm:)?(pip|uv|npm|packages?|package-name|name|pkg|(my|your)-.*|requirements-txt)")


def runs_installer(command: str) -> bool:
    """Whether a command line runs an install command, and does not only mention one."""
    return bool(_COMMAND_AT_START.search(command))


def installed_by(text: str) -> list[str]:
    """The normalized specs that the install commands in a text name, in order and without repeats."""
    specs: list[str] = []
    one_command_a_line = re.sub(r"\\\r?\n", " ", text)
    for piece in re.split(r"[`;]|&&|\|\|", one_command_a_line):
        for command in _COMMAND.finditer(piece):
            if not _OTHER_SOURCE.search(command["arguments"]):
                prefix = "" if command["python"] else NPM_PREFIX
                specs += _specs_in(command["arguments"], prefix)
    return list(dict.fromkeys(specs))


def _specs_in(arguments: str, prefix: str) -> Iterator[str]:
    """The specs among a command's arguments, as far as they look like arguments."""
    words = iter(_WORD.findall(arguments))
    for word in words:
        if word in _OPTIONS_WITH_VALUE.split():
            next(words, None)
            continue
        if re.match(r"--?\w", word):
            continue
        if word in _PROSE.split() or word.startswith("2>"):
            return
        ends_sentence = word.endswith((".", ",", ":"))
        spec = spec_or_none(prefix + word.strip("\"'").rstrip(".,:"))
        if spec is None:
            return
        if not _PLACEHOLDER.fullmatch(spec):
            yield spec
        if ends_sentence:
            return
