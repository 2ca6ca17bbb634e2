"""Writes the call log from a thread of its own, so that no call waits for a disk or fails with one."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from skillrack import limits
from skillrack.config.source import Config
from skillrack.policy.redact import Redactor
from skillrack.store.record import CallRecord, row_of
from skillrack.store.run import log_seconds, result_seconds

if TYPE_CHECKING:
    from skillrack.store.database import Store

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 0.1
_BATCH_ROWS = 1000
_RETRY_SECONDS = 1.0
_RETRIES_AT_EXIT = 5
_PRUNE_SECONDS = 3600
_EXIT_SECONDS = 15
# A call is noted as open after this long, so that it is on the disk by the time that it is a second old.
_OPEN_SECONDS = 0.4
_RECORD_OVERHEAD_BYTES = 500

RedactorFor = Callable[[str], Redactor]
"""Gives the redactor for a skill's name."""
BatchListener = Callable[["Store", list[CallRecord], Config], None]
"""Called in the writer's thread with each batch of records, once they are stored."""


@dataclass(slots=True)
class _Queued:
    """A record that waits to be written, with the settings that held when its call ended."""

    record: CallRecord
    with_payload: bool
    """Whether its arguments, result and error texts are stored too."""
    redactor: Redactor


class CallLog:
    """A queue of records, and the thread that writes them in batches and prunes old ones.

    While the database cannot be written, records wait in memory. Past `limits.LOG_BUFFER_BYTES`, new ones are dropped.
    A call that lasts is noted as open, so that it gets a row even if this server dies.
    """

    def __init__(self, config: Config) -> None:
        self.server_id = os.urandom(7).hex()
        """This server's name among those that share the log."""
        self.trouble: str | None = None
        """Why records are not reaching the disk, while they are not."""
        self.dropped = 0
        """How many records the queue has had no room for."""
        self.listeners: list[BatchListener] = []
        self._config = config
        self._queue_lock = threading.Lock()
        self._queue: list[_Queued] = []
        self._queue_bytes = 0
        self._in_flight: dict[str, tuple[CallRecord, RedactorFor]] = {}
        self._open_ids: set[str] = set()
        """The calls that have been noted as open, and whose rows are not written yet."""
        self._dropped_reported = 0
        self._stores: dict[str, Store] = {}
        """By URL or file, since a reloaded config can name another database."""
        self._next_prune: dict[Store, float] = {}
        self._has_work = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="call log", daemon=True)
        self._thread.start()

    def begin(self, record: CallRecord, config: Config, redactor: RedactorFor) -> None:
        """Take note of a call that has begun. `add` must follow. This never waits for the database."""
        self._config = config
        self._in_flight[record.call_id] = (record, redactor)
        if not self._has_work.is_set():
            self._has_work.set()

    def add(self, record: CallRecord, config: Config, redactor: Redactor) -> None:
        """Queue the record of a call that has ended. This never waits for the database."""
        if record.result and len(record.result) > limits.RECORD_BYTES:
            record.result = record.result[: limits.RECORD_BYTES + 1]  # Enough to know that it is too long.
        with self._queue_lock:
            self._in_flight.pop(record.call_id, None)
            self._config = config
            if self._queue_bytes > limits.LOG_BUFFER_BYTES:
                self.dropped += 1
            else:
                with_payload = config.settings.log.record == "full"
                self._queue.append(_Queued(record, with_payload, redactor))
                self._queue_bytes += _approximate_bytes(record)
        if not self._has_work.is_set():
            self._has_work.set()

    @property
    def waiting(self) -> int:
        """How many records are not written yet."""
        return len(self._queue)

    def rolled_back(self, config: Config) -> set[tuple[str, str]] | None:
        """Return the name and version of each canary that is rolled back, or None if the log cannot be read.

        A canary is a new version of a skill, on trial. This blocks.
        """
        from skillrack.store.reader import LogReader

        try:
            with self.store(config).reading() as connection:
                rollbacks = LogReader(connection).rollbacks()
        except Exception:  # Whatever the database does, calls go on. The writing thread reports the trouble.
            return None
        return {canary for canary, row in rollbacks.items() if row["lifted_at"] is None}

    def close(self) -> None:
        """Give the thread a little time to write what waits, and report any records that are lost."""
        self._closing.set()
        self._has_work.set()
        self._thread.join(_EXIT_SECONDS)
        lost = len(self._queue) + self.dropped - self._dropped_reported
        if lost:
            logger.error("%d calls are missing from the call log. %s", lost, self.trouble or "It was too slow.")

    def _run(self) -> None:
        """The body of the thread."""
        while not self._closing.is_set():
            self._has_work.wait(_PRUNE_SECONDS)
            # The pause lets a batch gather, or a database recover.
            pause = _RETRY_SECONDS if self.trouble else _BATCH_SECONDS
            if not self._closing.wait(pause):
                self._flush(prune=True)
        self._flush_at_exit()
        for store in self._stores.values():
            store.close()

    def _flush_at_exit(self) -> None:
        # Pruning would open the database, which a run that has not used the log has no need to do.
        was_used = bool(self._stores or self._queue)
        self._flush(prune=was_used)
        if not self._config.settings.log.url:
            return
        # A database server may be restarting.
        for _ in range(_RETRIES_AT_EXIT):
            if self._queue:
                time.sleep(_RETRY_SECONDS)
                self._flush(prune=False)

    def _flush(self, *, prune: bool) -> None:
        """Write the records that wait now. After a failure they stay in the queue, to be tried again."""
        self._has_work.clear()
        try:
            self._note_open_calls(self._config, batch=[])
            for _ in range(0, len(self._queue), _BATCH_ROWS):
                # The latest config decides where they go, so that correcting a wrong path saves the rows.
                self._write_batch(self._config)
            if prune:
                self._prune_if_due(self._config)
        except Exception as error:  # Whatever the disk or the database does, calls go on.
            self._set_trouble(str(error))
            self._has_work.set()
        else:
            self._set_trouble(None)

    def _note_open_calls(self, config: Config, batch: list[_Queued]) -> None:
        """Store the calls that have run for a while, and the callers of those in a batch, which must be no orphans."""
        if not self._in_flight:
            return
        self._has_work.set()  # They are looked at again until they end.
        in_flight = self._in_flight.copy()
        due_at = time.time() - _OPEN_SECONDS
        due_ids = [call_id for call_id, (record, _) in in_flight.items() if record.started_at < due_at]
        due_ids += [queued.record.parent_id for queued in batch if queued.record.parent_id]
        rows = {}
        with_payload = config.settings.log.record == "full"
        while due_ids:
            call_id = due_ids.pop()
            if call_id in in_flight and call_id not in self._open_ids and call_id not in rows:
                record, redactor = in_flight[call_id]
                so_far = replace(record, duration_ms=(time.time() - record.started_at) * 1000)
                rows[call_id] = row_of(so_far, redactor(record.skill), with_payload=with_payload)
                due_ids.append(record.parent_id or "")
        if rows:
            self.store(config).add_open(list(rows.values()), self.server_id)
            self._open_ids.update(rows)
        elif self._open_ids:
            self.store(config).hold_presence(self.server_id)  # The database may have been restarted.

    def _write_batch(self, config: Config) -> None:
        batch = self._queue[:_BATCH_ROWS]
        self._note_open_calls(config, batch)
        store = self.store(config)
        rows = [row_of(queued.record, queued.redactor, with_payload=queued.with_payload) for queued in batch]
        records = [queued.record for queued in batch]
        closing = [record.call_id for record in records if record.call_id in self._open_ids or record.is_resumed]
        store.add(rows, closing=closing)
        self._open_ids.difference_update(closing)
        with self._queue_lock:
            del self._queue[: len(batch)]
            self._queue_bytes -= sum(map(_approximate_bytes, records))
            newly_dropped = self.dropped - self._dropped_reported
            self._dropped_reported = self.dropped
        if newly_dropped:
            logger.error("%d calls are missing from the call log: too many were waiting to be written.", newly_dropped)
        for listener in self.listeners:
            listener(store, records, config)

    def _prune_if_due(self, config: Config) -> None:
        from skillrack.store.approvals import prune_approvals
        from skillrack.store.runs import prune_runs
        from skillrack.store.sweep import sweep

        store = self.store(config)
        if time.monotonic() >= self._next_prune.get(store, 0):
            now = time.time()
            sweep(store)
            store.prune(before=now - log_seconds(config))
            prune_runs(store, outcomes_before=now - result_seconds(config), states_before=now - log_seconds(config))
            prune_approvals(store, before=now - log_seconds(config))
            self._next_prune[store] = time.monotonic() + _PRUNE_SECONDS

    def store(self, config: Config) -> "Store":
        """The database that a config names. Any thread may use it, until `close`."""
        from skillrack.store.database import Store  # SQLAlchemy is slow to import, and a launch need not wait for it.

        address = config.settings.log.url or config.log_file
        if address not in self._stores:
            # Another thread may be here too. The first store to be added wins.
            self._stores.setdefault(address, Store(config))
        return self._stores[address]

    def _set_trouble(self, trouble: str | None) -> None:
        """Note why the log cannot be written, or that it can. Only a change is reported."""
        if trouble and trouble != self.trouble:
            logger.error("%s Calls go on, and their records wait in memory.", trouble)
        elif self.trouble and not trouble:
            logger.warning("The call log is being written again.")
        self.trouble = trouble


def _approximate_bytes(record: CallRecord) -> int:
    """Estimate the memory that a record holds while it waits."""
    size = _RECORD_OVERHEAD_BYTES
    for text in (record.arguments, record.result, record.error_message, record.traceback):
        if text:
            size += len(text)
    return size
