"""Takes a table out of a TOML text, and keeps the comments around it."""

import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit


def remove_table(text: str, key_path: Sequence[str]) -> str:
    """Remove the table at `key_path`, with the tables below it.

    tomlkit counts the comments above a header as part of the table before, and would remove them with that. So a table
    with a header is cut out by lines, and tomlkit removes only one that is inline or written as dotted keys.
    """
    kept: list[str] = []
    comments: list[str] = []  # The comments and blank lines since the last line that was cut.
    is_cutting = False
    for line in text.splitlines(keepends=True):
        header = _header_of(line)
        if header is not None:
            kept += comments if any(each.strip() for each in comments) else []
            comments = []
            is_cutting = header[: len(key_path)] == list(key_path)
        if not is_cutting:
            kept.append(line)
        elif not line.strip() or line.lstrip().startswith("#"):
            comments.append(line)
        else:
            comments = []

    document = tomlkit.parse("".join(kept + comments))
    parent: Any = document
    for key in key_path[:-1]:
        parent = parent.get(key, {})
    parent.pop(key_path[-1], None)
    return tomlkit.dumps(document)


def _header_of(line: str) -> list[str] | None:
    """The keys in a line such as `[servers."a b"]`. None if the line is no header."""
    if not line.lstrip().startswith("["):
        return None
    try:
        table = tomllib.loads(line)
    except tomllib.TOMLDecodeError:
        return None
    keys = []
    while isinstance(table, dict) and table:
        [(key, table)] = table.items()
        keys.append(key)
    return keys
