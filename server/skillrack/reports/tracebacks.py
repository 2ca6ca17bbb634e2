"""Finds a skill's own lines in a traceback, among those of the libraries that it called."""

import os
import re
from typing import Any

from skillrack.paths import is_within

# As Python prints a frame. One inside an exception group has a margin of bars.
_FRAME = re.compile(r'(?P<margin>[ |]*)File "(?P<file>.+)", line (?P<line>[0-9]+), in (?P<function>.+)')


def own_frames(traceback: str, folders: list[str]) -> list[dict[str, Any]]:
    """The frames whose files lie in these folders, in the order printed.

    A frame's `rows` are the numbers of its lines in the text, from 0. Its `code` is None if it quotes none.
    """
    lines = traceback.split("\n")
    frames = []
    for row, text in enumerate(lines):
        match = _FRAME.fullmatch(text)
        if match is None:
            continue
        folder = next((folder for folder in folders if is_within(match["file"], folder)), None)
        if folder is None:
            continue
        frame = {
            "file": os.path.relpath(match["file"], folder),
            "line": int(match["line"]),
            "function": match["function"],
            "code": None,
            "rows": [row],
        }
        following = lines[row + 1] if row + 1 < len(lines) else ""
        if following.startswith(match["margin"] + "  "):
            frame["code"] = following.removeprefix(match["margin"]).strip()
            frame["rows"] = [row, row + 1]
        frames.append(frame)
    return frames
