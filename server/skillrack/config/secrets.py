"""Reads and stores secrets where the config says that they are."""

import os

import anyio.to_thread

from skillrack import limits
from skillrack.config.keyring_store import KeyringError, get_value, set_value
from skillrack.config.source import Config
from skillrack.files import write_private
from skillrack.paths import absolute_path
from skillrack.problems import ProblemError, read_text

_SHORTEST_TOKEN = 16


class SecretError(Exception):
    """A secret cannot be read or stored. The message never holds its value."""


def _split(config: Config, source: str) -> tuple[str, str]:
    """The kind and place: ("env", NAME), ("file", PATH) or ("keyring", NAME)."""
    kind, _, place = source.partition(":")
    return kind, absolute_path(place, config.base) if kind == "file" else place


def secret_files(config: Config) -> list[str]:
    settings = config.settings
    tokens = (token.source for token in settings.auth.tokens.values())
    others = settings.ask.key if settings.ask else None, settings.log.url, settings.replicas.redis
    sources = filter(None, [*settings.secrets.values(), *tokens, *others, *settings.replicas.keys])
    return [place for kind, place in (_split(config, source) for source in sources) if kind == "file"]


async def read_secret(config: Config, name: str) -> str:
    if name in config.settings.secrets:
        return await read_source(config, config.settings.secrets[name])
    return os.environ.get(name) or await read_source(config, f"keyring:{name}", " or the environment")


async def read_token(config: Config, principal: str) -> str:
    token = await read_source(config, config.settings.auth.tokens[principal].source)
    if len(token) < _SHORTEST_TOKEN:
        raise SecretError(f"it is shorter than {_SHORTEST_TOKEN} characters")
    return token


async def read_source(config: Config, source: str, also_tried: str = "") -> str:
    if source.startswith("keyring:"):  # A locked keyring can wait on a dialog for as long as it likes.
        return await anyio.to_thread.run_sync(read_now, config, source, also_tried, abandon_on_cancel=True)
    return read_now(config, source)


def read_url(config: Config, text: str) -> str:
    """A URL may hold a password, so the config can say where it is instead."""
    return read_now(config, text) if text.startswith(("env:", "file:", "keyring:")) else text


def read_now(config: Config, source: str, also_tried: str = "") -> str:
    kind, place = _split(config, source)
    if kind == "env":
        value, absent = os.environ.get(place), f"the environment variable {place} is not set"
    elif kind == "file":
        try:
            value, absent = read_text(place, limits.SECRET_BYTES).strip(), f"{place} is empty"
        except ProblemError as error:
            raise SecretError(str(error).rstrip(".")) from None
    else:
        value, absent = _from_keyring(place), f"it is not in the OS keyring{also_tried}"
    if not value:
        raise SecretError(absent)
    return value


def _from_keyring(name: str) -> str | None:
    try:
        return get_value(name)
    except KeyringError as error:
        raise SecretError(f"the OS keyring refused ({error})") from None


def store_secret(config: Config, name: str, value: str) -> str:
    """Put the value where `read_secret` will look, and say where that is."""
    kind, place = _split(config, config.settings.secrets.get(name, f"keyring:{name}"))
    if kind == "env":
        raise SecretError(f"{config.file} takes {name} from the environment variable {place}. Set that instead.")
    if kind == "file":
        write_private(place, value)
        return place
    try:
        set_value(place, value)
    except KeyringError as error:
        raise SecretError(
            f"The OS keyring is not usable here ({error}). Add --file to keep {name} in a file that only you can read."
        ) from None
    return "the OS keyring"
