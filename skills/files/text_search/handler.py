import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillrack import Context, SkillError

MAX_BYTES = 20 * 1024 * 1024
MAX_SKIPPED = 20
AROUND = 150


def run(
    query: str, path: str, glob: str, regex: bool, case_sensitive: bool, max_results: int, ctx: Context
) -> dict[str, Any]:
    try:
        pattern = re.compile(query if regex else re.escape(query), 0 if case_sensitive else re.IGNORECASE)
    except re.error as error:
        raise SkillError(f"The query is no regular expression: {error}.", "invalid_arguments", ["query"]) from None
    root = ctx.workspace.resolve()
    start = (root / path).resolve()
    if not start.is_relative_to(root):
        raise SkillError(f"{path} is outside the workspace, {root}.", "permission_denied", ["path"])
    if not start.exists():
        raise SkillError(f"There is no {path} in the workspace, {root}.", "invalid_arguments", ["path"])
    matches: list[dict[str, Any]] = []
    skipped: list[str] = []
    for file in files(start):
        name = file.relative_to(root).as_posix()
        if not any(fnmatch.fnmatchcase(each.lower(), glob.lower().removeprefix("**/")) for each in (name, file.name)):
            continue
        try:
            lines = read_lines(file, root)
        except (OSError, ValueError) as error:
            skipped.append(f"{name}: {'its encoding is not UTF-8' if isinstance(error, UnicodeError) else error}")
            continue
        for number, line in enumerate(lines, 1):
            if found := pattern.search(line):
                if len(matches) == max_results:
                    return {"matches": matches, "truncated": True, "skipped": skipped[:MAX_SKIPPED]}
                text = line[max(0, found.start() - AROUND) : found.start() + 2 * AROUND]
                matches.append({"path": name, "line": number, "text": text.strip()})
    return {"matches": matches, "truncated": False, "skipped": skipped[:MAX_SKIPPED]}


def files(start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    for folder, folders, names in os.walk(start):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def read_lines(file: Path, root: Path) -> list[str]:
    if not file.is_file() or not file.resolve().is_relative_to(root):
        raise ValueError("not a file inside the workspace")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"over {MAX_BYTES >> 20} MiB")
    text = file.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise ValueError("binary, or its encoding is not UTF-8")
    return text.split("\n")
