"""One worker's host-bound secrets: the placeholder that it has for each, and the value that this stands for."""

import base64
import binascii
import os
import re
from collections.abc import Mapping

from skillrack.config.binding import Binding
from skillrack.policy.secret_forms import base64_forms
from skillrack.relay.scrub import MIN_BASE64_CHARS, Scrubber

_BASIC = re.compile(rb"(basic +)(\S+)", re.IGNORECASE)


class Placeholders:
    """The placeholders are random, and no other worker's relay knows them."""

    def __init__(self, bindings: Mapping[str, Binding]) -> None:
        self._bindings = bindings
        self._placeholders = {name: f"skillrack_placeholder_{os.urandom(16).hex()}" for name in bindings}
        self._values: dict[str, str] = {}
        self._hidden: set[str] = set()
        """All that is taken out of responses, earlier values included."""
        self._scrubber: Scrubber | None = None

    def conceal(self, secrets: Mapping[str, str]) -> dict[str, str]:
        """Take a call's secrets, and return them as the worker may have them."""
        concealed = dict(secrets)
        for name, placeholder in self._placeholders.items():
            if name in secrets:
                self._values[name] = secrets[name]
                self._hide({secrets[name]})
                concealed[name] = placeholder
        return concealed

    @property
    def scrubber(self) -> Scrubber:
        if self._scrubber is None:
            self._scrubber = Scrubber(self._hidden)
        return self._scrubber

    def names_in(self, text: bytes) -> list[str]:
        """The secrets whose placeholders are in a header's value or a URL."""
        _, credentials = _split_basic(text)
        names = []
        for name in self._values:
            placeholder = self._placeholders[name].encode()
            if placeholder in text or placeholder in credentials:
                names.append(name)
        return names

    def is_allowed(self, name: str, address: str, header: str) -> bool:
        """Whether a secret may be sent to a `host:port` in this header."""
        binding = self._bindings[name]
        return binding.covers(address) and header.lower() in map(str.lower, binding.headers)

    def fill_in(self, name: str, header_value: bytes) -> bytes:
        """Put one secret in place of its placeholder, also inside the base64 of Basic authentication."""
        placeholder = self._placeholders[name].encode()
        value = self._values[name]
        scheme, credentials = _split_basic(header_value)
        if placeholder not in credentials:
            return header_value.replace(placeholder, value.encode())
        # The host may echo this header in base64 once more.
        self._hide({form for form in base64_forms(value) if len(form) >= MIN_BASE64_CHARS})
        return scheme + base64.b64encode(credentials.replace(placeholder, value.encode()))

    def _hide(self, texts: set[str]) -> None:
        if not texts <= self._hidden:
            self._hidden |= texts
            self._scrubber = None


def _split_basic(header_value: bytes) -> tuple[bytes, bytes]:
    """The scheme and the decoded `user:password` of Basic authentication. Both are empty for any other value."""
    basic = _BASIC.fullmatch(header_value)
    if not basic:
        return b"", b""
    try:
        return basic[1], base64.b64decode(basic[2], validate=True)
    except binascii.Error:
        return b"", b""
