"""Finds the paths in a server's arguments and variables, and proposes what it may do with each."""

import os
import re
import sys
from dataclasses import dataclass
from urllib.parse import urlsplit
from urllib.request import url2pathname

from skillrack.catalog.catalog import Catalog
from skillrack.models import Permissions
from skillrack.paths import absolute_path, ancestors, is_within
from skillrack.policy.exposure import refusal_of
from skillrack.problems import BadValue
from skillrack.sources.servers.draft import Draft

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".jar", ".rb", ".php", ".sh", ".dll")
_DATABASES = (".db", ".sqlite", ".sqlite3", ".duckdb")
_PROJECT_FILES = ("package.json", "pyproject.toml")
_NAMES_A_PATH = re.compile(r"path|dir|folder|file|root|repo", re.IGNORECASE)
_NAMES_A_STORE = re.compile(r"(?<![a-z])(memory|db|database|store|storage|state)", re.IGNORECASE)
_NAMES_OUTPUT = re.compile(r"(?<![a-z])(data|cache|log|out)", re.IGNORECASE)
_NAMES_SETTINGS = re.compile(r"config|credential|cert|key|(python|node_|class)path|_home$", re.IGNORECASE)
_SQLITE_URL = "sqlite:///"


@dataclass(frozen=True)
class NamedPaths:
    """Adds to one draft the paths that its entry names."""

    draft: Draft
    catalog: Catalog
    cwd: str
    """Where the entry's relative paths start."""
    is_read_only: bool
    """Whether the entry tells the server to change nothing."""

    def take(self, name: str, value: str) -> str:
        """Propose the paths in the value of an option or a variable, and return it with those made absolute.

        Here the server starts in another folder, and with another home.
        """
        if value.startswith(_SQLITE_URL):
            return _SQLITE_URL + self.take("db_path", value.removeprefix(_SQLITE_URL))
        if value.startswith("file:///"):
            self.take(name, url2pathname(urlsplit(value).path))
            return value
        for separator in (os.pathsep, ","):
            items = [item.strip() for item in value.split(separator)]
            if len(items) > 1 and all(os.path.isabs(os.path.expanduser(item)) for item in items):
                return separator.join(self.take(name, item) for item in items)
        if not self._is_path(name, value):
            return value
        path = absolute_path(value, self.cwd)
        self._propose(name, path)
        return value if os.path.isabs(value) else path

    def take_code(self, path: str) -> None:
        """Propose reading a script or a folder of code, with the project that it lies in."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        for candidate in (_project_of(folder), folder, path):
            if not self._refusal("read", candidate):
                self._add("read", candidate)
                return
        self._open("read", path)

    def take_environment(self, folder: str) -> None:
        """Propose reading a virtual environment, which a program that is a link to another Python does not bring."""
        is_open = any(is_within(folder, path) for path in (*self.draft.read, sys.prefix))
        if not is_open:
            self.take_code(folder)

    def _is_path(self, name: str, value: str) -> bool:
        if not value or not value.isprintable() or "://" in value or value.startswith("-"):
            return False
        path = absolute_path(value, self.cwd)
        is_anchored = os.path.isabs(value) or re.match(r"(~|\.\.?)([/\\]|$)", value)
        if os.path.exists(path):
            return bool(is_anchored or re.search(r"[./\\]", value) or _NAMES_A_PATH.search(name))
        if value.lower().endswith(_DATABASES):
            return True
        # One that is yet to be made. A text such as /api/v1 is no such path.
        folder = os.path.dirname(path)
        is_in_known_place = os.path.isdir(folder) and os.path.dirname(folder) != folder
        if not is_anchored:
            return False
        return is_in_known_place or not os.path.isabs(value) or self._is_in_home(path)

    def _is_in_home(self, path: str) -> bool:
        return is_within(path, os.path.expanduser("~"))

    def _propose(self, name: str, path: str) -> None:
        is_store = path.lower().endswith(_DATABASES) or _NAMES_A_STORE.search(name)
        is_data = is_store or _NAMES_OUTPUT.search(name)
        is_file = os.path.isfile(path) if os.path.exists(path) else bool(os.path.splitext(path)[1])
        is_input = self.is_read_only or _NAMES_SETTINGS.search(name)
        if path.lower().endswith(_SCRIPTS):
            self.take_code(path)
        elif is_input or (os.path.isfile(path) and not is_data):
            self._open("read", path)
        elif not os.path.exists(path) and not is_data:  # A grant to write would create it.
            self.draft.notes.append(f"It names {path}, which does not exist and is not granted.")
        elif is_store and is_file:
            self._open_store(path)
        else:
            self._open("write", path)

    def _open_store(self, path: str) -> None:
        """Propose a data file's folder. A database keeps a journal there, and others save by renaming a new file."""
        folder = os.path.dirname(path)
        if self._refusal("write", folder):
            self._open("write", path)
            self.draft.gaps.append(f"To save {path} it may need files beside it. Give that a folder of its own.")
        else:
            self._add("write", folder)
            self.draft.notes.append(f"It gets the whole folder of {path}, since saving makes files beside it.")

    def _open(self, kind: str, path: str) -> None:
        """Propose a path, or as much of it as a grant may open."""
        refusal = self._refusal(kind, path)
        if not refusal:
            self._add(kind, path)
            return
        self.draft.gaps.append(f"No grant can give what it names: {refusal}.")
        if kind == "write" and not self._refusal("read", path):
            self._add("read", path)

    def _add(self, kind: str, path: str) -> None:
        paths = self.draft.write if kind == "write" else self.draft.read
        if path not in paths:
            paths.append(path)

    def _refusal(self, kind: str, path: str) -> str | None:
        try:
            permissions = Permissions.checked({kind: path})
        except BadValue as bad:
            return bad.reason.rstrip(".")
        return refusal_of(permissions, self.catalog.config.roots[0], self.catalog)


def _project_of(folder: str) -> str:
    """The folder with the packages that code in `folder` imports: the outermost node_modules, or else its project."""
    folders = ancestors(folder)
    for each in reversed(folders):
        if os.path.basename(each) == "node_modules":
            return each
    for each in folders:
        if any(os.path.exists(os.path.join(each, name)) for name in _PROJECT_FILES):
            return each
    return folder
