"""Changes the config file, keeping its comments and layout."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from skillrack import limits
from skillrack.config.binding import Binding
from skillrack.config.source import parse
from skillrack.files import replace_text
from skillrack.problems import read_text


def set_keys(file: str, table_path: Sequence[str], values: Mapping[str, str | bool | float | list[str] | None]) -> None:
    """Set keys of one table, making the file and the table if need be. A value of None removes its key.

    `table_path` is ("grants", "weather") for `[grants.weather]`.
    Raises `ProblemError`, and writes nothing, if the result would not be a valid config.
    """
    with _editing(file) as document:
        _set_values(_find_or_add_table(document, table_path), values)


def set_secret_entry(file: str, name: str, source: str, binding: Binding | None = None) -> None:
    """Record a secret's source under [secrets]. With no new `binding`, it keeps any that it has.

    Raises `ProblemError` as `set_keys` does.
    """
    with _editing(file) as document:
        entry = document.get("secrets", {}).get(name)
        if binding is None and not isinstance(entry, dict):
            _set_values(_find_or_add_table(document, ["secrets"]), {name: source})
            return
        if isinstance(entry, str):
            del document["secrets"][name]
        table = _find_or_add_table(document, ["secrets", name])
        _set_values(table, {"source": source})
        if binding:
            _set_values(table, {"hosts": list(binding.hosts)})
        if binding and "headers" in binding.model_fields_set:
            _set_values(table, {"headers": list(binding.headers)})


@contextmanager
def _editing(file: str) -> Iterator[tomlkit.TOMLDocument]:
    """Give the file's document to change, and then check and write it."""
    original = ""
    if os.path.exists(file):
        original = read_text(file, limits.CONFIG_BYTES)
    document = tomlkit.parse(original.replace("\r\n", "\n"))
    yield document

    edited = tomlkit.dumps(document)
    parse(edited, file)  # A running server must never be handed a file that it would refuse.
    if "\r\n" in original:
        edited = edited.replace("\n", "\r\n")
    replace_text(file, edited)


def _set_values(table: Any, values: Mapping[str, object]) -> None:
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif table.get(key) != value:  # An equal value is left as the user wrote it.
            table[key] = value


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
