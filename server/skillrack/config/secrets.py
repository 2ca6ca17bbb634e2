"""Reads and stores secrets where the config says that they are."""

import os

import anyio.to_thread

from skillrack import limits
from skillrack.config.source import Config, absolute
from skillrack.files import write_private
from skillrack.problems import ProblemError, read_text

_SERVICE = "skillrack"


class SecretError(Exception):
    """A secret cannot be read or stored. The message never holds its value."""


def secret_source(config: Config, name: str) -> tuple[str, str]:
    """The kind and place: ("env", NAME), ("file", PATH) or ("keyring", NAME)."""
    default = f"env:{name}" if os.environ.get(name) else f"keyring:{name}"
    kind, _, place = config.settings.secrets.get(name, default).partition(":")
    return kind, absolute(place, config.base) if kind == "file" else place


async def read_secret(config: Config, name: str) -> str:
    kind, place = secret_source(config, name)
    if kind == "env":
        value, absent = os.environ.get(place), f"the environment variable {place} is not set"
    elif kind == "file":
        try:
            value, absent = read_text(place, limits.SECRET_BYTES).strip(), f"{place} is empty"
        except ProblemError as error:
            raise SecretError(str(error).rstrip(".")) from None
    else:
        # A locked keyring can wait on a dialog for as long as it likes.
        value = await anyio.to_thread.run_sync(_from_keyring, place, abandon_on_cancel=True)
        absent = "it is not in the OS keyring" + ("" if name in config.settings.secrets else " or the environment")
    if not value:
        raise SecretError(absent)
    return value


def _from_keyring(name: str) -> str | None:
    import keyring.errors

    try:
        return keyring.get_password(_SERVICE, name)
    except keyring.errors.NoKeyringError:
        return None
    except keyring.errors.KeyringError as error:
        raise SecretError(f"the OS keyring refused ({error})") from None


def store_secret(config: Config, name: str, value: str) -> str:
    """Put the value where `read_secret` will look, and say where that is."""
    kind, place = secret_source(config, name) if name in config.settings.secrets else ("keyring", name)
    if kind == "env":
        raise SecretError(f"{config.file} takes {name} from the environment variable {place}. Set that instead.")
    if kind == "file":
        write_private(place, value)
        return place
    import keyring.errors

    try:
        keyring.set_password(_SERVICE, place, value)
    except keyring.errors.KeyringError as error:
        raise SecretError(
            f"The OS keyring is not usable here ({type(error).__name__}). Add --file to keep {name} in a file that "
            "only you can read."
        ) from None
    return "the OS keyring"
