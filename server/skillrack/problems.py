"""Faults in the files that users write, told with the file, the line and the fix."""

import difflib
import json
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from skillrack import limits

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int | None
    reason: str
    skill: str | None = None

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}")

    def to_json(self) -> dict[str, Any]:
        return {key: printable(value) if isinstance(value, str) else value for key, value in asdict(self).items()}


class ProblemError(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


class BadValue(Exception):
    """A fault at a place in a document. Whoever knows the file turns it into a `Problem`."""

    def __init__(self, key_path: KeyPath, reason: str) -> None:
        super().__init__(reason)
        self.key_path = key_path
        self.reason = reason


def printable(text: str) -> str:
    """Without lone surrogates, which file names can hold and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()


def closest_names(word: str, known: Iterable[str], count: int = 1, *, cutoff: float = 0.6) -> list[str]:
    by_folded = {name.casefold(): name for name in known}
    return [by_folded[match] for match in difflib.get_close_matches(word[:100].casefold(), by_folded, count, cutoff)]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if close := closest_names(word, names):
        return f'Did you mean "{close[0]}"?'
    return f"Known: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}." if names else "There are none."


def format_key_path(location: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


def show_value(value: object) -> str:
    """A value for a message. A long one is described, not cut: half a secret would slip past redaction."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else f"an array of {len(value)}"
    if isinstance(value, str) and len(value) > 80:
        return f"a string of {len(value)} characters"
    return re.sub(r"(://[^/:]*:)[^/]*@", r"\1…@", json.dumps(value, ensure_ascii=False, default=str))  # A password.


def line_of_keys(text: str, location: KeyPath) -> int | None:
    """The TOML and JSON parsers keep no positions, so follow the keys down the text."""
    end = None
    for key in location:
        pattern = re.compile(rf"""(?<![^\s\[.{{,])["']?{re.escape(str(key))}["']?[ \t]*[=.\]:]""")
        for match in pattern.finditer(text, end or 0) if isinstance(key, str) else ():
            if not text[text.rfind("\n", 0, match.start()) + 1 : match.start()].lstrip().startswith("#"):
                end = match.end()
                break
    return None if end is None else text.count("\n", 0, end) + 1


def lookalike_hint(text: str, line: int) -> str:
    """Names what pasting or an input method may have left near a syntax error, and is hard to see."""
    if text.lstrip().startswith("```"):
        return " Remove the ``` lines of the code fence around it."
    if re.search("\r(?!\n)", text) and "\n" not in text:
        return " Its lines end in a bare CR. Save it with LF or CRLF."
    for near in reversed(text.split("\n")[max(0, line - 2) : line]):
        if found := re.search("[\u00a0\u200b\u3000“”‘’：＝]", near):
            return f" The {unicodedata.name(found[0]).lower()} (U+{ord(found[0]):04X}) there may be the cause."
    return ""


def read_text(path: str, max_bytes: int) -> str:
    try:
        with open(path, "rb") as file:
            if (length := os.fstat(file.fileno()).st_size) > max_bytes:
                reason = f"the file is {limits.size(length)}; the limit is {limits.size(max_bytes)}."
                raise ProblemError(Problem(path, None, reason))
            return file.read(length).decode("utf-8-sig")
    except OSError as error:
        raise ProblemError(Problem(path, None, f"cannot be read: {error.strerror}.")) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProblemError(Problem(path, line, "the file's encoding is not UTF-8. Save it as UTF-8.")) from None
