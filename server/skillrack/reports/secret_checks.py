"""Finds out whether secrets have values, for those who ask again and again. No value is kept or passed on.

Reading the OS keyring can open a dialog, so its answers are remembered.
"""

import threading
import time

import anyio

from skillrack.config.principal_names import source_for
from skillrack.config.secrets import KeyringRefused, SecretError, read_secret, source_of
from skillrack.config.source import Config

_NO_ANSWER = "the OS keyring does not answer. Unlock it"
# A keyring that has said "not here" is unlocked, and has no entry to ask the user about.
_RECHECK_MISSING_SECONDS = 30


class SecretChecks:
    """Says why a secret has no value. The environment and files are read each time, and the keyring seldom."""

    def __init__(self, wait_seconds: float = 5) -> None:
        """`wait_seconds` is how long to wait for the keyring. An answer that comes later is given the next time."""
        self._wait_seconds = wait_seconds
        self._lock = threading.Lock()
        self._lookups: dict[str, _KeyringLookup] = {}
        """By source."""
        self._latest: _KeyringLookup | None = None

    def fault(self, config: Config, name: str, principal: str | None = None) -> str | None:
        """Why a principal's call would find no value for this secret, or None if it would. It blocks."""
        source = source_for(source_of(config, name), principal)
        if source.startswith("keyring:"):
            with self._lock:
                return self._keyring_fault(config, name, principal, source)
        error = _try_reading(config, name, principal)
        return str(error) if error else None

    def _keyring_fault(self, config: Config, name: str, principal: str | None, source: str) -> str | None:
        lookup = self._lookups.get(source)
        if lookup is None or lookup.is_outdated(config):
            if self._latest and self._latest.is_alive():  # Its dialog is still open, and one is enough.
                return _NO_ANSWER
            lookup = _KeyringLookup(config, name, principal)
            self._lookups[source] = lookup
            self._latest = lookup
            lookup.start()
            lookup.join(self._wait_seconds)
        if lookup.is_alive():
            return _NO_ANSWER
        return str(lookup.error) if lookup.error else None


class _KeyringLookup(threading.Thread):
    """One reading of the keyring. It is a daemon thread, since a dialog can stay open for ever."""

    def __init__(self, config: Config, name: str, principal: str | None) -> None:
        super().__init__(daemon=True)
        self._config = config
        self._secret_name = name
        self._principal = principal
        self._ended_at = 0.0
        self.error: SecretError | None = None

    def run(self) -> None:
        self.error = _try_reading(self._config, self._secret_name, self._principal)
        self._ended_at = time.monotonic()

    def is_outdated(self, config: Config) -> bool:
        """Whether to ask again. A value that was found is trusted, and a refusal stands until the config changes."""
        if self.is_alive() or self.error is None:
            return False
        if isinstance(self.error, KeyringRefused):
            return config != self._config
        return time.monotonic() - self._ended_at > _RECHECK_MISSING_SECONDS


def _try_reading(config: Config, name: str, principal: str | None) -> SecretError | None:
    try:
        anyio.run(read_secret, config, name, principal)
    except SecretError as error:
        return error
    return None
