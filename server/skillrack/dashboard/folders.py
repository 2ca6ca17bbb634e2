"""Gives the dashboard the config and the skills as they are on disk now. It starts no worker, so no skill code runs.

A snapshot is what was read from the disk, and a catalog is the skills that it yields, by name. A stamp is a path's
size, times and inode, which show whether it has changed.
"""

import os
import threading
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import Snapshot, take_snapshot
from skillrack.config.source import Config, ConfigSource
from skillrack.kinds.registry import built_in_kinds
from skillrack.problems import Problem
from skillrack.reports.skills import inventory
from skillrack.skills.disk import stamp


class Folders:
    """A cache of the config and the skill folders, which reads again only the files that have changed.

    It is safe to share between threads.
    """

    def __init__(self, source: ConfigSource) -> None:
        """Raises `ProblemError` if the config is broken."""
        self._source = source
        self._kinds = built_in_kinds()
        self._lock = threading.RLock()
        self._catalog = Catalog.first(take_snapshot(source, self._kinds))
        self._inventory: dict[str, Any] = {}
        self._inventory_made_from: object = None
        """The catalog, and the stamp of the folder of faults, for which `_inventory` was made."""

    def config(self) -> Config:
        """The config, or the last good one if the file is broken now."""
        return self._snapshot_with_current_config().config

    def config_problem(self) -> Problem | None:
        """What is wrong with the config file now, if anything."""
        return self._snapshot_with_current_config().config_problem

    def catalog(self) -> Catalog:
        """The skills as they are now."""
        with self._lock:
            previous = self._catalog.snapshot
            if not previous.is_current():
                self._catalog = Catalog.first(take_snapshot(self._source, self._kinds, previous))
            return self._catalog

    def inventory(self) -> dict[str, Any]:
        """The report of every skill with its status, and of the problems and warnings."""
        with self._lock:
            catalog = self.catalog()
            # A server notes failed imports in this folder, with no change to any skill's files.
            faults_stamp = stamp(os.path.join(catalog.config.state, "faults"))
            made_from = (catalog, faults_stamp)
            if made_from != self._inventory_made_from:
                self._inventory = inventory(catalog)
                self._inventory_made_from = made_from
            return self._inventory

    def _snapshot_with_current_config(self) -> Snapshot:
        """A snapshot whose config is current. Its skills may not be, which saves checking all their files."""
        snapshot = self._catalog.snapshot
        if snapshot.config_stamps.are_current():
            return snapshot
        return self.catalog().snapshot
