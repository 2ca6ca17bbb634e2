"""Keeps track of which canaries have been rolled back, by this server or by another that shares its call log.

A canary is a new version of a skill that takes a share of the calls. Once rolled back for failing, it takes none.
"""

import time
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from skillrack.config.source import Config
from skillrack.store.record import CallRecord
from skillrack.store.writer import CallLog

if TYPE_CHECKING:
    from skillrack.store.database import Store

# A cache under 1 s old is used. Up to 3 s old, it is used and refreshed in the background. When it is older, a call
# waits up to 5 s for the refresh.
_REFRESH_SECONDS = 1
_STALE_SECONDS = 3
_WAIT_SECONDS = 5


class Rollbacks:
    """Has canaries judged as their calls are logged, and caches the rollbacks that the log holds."""

    def __init__(self, log: CallLog) -> None:
        self._log = log
        self._own_rollback_count = 0
        """How many rollbacks this server has made."""
        self._rolled_back: set[tuple[str, str]] | None = set()
        """The cache: each rolled-back canary's name and version. None while the log cannot be read."""
        self._read_at = 0.0
        self._read_config: Config | None = None
        self._own_rollback_count_at_read = 0
        """What `_own_rollback_count` was when the cache was read. If it has grown, the cache may lack a rollback."""
        self._wanted_config: Config | None = None
        """The config whose log is to be read next."""
        self._read_wanted = anyio.Event()
        self._read_finished = anyio.Event()

    async def allows(self, name: str, version: str, config: Config) -> bool:
        """Whether a canary may take calls. It may not if it was rolled back, or if the log cannot say."""
        if self._age(config) >= _REFRESH_SECONDS:
            await self._refresh(config)
        if self._rolled_back is None or self._age(config) >= _STALE_SECONDS:
            return False
        # While calls cannot be logged, no canary can be judged.
        return (name, version) not in self._rolled_back and not self._log.trouble

    def judge_batch(self, store: "Store", records: list[CallRecord], config: Config) -> None:
        """Judge each canary that has a call among these newly logged ones. It runs in the log's thread."""
        for name, rollout in config.settings.rollout.items():
            if rollout.canary and any(record.skill == name and record.version == rollout.canary for record in records):
                from skillrack.rollout.verdict import roll_back_if_failing  # Not at the top: it loads SQLAlchemy.

                if roll_back_if_failing(store, name, rollout):
                    self._own_rollback_count += 1

    async def read_when_wanted(self) -> None:
        """Read the log each time that `allows` asks for that, until cancelled."""
        while True:
            await self._read_wanted.wait()
            config = self._wanted_config
            assert config
            count_before_read = self._own_rollback_count
            self._rolled_back = await anyio.to_thread.run_sync(self._log.rolled_back, config, abandon_on_cancel=True)
            self._read_at = time.monotonic()
            self._read_config = config
            self._own_rollback_count_at_read = count_before_read
            self._read_wanted = anyio.Event()
            self._read_finished.set()
            self._read_finished = anyio.Event()

    def _age(self, config: Config) -> float:
        """Seconds since the log was read. A new config or a rollback made here makes what was read stale at once."""
        if self._read_config is not config or self._own_rollback_count_at_read != self._own_rollback_count:
            return _STALE_SECONDS
        return time.monotonic() - self._read_at

    async def _refresh(self, config: Config) -> None:
        """Have the log read again. Wait for that only if what is known is stale, and the log answered last time."""
        self._wanted_config = config
        self._read_wanted.set()
        if self._age(config) < _STALE_SECONDS or self._rolled_back is None:
            return
        with anyio.move_on_after(_WAIT_SECONDS) as wait:
            await self._read_finished.wait()
        if wait.cancelled_caught:
            self._rolled_back = None
