"""The config and the skills as they are on disk now. No worker starts, so none of the skills' code runs."""

import os
import threading
from typing import Any

from skillrack.config.source import Source
from skillrack.load.catalog import Catalog
from skillrack.load.disk import stamp
from skillrack.load.forms.decorated import Descriptions
from skillrack.load.survey import Survey, survey
from skillrack.observe.skills import inventory


class Folders:
    """Safe to share between threads. Each look reads again only the files that have changed."""

    def __init__(self, source: Source) -> None:
        """Raises `ProblemError` if the config is broken."""
        self._source = source
        self._descriptions = Descriptions()
        self._lock = threading.RLock()
        self._catalog = Catalog.first(survey(source, self._descriptions))
        self._inventory: tuple[object, dict[str, Any]] = None, {}

    def configured(self) -> Survey:
        """A survey whose config is current. Its skills may not be."""
        last = self._catalog.survey
        return last if last.config_stamps.hold() else self.catalog().survey

    def catalog(self) -> Catalog:
        with self._lock:
            if not self._catalog.survey.holds():
                self._catalog = Catalog.first(survey(self._source, self._descriptions, self._catalog.survey))
            return self._catalog

    def inventory(self) -> dict[str, Any]:
        with self._lock:
            catalog = self.catalog()
            # A server notes failed imports there, with no change to any skill's files.
            key = catalog, stamp(os.path.join(catalog.config.state, "faults"))
            if self._inventory[0] != key:
                self._inventory = key, inventory(catalog)
            return self._inventory[1]
