"""Reads a glob as people type it: *.md, *.{md,txt}, "*.md, *.txt", docs/**/*.md, docs/, .md or !*.log."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from folding import fold

from skillrack import SkillError

MAX_PATTERNS = 256
# The innermost {a,b}, {1..3}, (a|b) or @(a|b).
CHOICE = re.compile(r"\{(?P<braces>[^{}]*)\}|@?\((?P<brackets>[^()]*\|[^()]*)\)")
RANGE = re.compile(r"([0-9]{1,9})\.\.([0-9]{1,9})")
LIST_SEPARATOR = re.compile(r"\s*[,;|、]\s*|\s+")
EXTENSION = re.compile(r"\.?(\w+)")


class Glob:
    """Which files to search. Letter case does not matter, and * also matches a slash."""

    def __init__(self, glob: str, workspace: Path) -> None:
        self.typed = fold(glob).strip().replace("\\", "/").replace("[^", "[!")
        relative = self.typed.replace(fold(workspace.as_posix()) + "/", "")
        self.included: list[str] = []
        self.excluded: list[str] = []
        for alternative in expand_choices(relative):
            for pattern in split_list(alternative):
                if pattern.startswith("!"):
                    self.excluded += spell_out(pattern[1:])
                elif pattern:
                    self.included += spell_out(pattern)

    def matches(self, paths: list[str]) -> bool:
        """Whether to search a file, given each of the paths that it may be called by."""
        paths = [fold(path) for path in paths]
        # The brackets of "report [1].txt" and the braces of "{id}*" may be part of the name.
        if self.typed in paths or matches_any(paths, [self.typed]):
            return True
        if matches_any(paths, self.excluded):
            return False
        return not self.included or matches_any(paths, self.included)

    def asks_for(self, name: str) -> bool:
        """Whether the glob names a hidden file or folder, as .github/** and .env* do. A bare * does not."""
        name = fold(name)
        for pattern in self.included:
            for part in pattern.split("/"):
                if part == name or (part.startswith(".") and fnmatchcase(name, part)):
                    return True
        return False


def matches_any(paths: list[str], patterns: list[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns for path in paths)


def expand_choices(glob: str) -> list[str]:
    """One glob for each choice in braces: *.{md,txt} gives *.md and *.txt."""
    expanded = []
    pending = [glob]
    while pending:
        current = pending.pop()
        choice = CHOICE.search(current)
        if not choice:
            expanded.append(current)
            continue
        for option in list_options(choice):
            pending.append(current[: choice.start()] + option + current[choice.end() :])
        check_count(len(expanded) + len(pending))
    return expanded


def list_options(choice: re.Match[str]) -> list[str]:
    if choice["brackets"]:
        return choice["brackets"].split("|")
    numbers = RANGE.fullmatch(choice["braces"])
    if not numbers:
        return [option.strip() for option in choice["braces"].split(",")]
    low, high = sorted(map(int, numbers.groups()))
    check_count(high - low + 1)
    width = len(numbers[1]) if numbers[1].startswith("0") else 0
    return [str(number).zfill(width) for number in range(low, high + 1)]


def check_count(count: int) -> None:
    if count > MAX_PATTERNS:
        message = f"The glob stands for more than {MAX_PATTERNS} patterns. Use * in place of some choices."
        raise SkillError(message, "invalid_arguments", ["glob"])


def split_list(glob: str) -> list[str]:
    """The patterns in "*.md, *.txt". In "meeting notes*" the space is part of a name, since "meeting" is no pattern."""
    parts = [part for part in LIST_SEPARATOR.split(glob) if part]
    if not all(re.search(r"[*.!/]", part) for part in parts):
        return [glob]
    if any(part.startswith("!") for part in parts):
        return parts
    # In "*my notes*" the space is part of a name too, though both sides have a star.
    if re.search(r"[,;|、]", glob) or all(part.startswith(("*.", "**/")) for part in parts):
        return parts
    return [glob]


def spell_out(pattern: str) -> list[str]:
    """The patterns for `fnmatch` that one typed pattern stands for."""
    pattern = pattern.removeprefix("./").strip("/")
    # A **/ stands for any number of folders, or none.
    first, *others = pattern.split("**/")
    patterns = [first]
    for other in others:
        patterns = [start + folders + other for start in patterns for folders in ("", "*/")]
        check_count(len(patterns))

    if not re.search(r"[*?]", pattern):
        patterns += [f"{pattern}/*", f"*/{pattern}/*"]  # It may name a folder.
    extension = EXTENSION.fullmatch(pattern)
    if extension:
        patterns.append(f"*.{extension[1]}")
    return patterns
