"""Chooses names for imported skills and their secrets, which take nothing that is in use."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator

from skillrack.catalog.catalog import Catalog
from skillrack.config.secrets import SecretError, read_source_blocking, source_of
from skillrack.config.source import Config
from skillrack.policy.data_folders import main_data_dir
from skillrack.skills.manifest import BUILT_IN
from skillrack.sources.lock import folder_of
from skillrack.sources.servers.draft import Token, secret_stem

# A tool's name starts with the folder's, and has 64 characters in all.
_MAX_FOLDER_CHARS = 30
_FILLER = re.compile(r"mcp|servers?|modelcontextprotocol|www|api|com|py|js", re.IGNORECASE)


class Names:
    """Hands out names. Each is free in the config, and differs from those handed out before."""

    def __init__(self, catalog: Catalog) -> None:
        self._config = catalog.config
        skill_names = [*BUILT_IN, *catalog.claims, *catalog.skills, *(each.name for each in catalog.entries.values())]
        self._skills = {name.casefold() for name in skill_names}  # Some disks ignore case.
        self._secrets = {name for skill in catalog.skills.values() for name in skill.manifest.permissions.secrets}
        self._category_folders = {
            os.path.dirname(location) for location, entry in catalog.entries.items() if entry.read.category
        } - catalog.entries.keys()

    def for_folder(self, entry_name: str, subject: str) -> str:
        """The entry's own name if a tool can have it. One in another script gives way to that of the server."""
        stem = _plain(entry_name)
        if not stem:
            words = [word for word in _plain(subject).split("-") if not _FILLER.fullmatch(word)]
            stem = "-".join(words) or "server"
        name = next(name for name in _numbered(stem, "-") if self._is_free_for_skill(name))
        self._skills.add(name.casefold())
        return name

    def path_for(self, name: str) -> str:
        """Where a skill of this name goes: inside the category of that name if there is one, such as init's `time`."""
        folder = folder_of(name, self._config)
        if folder in self._category_folders:
            return os.path.join(folder, name)
        return folder

    def for_secret(self, folder_name: str, token: Token) -> str:
        """A name under which storing this token overwrites no other."""
        names = _numbered(secret_stem(folder_name, token.key), "_")
        name = next(name for name in names if self._is_free_for_secret(name, token))
        self._secrets.add(name)
        return name

    def _is_free_for_skill(self, name: str) -> bool:
        folder = self.path_for(name)
        if name.casefold() in self._skills or os.path.lexists(folder):
            return False
        grant = self._config.settings.grants.get(name)
        if grant is not None:  # One for this very folder is left from an import that the user has deleted.
            return grant.path is not None and self._config.locate(grant.path) == folder
        data_dir = main_data_dir(name, self._config.data_root)
        return not (os.path.isdir(data_dir) and os.listdir(data_dir))

    def _is_free_for_secret(self, name: str, token: Token) -> bool:
        if name in self._secrets:
            return False
        binding = self._config.settings.bindings.get(name)
        if binding and (binding.hosts, binding.headers) != (token.hosts, token.headers):
            return False
        stored = stored_value(name, self._config)
        if stored is None:
            return name not in self._config.settings.secrets
        return stored == token.value


def stored_value(secret_name: str, config: Config) -> str | None:
    try:
        return read_source_blocking(config, source_of(config, secret_name))
    except SecretError:
        return None


def _plain(name: str) -> str:
    """What a tool's name can keep of a name. Accents are dropped, and other characters become hyphens."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub(r"[^A-Za-z0-9_]+", "-", letters).strip("-_")[:_MAX_FOLDER_CHARS].rstrip("-_")


def _numbered(stem: str, separator: str) -> Iterator[str]:
    yield stem
    for number in itertools.count(2):
        yield f"{stem}{separator}{number}"
