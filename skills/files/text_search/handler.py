"""Finds the lines that hold a word or a pattern. What was not searched is listed in `skipped`."""

from pathlib import Path
from typing import Any

import webencodings
from globs import Glob
from matching import Matcher
from walk import Walk, find_start

from skillrack import Context, SkillError

MAX_BYTES = 20 * 1024 * 1024
MAX_SKIPPED = 20
CHARACTERS_BEFORE = 150
CHARACTERS_AFTER = 300


class NotSearchable(Exception):
    """A file cannot be searched. The message says why."""


def run(
    query: str,
    path: str,
    glob: str,
    regex: bool,
    case_sensitive: bool,
    exact: bool,
    encoding: str,
    max_results: int,
    ctx: Context,
) -> dict[str, Any]:
    if webencodings.lookup(encoding) is None:
        message = f"The encoding {encoding!r} is unknown. Use one such as utf-16, gbk, big5, shift_jis or cp1252."
        raise SkillError(message, "invalid_arguments", ["encoding"])
    matcher = Matcher(query, regex=regex, case_sensitive=case_sensitive, exact=exact)
    root = ctx.workspace.resolve()
    walk = Walk(root, find_start(root, path), Glob(glob, root))

    matches: list[dict[str, Any]] = []
    unreadable: list[str] = []
    file_count = 0
    for file in walk.files():
        file_count += 1
        name = walk.name_of(file)
        try:
            text = read_text(file, root, encoding)
        except NotSearchable as reason:
            unreadable.append(f"{name}: {reason}")
            continue
        for number, line, position in matcher.search(text):
            if len(matches) == max_results:
                return {"matches": matches, "truncated": True, "skipped": shorten(unreadable + walk.skipped)}
            excerpt = line[max(0, position - CHARACTERS_BEFORE) : position + CHARACTERS_AFTER]
            matches.append({"path": name, "line": number, "text": excerpt.strip()})

    result = {"matches": matches, "truncated": False, "skipped": shorten(unreadable + walk.skipped)}
    if not file_count:
        result["notes"] = [f"Nothing was searched: no file in {path!r} matches the glob {glob!r}."]
    return result


def read_text(file: Path, root: Path, encoding: str) -> str:
    """The text of a file, with each line ended by a line feed. A byte order mark outranks `encoding`."""
    try:
        if not file.is_file() or not file.resolve().is_relative_to(root):
            raise NotSearchable("not a file inside the workspace")
        if file.stat().st_size > MAX_BYTES:
            raise NotSearchable(f"over {MAX_BYTES >> 20} MiB")
        text: str
        text, _ = webencodings.decode(file.read_bytes(), encoding, errors="strict")
    except OSError as error:
        raise NotSearchable(error.strerror) from None
    except UnicodeError:
        raise NotSearchable(f"its encoding is not {encoding.upper()}") from None
    if "\0" in text:
        raise NotSearchable(f"binary, or its encoding is not {encoding.upper()}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def shorten(skipped: list[str]) -> list[str]:
    if len(skipped) <= MAX_SKIPPED:
        return skipped
    return [*skipped[:MAX_SKIPPED], f"and {len(skipped) - MAX_SKIPPED} more. Narrow `path` or `glob` to see them."]
