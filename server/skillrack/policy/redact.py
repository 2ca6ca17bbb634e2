"""Takes secrets out of whatever leaves a skill, in the encodings that they turn up in by accident."""

import base64
import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from skillrack import jsontext

MARK = "[redacted]"
# A shorter text turns up by chance, so it is hidden only in the skill that holds it, and only as it is.
_DISTINCT = 8
_REMEMBERED = 1024


def _forms(secret: str) -> Iterator[str]:
    yield secret
    yield from (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1])
    raw = secret.encode("utf-8", "replace")
    yield from (repr(raw)[2:-1], quote(raw), quote(raw, safe=""), quote_plus(raw))
    if len(secret) >= _DISTINCT:
        yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= 2 * _DISTINCT)
        yield base64.b64encode(raw).decode()
        for before in range(3):  # As part of a longer text, such as "user:secret", it can start at any of 3 offsets.
            bits_before, bits_after = 8 * before, 8 * (before + len(raw))
            middle = base64.b64encode(bytes(before) + raw).decode()[-(-bits_before // 6) : bits_after // 6]
            yield from (middle, middle.replace("+", "-").replace("/", "_"))


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)

    @cached_property
    def _escaped(self) -> list[str]:
        return list({json.dumps(form, ensure_ascii=False)[1:-1] for form in self._forms})

    def text(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                # Split first, or a short secret such as "ed" would be found again inside the marks.
                text = MARK.join(part.replace(form, MARK) for part in text.split(MARK))
        return text

    def binary(self, data: bytes) -> bytes:
        for form in self._forms:
            if len(form) >= _DISTINCT:  # Replacing a chance match would corrupt a picture.
                data = data.replace(form.encode("utf-8", "replace"), MARK.encode())
        return data

    def json(self, value: Any, text: str) -> tuple[Any, str]:
        """A value and its JSON text, both clean."""
        if not any(form in text for form in self._escaped):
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


class Vault:
    """Remembers the secrets that were handed out, since a worker can repeat one in any later call."""

    def __init__(self) -> None:
        self._handed: dict[tuple[str | None, str], None] = {}
        self._redactors: dict[str | None, Redactor] = {}
        self._holders: set[str | None] = set()

    def remember(self, skill: str, secrets: Iterable[str]) -> None:
        for secret in secrets:
            key = (None if len(secret) >= _DISTINCT else skill, secret)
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
