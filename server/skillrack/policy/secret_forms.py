"""The forms in which a secret turns up by accident: in base64, or escaped for JSON, a URL, HTML or `repr()`."""

import base64
import html
import json
import math
import re

MIN_DISTINCT_CHARS = 8
"""A shorter text turns up by chance, so it is not looked for in base64 or inside media."""

_MIN_LINE_CHARS = 2 * MIN_DISTINCT_CHARS
_BITS_PER_BASE64_CHAR = 6
# Text that is escaped twice has up to four backslashes where it had one.
_BACKSLASHES = r"\\{0,4}"


def forms_of(secret: str) -> set[str]:
    """Return the texts that give a secret away: itself, each of its longer lines, and its base64."""
    forms = {secret}
    if len(secret) < MIN_DISTINCT_CHARS:
        return forms
    for line in secret.splitlines():
        stripped = line.strip()
        if len(stripped) >= _MIN_LINE_CHARS:
            forms.add(stripped)
    return forms | base64_forms(secret)


def base64_forms(secret: str) -> set[str]:
    """Return a secret in base64, alone and as it looks inside a longer text."""
    data = secret.encode("utf-8", "replace")
    forms = {base64.b64encode(data).decode()}
    # Base64 encodes three bytes at a time. In a longer text, such as "user:secret", it can start at any of them.
    for offset in range(3):
        encoded = _base64_at_offset(data, offset)
        url_safe = encoded.replace("+", "-").replace("/", "_")
        forms.update((encoded, url_safe))
    return forms


def _base64_at_offset(data: bytes, offset: int) -> str:
    """Encode data that follows `offset` other bytes, keeping the characters that depend on the data alone."""
    encoded = base64.b64encode(bytes(offset) + data).decode()
    first_bit = 8 * offset
    end_bit = 8 * (offset + len(data))
    start = math.ceil(first_bit / _BITS_PER_BASE64_CHAR)
    end = end_bit // _BITS_PER_BASE64_CHAR
    return encoded[start:end]


def longest_unescaped_run(form: str) -> str:
    """Return the longest run of ASCII letters and digits, which is the same however the form is escaped."""
    runs: list[str] = re.findall("[A-Za-z0-9]*", form)
    return max(runs, key=len)


def escaped_pattern(form: str) -> re.Pattern[str]:
    """Compile a pattern that matches a form however it is escaped.

    Each encoder escapes its own choice of characters, so each character is matched in all its spellings.
    """
    return re.compile("".join(map(_character_pattern, form)))


def _character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character

    utf16 = character.encode("utf-16-be", "replace")
    code_units = [utf16[start : start + 2].hex() for start in range(0, len(utf16), 2)]
    unicode_escape = "".join(f"{_BACKSLASHES}u{unit}" for unit in code_units)  # \u002f
    utf8 = character.encode("utf-8", "replace")
    byte_escapes = "".join(f"(?:%25|%|{_BACKSLASHES}x){byte:02x}" for byte in utf8)  # %252f, %2f or \x2f
    html_number = f"&#(?:0*{ord(character)}|x{ord(character):x});"  # &#47; or &#x2f;
    spellings = [unicode_escape, byte_escapes, html_number]
    if character in '&<>"':
        spellings.append(html.escape(character))  # &amp;
    for literal in sorted(_literal_spellings(character)):
        spellings.append(_BACKSLASHES + re.escape(literal))  # / or \/
    return f"(?i:{'|'.join(spellings)})"


def _literal_spellings(character: str) -> set[str]:
    """Return the character, what JSON puts after a backslash for it (n for a newline), and a URL's + for a space."""
    literals = {character}
    json_escape = json.dumps(character)[1:-1].lstrip("\\")
    if json_escape:
        literals.add(json_escape)
    if character == " ":
        literals.add("+")
    return literals
