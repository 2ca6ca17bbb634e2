"""Changes the config file, keeping its comments and layout."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from skillrack import limits
from skillrack.config.source import parse
from skillrack.files import replace_text
from skillrack.problems import read_text


def set_keys(file: str, table_path: Sequence[str], values: Mapping[str, str | bool | float | list[str] | None]) -> None:
    """Set keys of one table, making the file and the table if need be. A value of None removes its key.

    `table_path` is ("grants", "weather") for `[grants.weather]`.
    Raises `ProblemError`, and writes nothing, if the result would not be a valid config.
    """
    original = ""
    if os.path.exists(file):
        original = read_text(file, limits.CONFIG_BYTES)
    document = tomlkit.parse(original.replace("\r\n", "\n"))

    table = _find_or_add_table(document, table_path)
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif table.get(key) != value:  # An equal value is left as the user wrote it.
            table[key] = value

    edited = tomlkit.dumps(document)
    parse(edited, file)  # A running server must never be handed a file that it would refuse.
    if "\r\n" in original:
        edited = edited.replace("\n", "\r\n")
    replace_text(file, edited)


def _find_or_add_table(document: tomlkit.TOMLDocument, table_path: Sequence[str]) -> Any:
    table: Any = document
    for depth, key in enumerate(table_path, start=1):
        if key not in table:
            if isinstance(table, InlineTable):
                table[key] = tomlkit.inline_table()
            else:
                # A "super table" only holds other tables, and gets no [header] of its own.
                table[key] = tomlkit.table(is_super_table=depth < len(table_path))
        table = table[key]
    return table
