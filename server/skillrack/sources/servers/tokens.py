"""Tells tokens from plain settings, by their names and their looks. In doubt, a value is taken for a token."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from urllib.parse import unquote

_SECRET_WORD = re.compile(
    r"\w*(token|secret|passw(or)?d|passphrase|apikey|accesskey|privatekey|credential|cookie)s?"
    r"|keys?|pass|pwd|pw|pat|pin|auth|authorization|bearer|jwt|dsn|session|sig|signature|webhook|creds|headers?"
)
# A name that ends in one of these is about a token, as AUTH_MODE is, and does not hold one.
_SETTING_WORD = re.compile(r"mode|type|method|enabled|disabled|required|timeout|ttl|limit|port|scopes?|provider|name")
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "none", "null", "0", "1")
_HARMLESS_HEADER = re.compile(r"accept.*|content-type|user-agent|.*-(version|toolsets|tools|region)", re.IGNORECASE)
_KNOWN_PREFIX = re.compile(
    r"(?<![\w-])(sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_|ntn_|tvly-|eyJ)[\w-]{10,}"
)
_SCHEME_AND_TOKEN = re.compile(r"\b(bearer|basic)\s+\S", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"https?://[^/\s]+@|:[^/\s]*:[^\s]*@|://[^/\s]*:\S*@")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# A name and its value inside a text: in a query, a connection string, a header or JSON.
_PAIR = re.compile(r"""(?P<name>[A-Za-z][\w-]{0,60})["']?\s*[=:]\s*["']?(?=(?P<value>[^\s&;,"']+))""")
_URL_START = re.compile(r"[a-z][a-z0-9+.-]*://[^/?#\s;]*", re.IGNORECASE)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_MIN_NUMBERS_IN_RANDOM_TEXT = 2
_MIN_CHANGES_IN_RANDOM_TEXT = 5


def is_token(name: str, value: str) -> bool:
    """Whether the value of a variable or an option must be kept secret. `name` may be empty."""
    if not value.strip() or value.lower() in _SWITCHES or _is_existing_path(value):
        return False
    if _is_named_as_secret(name, value):
        return True
    if _words(name)[-1:] == ["id"] and _UUID.fullmatch(value):
        return False
    return holds_token(value)


def is_token_header(name: str, value: str) -> bool:
    """Whether a header's value must be kept secret. Most headers in an entry are there to sign in."""
    if not value.strip() or value.lower() in _SWITCHES:
        return False
    return holds_token(value) or not _HARMLESS_HEADER.fullmatch(name)


def holds_token(text: str) -> bool:
    """Whether a text, such as a URL, has something in it that looks like a token or a password."""
    if _PASSWORD_IN_URL.search(text) or _SCHEME_AND_TOKEN.search(text):
        return True
    text = _URL_START.sub("", unquote(text))  # A host's name is public, however random.
    if _KNOWN_PREFIX.search(text) or _UUID.search(text) or any(map(_looks_random, _LONG_RUN.findall(text))):
        return True
    for pair in _PAIR.finditer(text):
        if pair["value"].lower() not in _SWITCHES and _is_named_as_secret(pair["name"], pair["value"]):
            return True
    return False


def token_in_arguments(arguments: Sequence[str]) -> str | None:
    """Say which argument holds a token, without quoting it. None if none does."""
    for index, (before, argument) in enumerate(pairwise(["", *arguments]), 1):
        option, value = "", argument
        if argument.startswith("-") and "=" in argument:
            option, _, value = argument.partition("=")
        elif before.startswith("-") and "=" not in before and not argument.startswith("--"):
            option = before
        if is_token(option, value) or holds_token(option):
            is_plain_option = re.fullmatch(r"--[A-Za-z_-]+", option)
            return f"the value of {option}" if is_plain_option else f"the server's argument {index}"
    return None


def _is_named_as_secret(name: str, value: str) -> bool:
    words = _words(name)
    if not words or _SETTING_WORD.fullmatch(words[-1]):
        return False
    if "max" in words and value.isdigit():  # As in MAX_TOKENS.
        return False
    if words[-1] in ("path", "file", "dir") and ("/" in value or "\\" in value):
        return False
    if words[-1] in ("url", "uri", "endpoint") and not {"webhook", "secret"} & set(words):
        return False
    return any(_SECRET_WORD.fullmatch(word) for word in words)


def _words(name: str) -> list[str]:
    """The words of a name such as API_KEY, --api-key or apiKey, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[a-z]+", spaced.lower())


def _looks_random(run: str) -> bool:
    """Whether it is hexadecimal, or changes between letters and digits more than MyProjectNotes2025 does."""
    if re.fullmatch(r"[0-9a-f]+|[0-9A-F]+", run):
        return True
    if len(re.findall(r"[A-Za-z][0-9]+(?=[A-Za-z])", run)) >= _MIN_NUMBERS_IN_RANDOM_TEXT:
        return True
    pieces = re.findall(r"[A-Z]?[a-z]{3,}|[a-z]+|[A-Z]+|[0-9]+", run)
    short_pieces = [piece for piece in pieces if len(piece) < 4 or piece.isdigit()]
    return len(short_pieces) >= _MIN_CHANGES_IN_RANDOM_TEXT


def _is_existing_path(value: str) -> bool:
    path = os.path.expanduser(value)
    return os.path.isabs(path) and os.path.exists(path)
