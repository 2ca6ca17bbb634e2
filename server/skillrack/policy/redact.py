"""Takes secrets out of whatever leaves a skill, in the encodings that they turn up in by accident."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from skillrack import jsontext

MARK = "[redacted]"
# A shorter text turns up by chance, so it is not looked for in base64 or inside media.
_DISTINCT = 8
# A shorter one may be a word, such as "postgres", so it is hidden only in the skill that holds it.
_UNIQUE = 16
_REMEMBERED = 1024
_BACKSLASHES = r"\\{0,4}"


def _forms(secret: str) -> Iterator[str]:
    raw = secret.encode("utf-8", "replace")
    yield secret
    if len(secret) >= _DISTINCT:
        yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= 2 * _DISTINCT)
        yield base64.b64encode(raw).decode()
        for before in range(3):  # As part of a longer text, such as "user:secret", it can start at any of 3 offsets.
            bits_before, bits_after = 8 * before, 8 * (before + len(raw))
            middle = base64.b64encode(bytes(before) + raw).decode()[-(-bits_before // 6) : bits_after // 6]
            yield from (middle, middle.replace("+", "-").replace("/", "_"))


def _pattern(form: str) -> str:
    """Each encoder escapes its own choice of characters, so each character is matched in every spelling."""
    return "".join(each if each.isascii() and each.isalnum() else _spellings(each) for each in form)


def _spellings(character: str) -> str:
    utf8, utf16 = character.encode("utf-8", "replace"), character.encode("utf-16-be", "replace")
    escaped = {json.dumps(character)[1:-1].lstrip("\\"), "+" if character == " " else ""} - {""}
    spellings = [
        "".join(f"{_BACKSLASHES}u{utf16[at : at + 2].hex()}" for at in range(0, len(utf16), 2)),
        "".join(f"(?:%25|%|{_BACKSLASHES}x){byte:02x}" for byte in utf8),
        f"&#(?:0*{ord(character)}|x{ord(character):x});",
        *([html.escape(character)] if character in '&<>"' else []),
        *(_BACKSLASHES + re.escape(each) for each in sorted({character, *escaped})),
    ]
    return f"(?i:{'|'.join(spellings)})"


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)
        # The longest run of letters and digits is the same in every spelling, and is quick to look for.
        self._clues = [max(re.findall("[A-Za-z0-9]*", form), key=len) for form in self._forms]
        self._compiled: dict[str, re.Pattern[str]] = {}

    def text(self, text: str) -> str:
        for form, clue in zip(self._forms, self._clues, strict=True):
            if clue in text:
                if form not in self._compiled:
                    self._compiled[form] = re.compile(_pattern(form))
                # Split first, or a short secret such as "ed" would be found again inside the marks.
                parts = (part.replace(form, MARK) for part in text.split(MARK))
                text = MARK.join(self._compiled[form].sub(MARK, piece) for part in parts for piece in part.split(MARK))
        return text

    def binary(self, data: bytes) -> bytes:
        for form in self._forms:
            if len(form) >= _DISTINCT:  # Replacing a chance match would corrupt a picture.
                data = data.replace(form.encode("utf-8", "replace"), MARK.encode())
        return data

    def json(self, value: Any, text: str) -> tuple[Any, str]:
        """A value and its JSON text, both clean."""
        if not any(clue in text for clue in self._clues):
            return value, text
        clean = self._value(value)
        return clean, jsontext.encode(clean)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._value(item) for key, item in value.items()}
        if type(value) in (int, float) and self.text(str(value)) != str(value):
            return MARK
        return value


class IssuedSecrets:
    """Remembers the secrets that were handed out, since a worker can repeat one in any later call."""

    def __init__(self) -> None:
        self._handed: dict[tuple[str | None, str], None] = {}
        self._redactors: dict[str | None, Redactor] = {}
        self._holders: set[str | None] = set()

    def remember(self, skill: str, secrets: Iterable[str]) -> None:
        for secret in secrets:
            key = (None if len(secret) >= _UNIQUE else skill, secret)
            if key not in self._handed:
                self._redactors.clear()
                self._holders.add(key[0])
            self._handed[key] = self._handed.pop(key, None)  # Most recently used last.
            if len(self._handed) > _REMEMBERED:
                del self._handed[next(iter(self._handed))]

    def redactor(self, skill: str | None) -> Redactor:
        holder = skill if skill in self._holders else None
        if holder not in self._redactors:
            self._redactors[holder] = Redactor(secret for owner, secret in self._handed if owner in (None, holder))
        return self._redactors[holder]
