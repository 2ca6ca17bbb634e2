"""Keeps secrets in the OS keyring.

Windows takes only short values. There a long one is stored in parts, each under a service name of its own, and an
index that names the parts is stored in the value's place. `keyring` is imported late, since few launches need it.
"""

import contextlib
import os
import re

from skillrack.platforms.current import conventions

_SERVICE = "skillrack"
# The Windows Credential Manager takes 2,560 bytes of UTF-16, in which a character has up to four.
_CREDENTIAL_BYTES = 2560
_PART_CHARACTERS = _CREDENTIAL_BYTES // 4
# Each write has an id of its own, so that a reader never joins old parts with new.
_INDEX = re.compile(r"skillrack-parts:(?P<write_id>[0-9a-f]{16}):(?P<count>[0-9]{1,6})")


class KeyringError(Exception):
    """The keyring refused. The message never holds a value."""


def get_value(name: str) -> str | None:
    """The value, or None if there is none or no keyring."""
    import keyring.errors

    try:
        stored = keyring.get_password(_SERVICE, name)
        services = _services_of_parts(stored)
        parts = [keyring.get_password(service, name) for service in services]
    except keyring.errors.NoKeyringError:
        return None
    except Exception as error:  # Back ends let their own libraries' errors through.
        raise KeyringError(str(error)) from None
    if not services:
        return stored
    value = ""
    for part in parts:
        if not part:
            raise KeyringError("a part of this long value is missing")
        value += part
    return value


def set_value(name: str, value: str) -> None:
    """Store a value, in place of any earlier one of that name."""
    import keyring

    try:
        if conventions().has_short_keyring_values:
            _set_credential(name, value)
        else:
            keyring.set_password(_SERVICE, name, value)
    except Exception as error:
        raise KeyringError(type(error).__name__) from None


def _set_credential(name: str, value: str) -> None:
    """Store a value in the Windows Credential Manager, in parts if it is long.

    The index is written last, so the earlier value can still be read if a write fails.
    """
    import keyring

    earlier_services = _services_of_parts(keyring.get_password(_SERVICE, name))
    parts: list[str] = []
    stored = value
    if len(value.encode("utf-16-le")) > _CREDENTIAL_BYTES:
        parts = [value[start : start + _PART_CHARACTERS] for start in range(0, len(value), _PART_CHARACTERS)]
        stored = f"skillrack-parts:{os.urandom(8).hex()}:{len(parts)}"
    services = _services_of_parts(stored)
    try:
        for service, part in zip(services, parts, strict=True):
            keyring.set_password(service, name, part)
        keyring.set_password(_SERVICE, name, stored)
    except Exception:
        _delete_parts(services, name)
        raise
    _delete_parts(earlier_services, name)


def _services_of_parts(stored: str | None) -> list[str]:
    """The service names of the parts that an index stands for. There are none if `stored` is a plain value."""
    index = _INDEX.fullmatch(stored or "")
    if not index:
        return []
    return [f"{_SERVICE}-part-{index['write_id']}-{number}" for number in range(int(index["count"]))]


def _delete_parts(services: list[str], name: str) -> None:
    import keyring

    for service in services:
        with contextlib.suppress(Exception):  # A part that no index names does no harm.
            keyring.delete_password(service, name)
