"""`skillrack log --follow`: polls the call log for new calls."""

import time
from collections import deque
from collections.abc import Iterator

import click

from skillrack.cli.lookup import read_log
from skillrack.config.source import Config
from skillrack.store.database import StoreError
from skillrack.store.reader import CallFilter, Row, reading
from skillrack.store.tables import calls

_POLL_SECONDS = 0.25
# PostgreSQL can commit rows out of the order of their ids. So that a late row is not missed, a poll of a log that is
# given by URL starts where the log ended this many polls ago.
_POLLS_BACK = 8


def follow_calls(config: Config, where: CallFilter, *, backlog: int) -> Iterator[Row]:
    """Yield the latest `backlog` calls, and then each new one, for ever.

    If the log becomes unreadable, that is reported once, and polling goes on.
    """
    with read_log(config) as reader:
        last_id = reader.last_id()
        yield from reader.latest(backlog, calls.c.id <= last_id, *where.conditions())

    poller = _Poller(config, where, last_id)
    is_unreadable = False
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            new_calls = poller.poll()
        except StoreError as error:
            if not is_unreadable:
                click.echo(f"{error} Waiting for it.", err=True)
            is_unreadable = True
            continue
        is_unreadable = False
        yield from new_calls


class _Poller:
    """Remembers how far the log has been read, so that each call is returned once."""

    def __init__(self, config: Config, where: CallFilter, last_id: int) -> None:
        self._config = config
        self._where = where
        polls_back = _POLLS_BACK if config.settings.log.url else 1
        self._last_ids = deque([last_id], maxlen=polls_back)
        """The log's last row id at each recent poll. The next poll reads on from the oldest of them."""
        self._returned_ids: set[int] = set()
        """The rows after that point which have been returned already."""

    def poll(self) -> list[Row]:
        """Return the calls that are new since the last poll. Raises `StoreError`."""
        with reading(self._config) as reader:
            last_id = reader.last_id()
            if last_id < self._last_ids[-1]:  # The log was replaced, so it is read from its start.
                self._last_ids.extend([0] * _POLLS_BACK)
                self._returned_ids.clear()
            calls_by_id = dict(reader.after(self._last_ids[0], *self._where.conditions()))

        new_calls = [call for row_id, call in calls_by_id.items() if row_id not in self._returned_ids]
        self._last_ids.append(last_id)
        self._returned_ids.update(calls_by_id)
        self._returned_ids = {row_id for row_id in self._returned_ids if row_id > self._last_ids[0]}
        return new_calls
