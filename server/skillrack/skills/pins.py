"""Keeps the definitions of an MCP server's tools as they were first seen, in the state folder.

A model obeys a tool's description, so a server must not be able to change one unnoticed. The pinned definitions are
served. A tool that the server now defines otherwise is held back, until `skillrack update` has shown the change.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from skillrack.files import write_private
from skillrack.problems import Problem, ProblemError
from skillrack.skills.skill import Skill

Definitions = dict[str, str]
"""By the name that the server gives it, each tool's definition as JSON text."""


@dataclass(frozen=True)
class Pins:
    """What one server has said of its tools."""

    pinned: Definitions
    seen: Definitions
    """As it last listed them."""
    digest: str
    """The worker's hash of that list."""

    def change_of(self, name: str) -> str | None:
        """How a tool differs from its pin: "new", "gone" or "changed". None if it does not."""
        if name not in self.pinned:
            return "new"
        if name not in self.seen:
            return "gone"
        if self.pinned[name] == self.seen[name] or _decode(self.pinned[name]) == _decode(self.seen[name]):
            return None
        return "changed"

    @property
    def names(self) -> list[str]:
        return list(self.pinned | self.seen)

    def accepted(self) -> "Pins":
        return replace(self, pinned=self.seen)


def pin_file(server: Skill, state_folder: str) -> str:
    """The file for a server's pins. A manifest that starts another server, or starts it otherwise, has another."""
    spec = server.manifest.server
    assert spec
    launch = [server.folder, spec.command, spec.url, spec.headers, server.manifest.env, server.code.packages]
    key = hashlib.sha256(json.dumps(launch, sort_keys=True).encode()).hexdigest()[:32]
    return os.path.join(state_folder, "pins", f"{key}.json")


def read_pins(file: str) -> Pins | None:
    """None if there are none yet. A damaged file raises `ProblemError`, since pinning afresh would accept anything."""
    try:
        with open(file, "rb") as opened:
            return TypeAdapter(Pins).validate_python(json.load(opened))
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        reason = "the pinned definitions cannot be read. To pin what the server lists now, delete this file."
        raise ProblemError(Problem(file, None, reason)) from None


def write_pins(file: str, pins: Pins) -> None:
    write_private(file, json.dumps(asdict(pins), indent=1))


def record_listing(file: str, listing: Any, redact: Callable[[str], str]) -> Pins:
    """Note what a worker says that its server lists, and pin that if it is the first. Raises `ProblemError`."""
    try:
        seen = {redact(name): redact(definition) for name, definition in listing["definitions"].items()}
        pins = TypeAdapter(Pins).validate_python({"pinned": seen, "seen": seen, "digest": listing["digest"]})
        earlier = read_pins(file)
        if earlier:
            pins = replace(pins, pinned=earlier.pinned)
        if pins != earlier:
            write_pins(file, pins)
    except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
        raise ProblemError(Problem(file, None, f"the server's tools cannot be pinned: {error}.")) from None
    return pins


def _decode(definition: str) -> Any:
    try:
        return json.loads(definition)
    except (ValueError, RecursionError):
        return definition
