"""The file in an imported skill's folder by which a later import knows the skill."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from skillrack.clients.listed import Listed
from skillrack.files import replace_text
from skillrack.models import Model

FILE_NAME = ".imported.json"


class Record(Model):
    """How a skill was imported. It holds no token, nor a hash of one."""

    entry: str
    """The server's name in the client."""
    origins: tuple[str, ...]
    """An `origin_of` for each entry that it was made from."""
    digest: str
    """Of its draft."""
    secrets: dict[str, str]
    """By variable or header, the name of its secret."""
    hosts: tuple[str, ...]
    """Those that the import wrote in the manifest."""
    are_hosts_settled: bool

    def write(self, folder: str) -> None:
        replace_text(os.path.join(folder, FILE_NAME), self.model_dump_json(indent=2) + "\n")


def origin_of(file: str, listed: Listed) -> str:
    """A hash of where an entry is: in which file, and under which keys."""
    return hashlib.sha256(json.dumps([os.path.realpath(file), *listed.key_path]).encode()).hexdigest()[:16]


def records_in(folders: Iterable[str]) -> dict[str, Record]:
    """By folder, the record of each that has one that can be read."""
    records = {}
    for folder in folders:
        try:
            records[folder] = Record.model_validate_json(Path(folder, FILE_NAME).read_bytes())
        except (OSError, ValidationError):
            continue
    return records
