"""Writes the call log from a thread of its own, so that no call waits for a disk or fails with one."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from skillrack import limits
from skillrack.config.source import Config
from skillrack.log.record import Record
from skillrack.policy.redact import Redactor

if TYPE_CHECKING:
    from skillrack.log.store import Store

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_PRUNE_SECONDS = 3600
_EXIT_SECONDS = 15


class CallLog:
    def __init__(self, config: Config) -> None:
        self.trouble: str | None = None
        """Why records are not reaching the disk, while they are not."""
        self._config = config
        self._lock = threading.Lock()
        self._waiting: list[tuple[Record, bool, Redactor]] = []
        self._weight = self._dropped = 0
        self._has_work, self._closing = threading.Event(), threading.Event()
        self._stores: dict[str, Store] = {}
        self._prune_due: dict[str, float] = {}
        self._thread = threading.Thread(target=self._work, name="call log", daemon=True)
        self._thread.start()

    def add(self, record: Record, config: Config, redactor: Redactor) -> None:
        if record.result and len(record.result) > limits.RECORD_BYTES:
            record.result = record.result[: limits.RECORD_BYTES + 1]  # Enough to know that it is too long.
        with self._lock:
            self._config = config
            if self._weight > limits.LOG_BUFFER_BYTES:
                self._dropped += 1
            else:
                self._weight += record.weight
                self._waiting.append((record, config.settings.log.record == "full", redactor))
        if not self._has_work.is_set():
            self._has_work.set()

    def close(self) -> None:
        self._closing.set()
        self._has_work.set()
        self._thread.join(_EXIT_SECONDS)
        if lost := len(self._waiting) + self._dropped:
            logger.error("%d calls are missing from the call log. %s", lost, self.trouble or "It was too slow.")

    def _work(self) -> None:
        while True:
            self._has_work.wait(_PRUNE_SECONDS)
            is_last = self._closing.wait(_RETRY_SECONDS if self.trouble else _BATCH_SECONDS)
            self._has_work.clear()
            try:
                self._write()
                if self._stores or not is_last:
                    self._prune(self._config)
            except Exception as error:  # Whatever the disk or the database does, calls go on.
                self._report(
                    f"The call log in {self._config.state} cannot be written: {getattr(error, 'orig', error)}."
                )
                self._has_work.set()
            else:
                self._report(None)
            if is_last:
                for store in self._stores.values():
                    store.close()
                return
            if self._closing.is_set():
                self._has_work.set()

    def _write(self) -> None:
        with self._lock:
            batch = list(self._waiting)
        if batch:  # To where the config says now, so that mending a wrong path saves the rows that wait.
            rows = [record.row(redactor, with_payload=is_full) for record, is_full, redactor in batch]
            self._store(self._config).add(rows)
        with self._lock:
            del self._waiting[: len(batch)]
            self._weight -= sum(record.weight for record, _, _ in batch)
            dropped, self._dropped = self._dropped, 0
        if dropped:
            logger.error("%d calls are missing from the call log: too many were waiting to be written.", dropped)

    def _prune(self, config: Config) -> None:
        if time.monotonic() >= self._prune_due.get(config.log_file, 0):
            self._store(config).prune(time.time() - config.settings.log.keep_days * 86_400)
            self._prune_due[config.log_file] = time.monotonic() + _PRUNE_SECONDS

    def _store(self, config: Config) -> "Store":
        if config.log_file not in self._stores:
            from skillrack.log.store import Store  # SQLAlchemy is slow to import, and a launch need not wait for it.

            self._stores[config.log_file] = Store(config.log_file)
        return self._stores[config.log_file]

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            logger.error("%s Calls go on, and their records wait in memory.", trouble)
        elif self.trouble and not trouble:
            logger.warning("The call log is being written again.")
        self.trouble = trouble
