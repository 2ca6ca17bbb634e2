"""Describes mistakes in the files that users write: which file, which line, and how to fix it."""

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
"""The keys and list indexes that lead to a value in a document, such as `("steps", 0, "skill")`."""

_MAX_COMPARED_CHARS = 100
_MAX_NAMES_SHOWN = 30
_MAX_STRING_SHOWN = 80
_URL_PASSWORD = r"(://[^/:]*:)[^/]*@"
_LOOKALIKE_CHARACTERS = "[\u00a0\u200b\u3000“”‘’：＝]"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with a user's file. It prints as `file:line: reason`."""

    file: str
    line: int | None
    reason: str
    skill: str | None = None
    """The name of the skill that the file belongs to, if that is known."""

    def __str__(self) -> str:
        if self.line:
            return printable(f"{self.file}:{self.line}: {self.reason}")
        return printable(f"{self.file}: {self.reason}")

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        for key, value in fields.items():
            if isinstance(value, str):
                fields[key] = printable(value)
        return fields


class ProblemError(Exception):
    """Raised when a `Problem` stops a file from being used."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


class SourceError(Exception):
    """A source of skills, such as a repository, cannot be used. The text names the cause and the fix."""


class BadValue(Exception):
    """A wrong value in a document. The caller, who knows the file, turns it into a `Problem`."""

    def __init__(self, key_path: KeyPath, reason: str) -> None:
        super().__init__(reason)
        self.key_path = key_path
        self.reason = reason


def printable(text: str) -> str:
    """Replace lone surrogates, which file names can hold and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()


def closest_names(word: str, known: Iterable[str], count: int = 1, *, cutoff: float = 0.6) -> list[str]:
    """Return up to `count` known names that look like `word`, best first. Letter case is ignored.

    `cutoff` is how alike they must be, from 0 for anything to 1 for the same.
    """
    names_by_folded = {name.casefold(): name for name in known}
    folded_word = word[:_MAX_COMPARED_CHARS].casefold()
    matches = difflib.get_close_matches(folded_word, names_by_folded, n=count, cutoff=cutoff)
    return [names_by_folded[match] for match in matches]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name or, if none is close, lists them."""
    names = list(known)
    if not names:
        return "There are none."
    closest = closest_names(word, names)
    if closest:
        return f'Did you mean "{closest[0]}"?'
    shown = names[:_MAX_NAMES_SHOWN]
    if len(names) > _MAX_NAMES_SHOWN:
        shown.append("...")
    return f"Known: {', '.join(shown)}."


def how_to_install(extra: str) -> str:
    """Return a sentence on adding one of skillrack's optional sets of libraries, such as "semantic"."""
    return f"In your clone of skillrack, run: uv tool install '.[{extra}]' (with pip: pip install -e '.[{extra}]')"


def format_key_path(key_path: Iterable[str | int]) -> str:
    """Write a key path as users read it, such as `steps[0].skill`."""
    text = ""
    for key in key_path:
        if isinstance(key, int):
            text += f"[{key}]"
        else:
            text += f".{key}"
    return text.removeprefix(".")


def show_value(value: object) -> str:
    """Write a value for use in a message, without the password of any URL in it.

    A long value is described rather than cut, because half a secret would slip past redaction.
    """
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return f"an array of {len(value)}"
    if isinstance(value, str) and len(value) > _MAX_STRING_SHOWN:
        return f"a string of {len(value)} characters"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return re.sub(_URL_PASSWORD, r"\1…@", text)


def line_of_keys(text: str, key_path: KeyPath) -> int | None:
    """Find the line of a value in TOML or JSON text, whose parsers keep no positions.

    Each key is looked for after the one before it. List indexes, and keys that are not found, are skipped.
    """
    position = None
    for key in key_path:
        if not isinstance(key, str):
            continue
        key_end = _end_of_key(text, key, start=position or 0)
        if key_end is not None:
            position = key_end
    if position is None:
        return None
    return text.count("\n", 0, position) + 1


def _end_of_key(text: str, key: str, start: int) -> int | None:
    """Return the position after the next use of `key` as a key, leaving out comment lines."""
    # The key, perhaps quoted, after white space or one of [ . { , and before one of = . ] :
    pattern = re.compile(rf"""(?<![^\s\[.{{,])["']?{re.escape(key)}["']?[ \t]*[=.\]:]""")
    for match in pattern.finditer(text, start):
        line_start = text.rfind("\n", 0, match.start()) + 1
        before_key = text[line_start : match.start()]
        if not before_key.lstrip().startswith("#"):
            return match.end()
    return None


def lookalike_hint(text: str, line: int) -> str:
    """Return a sentence to add to a syntax error if its cause may be hard to see, and otherwise "".

    Such causes are left by pasting or by an input method: a code fence, odd line ends, a lookalike character.
    """
    if text.lstrip().startswith("```"):
        return " Remove the ``` lines of the code fence around it."
    if "\r" in text and "\n" not in text:
        return " Its lines end in a bare CR. Save it with LF or CRLF."
    line_and_previous = text.split("\n")[max(0, line - 2) : line]
    for line_text in reversed(line_and_previous):
        match = re.search(_LOOKALIKE_CHARACTERS, line_text)
        if match:
            character = match[0]
            name = unicodedata.name(character).lower()
            return f" The {name} (U+{ord(character):04X}) there may be the cause."
    return ""


def read_text(path: str, max_bytes: int) -> str:
    """Read a UTF-8 file, dropping any byte order mark. Raises `ProblemError` if that fails or it is too large."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > max_bytes:
                reason = f"the file is {limits.size(size)}; the limit is {limits.size(max_bytes)}."
                raise ProblemError(Problem(path, line=None, reason=reason))
            return file.read(size).decode("utf-8-sig")
    except OSError as error:
        raise ProblemError(Problem(path, line=None, reason=f"cannot be read: {error.strerror}.")) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProblemError(Problem(path, line, "the file's encoding is not UTF-8. Save it as UTF-8.")) from None
