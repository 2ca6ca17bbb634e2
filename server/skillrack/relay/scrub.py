"""Takes secrets out of what a host sends back.

Each is overwritten with as many letters as it had bytes. So a Content-Length stays right, and so do JSON, base64 and
binary formats that count their bytes.
"""

import re
import string
from collections.abc import Iterable

from skillrack import limits
from skillrack.policy.secret_forms import base64_forms, escaped_pattern, longest_unescaped_run

MIN_BASE64_CHARS = 6
"""A shorter piece of base64 would turn up by chance in a large download."""

_FILL = b"REDACTED"
# No spelling that an encoder gives a character is longer than this.
_MAX_ESCAPE_BYTES = 40
_MIN_HELD_BYTES = 4 * limits.KIB
# What usual tokens, base64 and their escapes are made of.
_TOKEN_BYTES = (string.ascii_letters + string.digits + "-_.~+/=:%\\&#;").encode()
_PRINTABLE_BYTES = bytes(range(0x20, 0x100))


class Scrubber:
    """Finds a fixed set of secrets, whether they are plain, escaped or in base64. None has a control character."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = set()
        for secret in secrets:
            forms.add(secret)
            forms.add(secret.encode().decode("latin-1"))  # Many servers read a header that way.
            forms.update(form for form in base64_forms(secret) if len(form) >= MIN_BASE64_CHARS)
        # A form's clue is a part of it that is quick to look for. Only data with the clue needs the slow pattern.
        self._forms_by_clue: dict[bytes, list[str]] = {}
        for form in forms:
            self._forms_by_clue.setdefault(longest_unescaped_run(form).encode(), []).append(form)
        self._patterns: dict[str, re.Pattern[bytes]] = {}
        are_tokens = all(not form.encode().strip(_TOKEN_BYTES) for form in forms)
        self._alphabet = _TOKEN_BYTES if are_tokens else _PRINTABLE_BYTES
        self._max_held = max([_MIN_HELD_BYTES, *map(_longest_spelling, forms)])

    def scrub(self, data: bytes) -> bytes:
        return overwrite(data, self.find(data))

    def find(self, data: bytes) -> list[tuple[int, int]]:
        """The start and end of each secret in the data."""
        spans = []
        for clue, forms in self._forms_by_clue.items():
            if clue in data:
                for form in forms:
                    spans += [match.span() for match in self._pattern(form).finditer(data)]
        return spans

    def unfinished_length(self, data: bytes) -> int:
        """How many bytes at the end must wait for the next ones, since a secret may begin there.

        It is the whole last word, whether or not a secret starts like that. Otherwise a skill that has its guesses
        echoed could tell from the delay which are right, one character at a time.
        """
        tail = data[-self._max_held :]
        return len(tail) - len(tail.rstrip(self._alphabet))

    def _pattern(self, form: str) -> re.Pattern[bytes]:
        if form not in self._patterns:
            self._patterns[form] = re.compile(escaped_pattern(form).pattern.encode())
        return self._patterns[form]


class StreamScrubber:
    """Scrubs one body that comes in pieces. The end of a line is never held back, so events pass at once."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._held = b""
        self._held_scrubbed = b""
        self.has_found_any = False

    def feed(self, data: bytes) -> bytes:
        """Take the next piece, and return what is now safe to send."""
        original = self._held + data
        spans = self._scrubber.find(original)
        self.has_found_any |= bool(spans)
        scrubbed = overwrite(self._held_scrubbed + data, spans)
        cut = len(original) - self._scrubber.unfinished_length(original)
        self._held = original[cut:]
        self._held_scrubbed = scrubbed[cut:]
        return scrubbed[:cut]

    def finish(self) -> bytes:
        """Return what was held back. Call it only if the body is whole."""
        return self._held_scrubbed


def overwrite(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    if not spans:
        return data
    changed = bytearray(data)
    for start, end in spans:
        length = end - start
        changed[start:end] = (_FILL * (length // len(_FILL) + 1))[:length]
    return bytes(changed)


def _longest_spelling(form: str) -> int:
    escapable = re.findall("[^A-Za-z0-9]", form)
    return len(form) + len(escapable) * _MAX_ESCAPE_BYTES
