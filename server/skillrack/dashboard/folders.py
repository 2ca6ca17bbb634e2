"""The config and the skills as they are on disk now. No worker starts, so none of the skills' code runs."""

import os
import threading
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import Snapshot, take_snapshot
from skillrack.config.source import ConfigSource
from skillrack.kinds.registry import built_in_kinds
from skillrack.reports.skills import inventory
from skillrack.skills.disk import stamp


class Folders:
    """Safe to share between threads. Each look reads again only the files that have changed."""

    def __init__(self, source: ConfigSource) -> None:
        """Raises `ProblemError` if the config is broken."""
        self._source = source
        self._kinds = built_in_kinds()
        self._lock = threading.RLock()
        self._catalog = Catalog.first(take_snapshot(source, self._kinds))
        self._inventory: tuple[object, dict[str, Any]] = None, {}

    def configured(self) -> Snapshot:
        """A survey whose config is current. Its skills may not be."""
        last = self._catalog.snapshot
        return last if last.config_stamps.are_current() else self.catalog().snapshot

    def catalog(self) -> Catalog:
        with self._lock:
            if not self._catalog.snapshot.is_current():
                self._catalog = Catalog.first(take_snapshot(self._source, self._kinds, self._catalog.snapshot))
            return self._catalog

    def inventory(self) -> dict[str, Any]:
        with self._lock:
            catalog = self.catalog()
            # A server notes failed imports there, with no change to any skill's files.
            key = catalog, stamp(os.path.join(catalog.config.state, "faults"))
            if self._inventory[0] != key:
                self._inventory = key, inventory(catalog)
            return self._inventory[1]
