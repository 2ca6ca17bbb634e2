"""Finds where two results differ, leaving out the paths that the user ignores.

`skillrack replay` uses it to compare a call's recorded result with the new one. Both are decoded JSON.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from skillrack.problems import KeyPath, format_key_path

_ABSENT = object()
"""Stands for the value of a key or index that only the other result has."""


class Ignored:
    """The parts of a result that are not compared. `key_path in ignored` tells whether one is among them.

    Each is written as a path from the top of the data, such as `items[*].updated_at`. `*` is any one key or index.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._patterns: list[list[str]] = []
        for path in paths:
            normalized = path.strip().removeprefix("$").replace("[]", "[*]")
            steps = re.findall(r"[^.\[\]]+", normalized)
            if steps:
                self._patterns.append(steps)

    def __contains__(self, key_path: KeyPath) -> bool:
        return any(_matches(pattern, key_path) for pattern in self._patterns)

    def removed_from(self, value: Any, key_path: KeyPath = ()) -> Any:
        """Return a copy of a value without its ignored parts. `key_path` is where the value lies in the result."""
        if isinstance(value, dict):
            members = {}
            for key, member in value.items():
                if (*key_path, key) not in self:
                    members[key] = self.removed_from(member, (*key_path, key))
            return members
        if isinstance(value, list):
            items = []
            for index, item in enumerate(value):
                if (*key_path, index) not in self:
                    items.append(self.removed_from(item, (*key_path, index)))
            return items
        return value


def _matches(pattern: list[str], key_path: KeyPath) -> bool:
    if len(pattern) != len(key_path):
        return False
    return all(wanted in ("*", str(step)) for wanted, step in zip(pattern, key_path, strict=True))


def differences(before: Any, after: Any, ignored: Ignored, key_path: KeyPath = ()) -> Iterator[dict[str, Any]]:
    """Yield each difference, with its `path`, and with `before` and `after` for the sides that have a value there."""
    if key_path in ignored:
        return
    if isinstance(before, list) and isinstance(after, list):
        # Arrays are compared like objects whose keys are the indexes.
        before = dict(enumerate(before))
        after = dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key, _ABSENT), after.get(key, _ABSENT), ignored, (*key_path, key))
        return
    # To Python, True equals 1.
    if before == after and isinstance(before, bool) == isinstance(after, bool):
        return
    difference = {"path": format_key_path(("$", *key_path))}
    if before is not _ABSENT:
        difference["before"] = before
    if after is not _ABSENT:
        difference["after"] = after
    yield difference
