"""Gives the dashboard the config and the skills as they are on disk now. It starts no worker, so no skill code runs.

A snapshot is what was read from the disk, and a catalog is the skills that it yields, by name. A stamp is a path's
size, times and inode, which show whether it has changed.
"""

import os
import threading

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import Snapshot, take_snapshot
from skillrack.config.source import Config, ConfigSource
from skillrack.kinds.registry import built_in_kinds
from skillrack.problems import Problem
from skillrack.reports.readiness import ReadinessCheck, served_catalog
from skillrack.reports.secret_checks import SecretChecks
from skillrack.skills.disk import stamp

# Where a server notes failed imports and last good versions, with no change to any skill's files.
_STATE_FOLDERS = ("faults", "good")
_KEYRING_SECONDS = 1


class Folders:
    """A cache of the config and the skill folders, which reads again only the files that have changed.

    It is safe to share between threads.
    """

    def __init__(self, source: ConfigSource) -> None:
        """Raises `ProblemError` if the config is broken."""
        self._source = source
        self._kinds = built_in_kinds()
        self._lock = threading.Lock()
        self._secrets = SecretChecks(_KEYRING_SECONDS)
        self._snapshot = take_snapshot(source, self._kinds)
        self._state_stamps = _stamp_state(self._snapshot.config)
        self._catalog = served_catalog(self._snapshot)

    def config(self) -> Config:
        """The config, or the last good one if the file is broken now."""
        return self._snapshot_with_current_config().config

    def config_problem(self) -> Problem | None:
        """What is wrong with the config file now, if anything."""
        return self._snapshot_with_current_config().config_problem

    def catalog(self) -> Catalog:
        """The skills that a server would serve now."""
        with self._lock:
            snapshot = take_snapshot(self._source, self._kinds, self._snapshot)
            state_stamps = _stamp_state(snapshot.config)
            if snapshot is not self._snapshot or state_stamps != self._state_stamps:
                self._catalog = served_catalog(snapshot)
                self._snapshot = snapshot
                self._state_stamps = state_stamps
            return self._catalog

    def readiness(self) -> ReadinessCheck:
        """A new check of the skills. None is kept, since secrets, programs and the log change with no sign here."""
        return ReadinessCheck(self.catalog(), self._secrets)

    def _snapshot_with_current_config(self) -> Snapshot:
        """A snapshot whose config is current. Its skills may not be, which saves checking all their files."""
        snapshot = self._snapshot
        if snapshot.config_stamps.are_current():
            return snapshot
        return self.catalog().snapshot


def _stamp_state(config: Config) -> list[object]:
    return [stamp(os.path.join(config.state, folder)) for folder in _STATE_FOLDERS]
