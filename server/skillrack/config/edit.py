"""Changes the config file, keeping its comments and layout."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from skillrack import limits
from skillrack.config.source import parse
from skillrack.files import replace_text
from skillrack.problems import read_text


def set_keys(file: str, table_path: Sequence[str], values: Mapping[str, str | bool | float | list[str] | None]) -> None:
    """Set keys of one table, which is made if need be. `None` removes a key."""
    text = read_text(file, limits.CONFIG_BYTES) if os.path.exists(file) else ""
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table: Any = document
    for depth, key in enumerate(table_path, 1):
        if key not in table:
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[key] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=depth < len(table_path))
        table = table[key]
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif table.get(key) != value:
            table[key] = value
    edited = tomlkit.dumps(document)
    parse(edited, file)  # A running server must never be handed a file that it would refuse.
    replace_text(file, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
