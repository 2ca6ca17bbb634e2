"""Remembers which SKILL.md holds a name that several have, so that a restart does not hand it to another."""

import contextlib
import json
import os

from skillrack.files import write_private


def name_holders(state: str) -> set[str]:
    """Their places."""
    with contextlib.suppress(OSError, ValueError, TypeError), open(os.path.join(state, "names.json")) as file:
        return set(json.load(file))
    return set()


def note_name_holders(state: str, holders: set[str], others: set[str]) -> None:
    before = name_holders(state)
    if (after := before - others | holders) != before:
        with contextlib.suppress(OSError):
            write_private(os.path.join(state, "names.json"), json.dumps(sorted(after)))
