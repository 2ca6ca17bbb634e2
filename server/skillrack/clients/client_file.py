"""Reads the servers in an MCP client's config file, and works out the file's text with entries changed."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from skillrack import limits
from skillrack.clients import jsonc
from skillrack.clients.known import Client
from skillrack.clients.toml_tables import remove_table
from skillrack.problems import Problem, ProblemError, line_of_keys, lookalike_hint, read_text

# So much because Claude Code keeps its history in the same file.
_MAX_FILE_BYTES = 256 * limits.MIB
_SYNTAX_NAMES = {"json": "plain JSON", "jsonc": "valid JSON", "toml": "valid TOML"}

Entry = Mapping[str, Any]
"""One server's settings in a client's file."""


class ClientFile:
    """A client's config file as it was read. A missing file is an empty one. Every fault is a `ProblemError`."""

    def __init__(self, client: Client, path: str) -> None:
        self.client = client
        self.path = path
        text = ""
        if os.path.exists(path):
            text = read_text(path, _MAX_FILE_BYTES)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n")
        try:
            document = self._parse(self._text)
        except ValueError as error:
            raise self._syntax_error(error) from None
        except RecursionError:
            raise ProblemError(Problem(path, None, "the file is nested too deeply.")) from None
        self.document = self._as_table(document)
        self.servers = self._as_table(document.get(client.servers_key, {}), client.servers_key)

    def entry(self, name: str) -> Entry:
        """The entry of that name, which is empty if there is none."""
        return self._as_table(self.servers.get(name, {}), self.client.servers_key, name)

    def text_with(self, name: str, entry: Entry) -> str:
        """The file's text with this entry under `name`.

        The new text is parsed again, and refused unless all else in it still means the same.
        """
        expected = {**self.document, self.client.servers_key: {**self.servers, name: entry}}
        try:
            if self.client.syntax == "toml":
                text = self._edit_toml(name, entry)
            elif self.client.syntax == "jsonc":
                text = self._edit_jsonc(name, entry)
            else:
                text = json.dumps(expected, ensure_ascii=False, indent=2) + "\n"
            text = text.encode("utf-8", "backslashreplace").decode()  # A lone surrogate goes back as its escape.
            is_intact = self._parse(text) == expected
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise ProblemError(Problem(self.path, None, f"the entry cannot be added ({error}).")) from None
        if not is_intact:
            raise ProblemError(Problem(self.path, None, "adding the entry would change other settings."))
        return text.replace("\n", self._newline)

    def text_without(self, key_paths: Sequence[Sequence[str]]) -> str:
        """The file's text without the entries at these keys. It is checked as that of `text_with` is."""
        expected = copy.deepcopy(self.document)
        for key_path in key_paths:
            parent = expected
            for key in key_path[:-1]:
                parent = parent[key]
            del parent[key_path[-1]]
        try:
            text = self._remove(key_paths, expected)
            text = text.encode("utf-8", "backslashreplace").decode()
            # In TOML, a table that only held others goes with the last of them.
            no_servers: dict[str, Any] = {self.client.servers_key: {}}
            is_intact = no_servers | self._parse(text) == no_servers | expected
        except (ValueError, TOMLKitError, RecursionError):
            is_intact = False
        if not is_intact:
            raise ProblemError(Problem(self.path, None, "the entries cannot be removed without changing the rest."))
        return text.replace("\n", self._newline)

    def _remove(self, key_paths: Sequence[Sequence[str]], expected: dict[str, Any]) -> str:
        if self.client.syntax == "json":
            return json.dumps(expected, ensure_ascii=False, indent=2) + "\n"
        remove = remove_table if self.client.syntax == "toml" else jsonc.remove_member
        text = self._text
        for key_path in key_paths:
            text = remove(text, key_path)
        return text

    def _edit_toml(self, name: str, entry: Entry) -> str:
        """Set the entry key by key, so that comments and layout stay."""
        document = tomlkit.parse(self._text)
        servers: Any = document.get(self.client.servers_key)
        if name not in self.servers:
            if not isinstance(servers, InlineTable):
                # Append the new table as text. tomlkit would put it beside a dotted key, where it would take in the
                # keys that follow.
                return f"{self._text.rstrip()}\n\n{snippet(self.client, name, entry)}\n".lstrip()
            servers[name] = tomlkit.inline_table()
        present = self.entry(name)
        for key, value in entry.items():
            if present.get(key) != value:
                servers[name][key] = value
        for key in present.keys() - entry.keys():
            del servers[name][key]
        return tomlkit.dumps(document)

    def _edit_jsonc(self, name: str, entry: Entry) -> str:
        """Set the entry by replacing as little of the text as will do."""
        servers_key = self.client.servers_key
        if servers_key not in self.document:
            return jsonc.set_member(self._text, [servers_key], {name: entry})
        if name not in self.servers:
            return jsonc.set_member(self._text, [servers_key, name], entry)
        # Key by key, so that comments inside the entry stay too.
        text = self._text
        present = self.entry(name)
        for key, value in entry.items():
            if present.get(key) != value:
                text = jsonc.set_member(text, [servers_key, name, key], value)
        for key in present.keys() - entry.keys():
            text = jsonc.remove_member(text, [servers_key, name, key])
        return text

    def _parse(self, text: str) -> Any:
        if self.client.syntax == "toml":
            return tomllib.loads(text)
        if self.client.syntax == "jsonc":
            return jsonc.loads(text)
        if not text.strip():
            return {}
        return json.loads(text)

    def _syntax_error(self, error: ValueError) -> ProblemError:
        """A parser's error as a problem, with its line and a guess at the cause."""
        reason = f"not {_SYNTAX_NAMES[self.client.syntax]} ({error})."
        position = re.search(r"line (\d+)", str(error))  # tomllib gives the line only in its message.
        if position is None:
            return ProblemError(Problem(self.path, None, reason))
        line = int(position[1])
        hint = lookalike_hint(self._text, line)
        if not hint and self.client.syntax == "json":
            hint = " It may have comments or a trailing comma."
        return ProblemError(Problem(self.path, line, reason + hint))

    def _as_table(self, value: object, *key_path: str) -> dict[str, Any]:
        """Return the value that was found at `key_path`, or raise if it is not a table."""
        if isinstance(value, dict):
            return value
        subject = ".".join(key_path) or "the whole file"
        kind = "a table" if self.client.syntax == "toml" else "an object"
        raise ProblemError(Problem(self.path, line_of_keys(self._text, key_path), f"{subject} must be {kind}."))


def snippet(client: Client, name: str, entry: Entry) -> str:
    """One entry in the client's syntax, for the user to paste."""
    document = {client.servers_key: {name: entry}}
    if client.syntax == "toml":
        return tomlkit.dumps(document).rstrip()
    return json.dumps(document, ensure_ascii=False, indent=2)
