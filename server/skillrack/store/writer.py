"""Writes the call log from a thread of its own, so that no call waits for a disk or fails with one."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from skillrack import limits
from skillrack.config.source import Config
from skillrack.policy.redact import Redactor
from skillrack.store.record import CallRecord

if TYPE_CHECKING:
    from skillrack.store.store import Store

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 0.1
_BATCH_ROWS = 1000
_RETRY_SECONDS = 1.0
_LAST_TRIES = 5
_PRUNE_SECONDS = 3600
_EXIT_SECONDS = 15

AfterWrite = Callable[["Store", list[CallRecord], Config], None]
"""Called in the writer's thread with each batch of records, once they are stored."""


class CallLog:
    def __init__(self, config: Config, after_write: AfterWrite) -> None:
        self._after_write = after_write
        self.trouble: str | None = None
        """Why records are not reaching the disk, while they are not."""
        self.dropped = self.rollbacks_made = 0
        self._config = config
        self._lock = threading.Lock()
        self._waiting: list[tuple[CallRecord, bool, Redactor]] = []
        self._weight = self._dropped_told = 0
        self._has_work, self._closing = threading.Event(), threading.Event()
        self._stores: dict[str, Store] = {}
        self._prune_due: dict[Store, float] = {}
        self._thread = threading.Thread(target=self._work, name="call log", daemon=True)
        self._thread.start()

    def add(self, record: CallRecord, config: Config, redactor: Redactor) -> None:
        if record.result and len(record.result) > limits.RECORD_BYTES:
            record.result = record.result[: limits.RECORD_BYTES + 1]  # Enough to know that it is too long.
        with self._lock:
            self._config = config
            if self._weight > limits.LOG_BUFFER_BYTES:
                self.dropped += 1
            else:
                self._weight += record.weight
                self._waiting.append((record, config.settings.log.record == "full", redactor))
        if not self._has_work.is_set():
            self._has_work.set()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def rolled_back(self, config: Config) -> set[tuple[str, str]] | None:
        """The canaries that are out, by name and version. None if the log cannot be read. It blocks."""
        from skillrack.store.reader import LogReader
        from skillrack.store.store import StoreError

        try:
            with self._store(config).reading() as connection:
                return {key for key, row in LogReader(connection).rollbacks().items() if row["lifted_at"] is None}
        except StoreError:
            return None

    def close(self) -> None:
        self._closing.set()
        self._has_work.set()
        self._thread.join(_EXIT_SECONDS)
        if lost := len(self._waiting) + self.dropped - self._dropped_told:
            logger.error("%d calls are missing from the call log. %s", lost, self.trouble or "It was too slow.")

    def _work(self) -> None:
        while not self._closing.is_set():
            self._has_work.wait(_PRUNE_SECONDS)
            if not self._closing.wait(_RETRY_SECONDS if self.trouble else _BATCH_SECONDS):
                self._attempt(prunes=True)
        self._attempt(prunes=bool(self._stores or self._waiting))
        for _ in range(_LAST_TRIES if self._config.settings.log.url else 0):  # A database server may be restarting.
            if self._waiting:
                time.sleep(_RETRY_SECONDS)
                self._attempt(prunes=False)
        for store in self._stores.values():
            store.close()

    def _attempt(self, *, prunes: bool) -> None:
        self._has_work.clear()
        try:
            for _ in range(0, len(self._waiting), _BATCH_ROWS):
                self._write(self._config)  # To where it says now, so that mending a wrong path saves the rows.
            if prunes:
                self._prune(self._config)
        except Exception as error:  # Whatever the disk or the database does, calls go on.
            self._report(str(error))
            self._has_work.set()
        else:
            self._report(None)

    def _write(self, config: Config) -> None:
        batch, store = self._waiting[:_BATCH_ROWS], self._store(config)
        store.add([record.row(redactor, with_payload=is_full) for record, is_full, redactor in batch])
        with self._lock:
            del self._waiting[: len(batch)]
            self._weight -= sum(record.weight for record, _, _ in batch)
            dropped, self._dropped_told = self.dropped - self._dropped_told, self.dropped
        if dropped:
            logger.error("%d calls are missing from the call log: too many were waiting to be written.", dropped)
        self._after_write(store, [record for record, _, _ in batch], config)

    def _prune(self, config: Config) -> None:
        if time.monotonic() >= self._prune_due.get(store := self._store(config), 0):
            store.prune(time.time() - config.settings.log.keep_days * 86_400)
            self._prune_due[store] = time.monotonic() + _PRUNE_SECONDS

    def _store(self, config: Config) -> "Store":
        from skillrack.store.store import Store  # SQLAlchemy is slow to import, and a launch need not wait for it.

        place = config.settings.log.url or config.log_file
        return self._stores.get(place) or self._stores.setdefault(place, Store(config))

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            logger.error("%s Calls go on, and their records wait in memory.", trouble)
        elif self.trouble and not trouble:
            logger.warning("The call log is being written again.")
        self.trouble = trouble
