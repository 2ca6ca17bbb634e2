"""Keeps the finished steps of durable runs in DBOS, and gives them back to the server that takes a run over.

Each run is one DBOS workflow, whose id is the call's. Its n-th DBOS step is "the n-th step of the run to end". So DBOS
replays steps in the order in which they ended, however many ran side by side, and need not know the run's definition.
DBOS also refuses a checkpoint from a server that has lost the run.

Everything here blocks. DBOS takes 0.4 s to import, so this module is imported only once a durable skill exists.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from dbos import error as dbos_errors

from skillrack.config.source import Config
from skillrack.store.backends import Database, Postgres, Sqlite, StoreError

# DBOS goes on only with the runs of its own version, which by default is a hash of the code. Raise this only if the
# steps of `_keep_steps` change their meaning.
_FORMAT = "1"
_WAIT_SECONDS = 30


class _Leave(BaseException):
    """Ends a DBOS workflow's function and leaves the workflow pending, as any `Exception` would not."""


class Checkpoints:
    """The finished steps of one run, each under a key of its own."""

    def __init__(self) -> None:
        self.earlier: dict[str, Any] = {}
        """Those that had ended before this server took the run over."""
        self._inbox: SimpleQueue[tuple[str, Future[None]] | None] = SimpleQueue()
        self._pending: Future[None] = Future()
        """What somebody waits for: at first the end of the replay, and then the storing of the latest step."""
        self._fault: BaseException | None = None
        self._is_replaying = True

    def record(self, key: str, step: Any) -> None:
        """Store a step that has ended. Raises `StoreError`."""
        stored: Future[None] = Future()
        self._inbox.put((json.dumps([key, step]), stored))
        with _store_errors():
            if self._fault:
                raise self._fault
            stored.result(_WAIT_SECONDS)

    def close(self) -> None:
        self._inbox.put(None)

    def keep_steps(self) -> None:
        """The body of the run's DBOS workflow."""
        try:
            while True:
                text = DBOS.run_step({"name": "step"}, self._next_step)
                if self._is_replaying:
                    key, step = json.loads(text)
                    self.earlier[key] = step
        except _Leave:
            raise
        except BaseException as error:
            self._fault = StoreError(f"{type(error).__name__}: {error}")
            self._pending.set_exception(self._fault)
            raise _Leave from None

    def _next_step(self) -> str:
        """Wait for a step to end. DBOS calls this only once it has replayed or stored all the earlier ones."""
        self._is_replaying = False
        self._pending.set_result(None)
        item = self._inbox.get()
        if item is None:
            raise _Leave
        text, self._pending = item
        return text


class Engine:
    """DBOS, on the call log's PostgreSQL or in a SQLite file beside the log. A process can have only one."""

    def __init__(self, config: Config, server_id: str) -> None:
        """Raises `StoreError`."""
        self._queue = server_id
        """Where this server puts the runs that it takes over. No other listens there."""
        self._has_queue = False
        self._opening: dict[str, Checkpoints] = {}
        # Of the URL, only the scheme counts beside an engine.
        placeholder_url = "postgresql://engine@engine/engine" if config.settings.log.url else "sqlite:///"
        with _store_errors():
            self._database = _database_for(config)
            DBOS(
                config={
                    "name": "skillrack",
                    "application_version": _FORMAT,
                    "executor_id": server_id,
                    "system_database_url": placeholder_url,
                    "system_database_engine": self._database.engine,
                    "dbos_system_schema": "skillrack_durable",
                    "serializer": DBOSPortableJSONSerializer(),
                    "use_listen_notify": False,
                    "log_level": "CRITICAL",  # What fails is reported with the call.
                }
            )
            try:
                self._workflow = DBOS.workflow(name="run", max_recovery_attempts=None)(self._body())
                DBOS.listen_queues([self._queue])
                DBOS.launch()
            except Exception:
                DBOS.destroy(destroy_registry=True)
                raise

    def open(self, call_id: str, *, is_resumed: bool) -> Checkpoints:
        """Start a run's DBOS workflow, or have DBOS replay it. Raises `StoreError`."""
        checkpoints = self._opening[call_id] = Checkpoints()
        replayed = checkpoints._pending
        try:
            with _store_errors():
                if is_resumed and DBOS.get_workflow_status(call_id):
                    self._resume(call_id)
                else:
                    with SetWorkflowID(call_id):
                        DBOS.start_workflow(self._workflow, call_id)
                replayed.result(_WAIT_SECONDS)
        except StoreError:
            checkpoints.close()
            raise
        finally:
            del self._opening[call_id]
        return checkpoints

    def delete(self, call_id: str) -> None:
        """Erase the steps of a run that has ended. Raises `StoreError`."""
        with _store_errors():
            DBOS.delete_workflow(call_id)

    def prune(self, is_needed: Callable[[str], bool], is_present: Callable[[str], bool]) -> None:
        """Erase what dead servers have left: their queues, and the steps of runs that cannot go on."""
        with _store_errors():
            for workflow in DBOS.list_workflows(load_input=False, load_output=False):
                if not is_needed(workflow.workflow_id):
                    DBOS.delete_workflow(workflow.workflow_id)
            for queue in DBOS.list_queues():
                if not is_present(queue.name):
                    DBOS.delete_queue(queue.name)

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)
        self._database.close()

    def _body(self) -> Callable[[str], None]:
        def run(call_id: str) -> None:
            checkpoints = self._opening.get(call_id)
            if checkpoints is None:  # Nobody waits for it any more.
                raise _Leave
            checkpoints.keep_steps()

        return run

    def _resume(self, call_id: str) -> None:
        if not self._has_queue:
            DBOS.register_queue(self._queue)
            self._has_queue = True
        DBOS.resume_workflow(call_id, queue_name=self._queue)
        DBOS.wake_queue(self._queue)


def _database_for(config: Config) -> Database:
    url = config.settings.log.url
    if url:
        return Postgres(config, url)
    database = Sqlite(config.checkpoint_file)
    database.identity()  # This makes the file, for its owner alone.
    sa.event.listen(database.engine, "connect", _suit_dbos)
    return database


def _suit_dbos(connection: sqlite3.Connection, pool_entry: object) -> None:
    """Set a connection up as DBOS does its own."""
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA foreign_keys = ON")


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except (
        StoreError,
        dbos_errors.DBOSException,
        sa.exc.SQLAlchemyError,
        OSError,
    ) as error:  # A timeout is an OSError.
        cause = " ".join(str(getattr(error, "orig", error)).split()).rstrip(".") or "its database does not answer"
        raise StoreError(f"The steps of durable runs cannot be stored: {cause}.") from None
