"""Reads and stores secrets where the config says that they are.

The config never holds a secret. It holds the secret's source: "env:NAME", "file:PATH" or "keyring:NAME".
"""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import anyio.to_thread

from skillrack import limits
from skillrack.config.binding import Binding
from skillrack.config.keyring_store import KeyringError, get_value, set_value
from skillrack.config.principal_names import PLACEHOLDER, shared_part, source_for
from skillrack.config.source import Config
from skillrack.files import write_private
from skillrack.models import SECRET_NAME
from skillrack.paths import absolute_path
from skillrack.problems import BadValue, ProblemError, read_text

UNFIT_FOR_HEADER = "has a line break, a control character or space at an end, so no header can carry it to its hosts"

_MIN_TOKEN_CHARS = 16
_KEYRING = "the OS keyring"
_NOT_IN_KEYRING = "it is not in the OS keyring"
_MAX_PRINCIPALS = 256  # Well below what redaction remembers, so that these push out no other secret.


class SecretError(Exception):
    """A secret cannot be read or stored. The message never holds its value."""


class KeyringRefused(SecretError):
    """The keyring would not say whether it has a secret, as when the user dismisses its dialog."""


def source_of(config: Config, name: str) -> str:
    """Where a secret is read from. One that is not under `[secrets]` is in the environment, or else in the keyring.

    It may have `{principal}` in it.
    """
    if name in config.settings.secrets:
        return config.settings.secrets[name]
    if os.environ.get(name):
        return f"env:{name}"
    return f"keyring:{name}"


def values_of_all_principals(config: Config, name: str) -> list[str]:
    """Every principal's value of a secret that is kept in files. The keyring cannot be listed. This blocks."""
    file = file_of_source(config, config.settings.secrets.get(name, ""))
    if file is None:
        return []
    values = []
    for path in islice(glob.iglob(glob.escape(file).replace(PLACEHOLDER, "*")), _MAX_PRINCIPALS):
        with suppress(SecretError):
            values.append(read_source_blocking(config, f"file:{path}"))
    return values


async def read_secret(config: Config, name: str, principal: str | None = None) -> str:
    """Read a secret that a skill asks for by name, for a call that this principal makes."""
    source = source_for(source_of(config, name), principal)
    if source.startswith("keyring:") and name not in config.settings.secrets:
        return await _read_keyring_in_thread(name, if_missing=f"{_NOT_IN_KEYRING} or the environment")
    value = await read_source(config, source)
    if not fits_header(value) and name in config.settings.bindings:
        raise SecretError(f"what is stored {UNFIT_FOR_HEADER}")
    return value


def fits_header(value: str) -> bool:
    """Whether a value can be host-bound."""
    return value.isprintable() and value == value.strip()


async def read_token(config: Config, principal: str) -> str:
    """Read the bearer token of a name under `[auth.tokens]`. One that is short enough to guess is refused."""
    token = await read_source(config, config.settings.auth.tokens[principal].source)
    if len(token) < _MIN_TOKEN_CHARS:
        raise SecretError(f"it is shorter than {_MIN_TOKEN_CHARS} characters")
    return token


async def read_source(config: Config, source: str) -> str:
    """Read the secret at a source, without holding up the event loop on the keyring."""
    if source.startswith("keyring:"):
        return await _read_keyring_in_thread(source.removeprefix("keyring:"))
    return read_source_blocking(config, source)


def read_url(config: Config, text: str) -> str:
    """The URL that a setting gives. Since a URL may hold a password, the setting can be a source instead."""
    if text.startswith(("env:", "file:", "keyring:")):
        return read_source_blocking(config, text)
    return text


def read_source_blocking(config: Config, source: str) -> str:
    """Read the secret at a source, blocking if need be. Raises `SecretError` if it is missing or empty."""
    kind, _, name = source.partition(":")
    if kind == "env":
        return _read_variable(name)
    if kind == "file":
        return _read_file(absolute_path(name, config.base))
    return _read_keyring(name)


def store_secret(config: Config, name: str, value: str) -> str:
    """Put a value where `read_secret` will look, and return where that is, in words for the user."""
    return store_at(config, name, config.settings.secrets.get(name, f"keyring:{name}"), value)


def store_at(config: Config, name: str, source: str, value: str) -> str:
    """The same, at a given source."""
    kind, _, target = source.partition(":")
    if kind == "env":
        raise SecretError(f"{config.file} takes {name} from the environment variable {target}. Set that instead.")
    if kind == "file":
        path = absolute_path(target, config.base)
        write_private(path, value)
        return path
    try:
        set_value(target, value)
    except KeyringError as error:
        raise SecretError(
            f"The OS keyring is not usable here ({error}). Add --file to keep {name} in a file that only you can read."
        ) from None
    return _KEYRING


def keep_secret(
    config: Config, name: str, value: str, *, hosts: Sequence[str] = (), headers: Sequence[str] = ()
) -> str:
    """Store a value in the keyring, or else in a private file, and record that under [secrets].

    With `hosts` the secret is bound to them. Without, it keeps any that it has. Returns where the value went, in words.
    Raises `SecretError`, and stores nothing, if the name, a host or a header is not valid.
    """
    from skillrack.config.edit import set_secret_entry

    if not SECRET_NAME.fullmatch(name):
        raise SecretError("A secret's name is letters, digits, _, . and -, and does not start with a digit.")
    binding = make_binding(hosts, headers)
    if binding and not fits_header(value):
        raise SecretError(f"The value of {name} {UNFIT_FOR_HEADER}.")
    try:
        set_value(name, value)
    except KeyringError:
        return store_in_file(config, name, value, binding)
    set_secret_entry(config.file, name, f"keyring:{name}", binding)
    return _KEYRING


def personal_source(config: Config, name: str, *, in_file: bool) -> str:
    """A source with a value for each principal: in the keyring, or in private files in the state folder."""
    if in_file:
        return "file:" + os.path.join(config.state, "secrets", f"{name}-{os.urandom(4).hex()}", PLACEHOLDER)
    return f"keyring:{name}/{PLACEHOLDER}"


def store_in_file(config: Config, name: str, value: str, binding: Binding | None = None) -> str:
    """Write a value to a private file in the state folder, name that file in the config, and return its path.

    If the secret already has a file there, that one is used again.
    """
    from skillrack.config.edit import set_secret_entry

    folder = os.path.join(config.state, "secrets")
    file = config.settings.secrets.get(name, "").removeprefix("file:")
    if os.path.dirname(file) != folder:
        file = os.path.join(folder, f"{name}-{os.urandom(4).hex()}")
    write_private(file, value)
    set_secret_entry(config.file, name, f"file:{file}", binding)
    return file


def make_binding(hosts: Sequence[str], headers: Sequence[str] = ()) -> Binding | None:
    """Check what a user gave as a secret's hosts and headers. None if there are neither. Raises `SecretError`."""
    if not hosts and not headers:
        return None
    keys = {"hosts": list(dict.fromkeys(hosts))}
    if headers:
        keys["headers"] = list(dict.fromkeys(headers))
    try:
        return Binding.checked(keys)
    except BadValue as bad:
        raise SecretError(f"The secret's {bad.reason}" if bad.key_path else f"The secret {bad.reason}") from None


def secret_files(config: Config) -> list[str]:
    """Every file that the config names as a secret's source, so that skills can be kept from reading it.

    For a source with `{principal}`, it is the folder that holds all the principals' files.
    """
    settings = config.settings
    sources: list[str | None] = list(settings.secrets.values())
    sources += [token.source for token in settings.auth.tokens.values()]
    if settings.ask:
        sources.append(settings.ask.key)
    sources += [settings.log.url, settings.replicas.redis, *settings.replicas.keys]

    files = []
    for source in sources:
        file = file_of_source(config, shared_part(source or ""))
        if file:
            files.append(file)
    return files


def file_of_source(config: Config, source: str) -> str | None:
    """The absolute path in a "file:" source. None for any other."""
    if not source.startswith("file:"):
        return None
    return absolute_path(source.removeprefix("file:"), config.base)


def _read_variable(name: str) -> str:
    value = os.environ.get(name)
    if not value:
        raise SecretError(f"the environment variable {name} is not set")
    return value


def _read_file(path: str) -> str:
    try:
        value = read_text(path, limits.SECRET_BYTES).strip()
    except ProblemError as error:
        raise SecretError(str(error).rstrip(".")) from None
    if not value:
        raise SecretError(f"{path} is empty")
    return value


async def _read_keyring_in_thread(name: str, if_missing: str = _NOT_IN_KEYRING) -> str:
    """Read in a thread that cancellation abandons, since a locked keyring can wait on a dialog for ever."""
    return await anyio.to_thread.run_sync(_read_keyring, name, if_missing, abandon_on_cancel=True)


def _read_keyring(name: str, if_missing: str = _NOT_IN_KEYRING) -> str:
    try:
        value = get_value(name)
    except KeyringError as error:
        raise KeyringRefused(f"the OS keyring refused ({error})") from None
    if not value:
        raise SecretError(if_missing)
    return value
