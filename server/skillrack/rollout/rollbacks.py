"""Keeps track of which canaries have been rolled back, by this server or by another that shares its call log."""

import time
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from skillrack.config.source import Config
from skillrack.store.record import CallRecord
from skillrack.store.writer import CallLog

if TYPE_CHECKING:
    from skillrack.store.database import Store

# What was read from the log is used as it is until the first age, and while it is read again until the second.
_REFRESH_SECONDS = 1
_STALE_SECONDS = 3
_WAIT_SECONDS = 5


class Rollbacks:
    """Has canaries judged as their calls are logged, and caches the rollbacks that the log holds."""

    def __init__(self, log: CallLog) -> None:
        self._log = log
        self._made_here = 0
        self._rolled_back: set[tuple[str, str]] | None = set()
        """By name and version. None while the log cannot be read."""
        self._read_at = 0.0
        self._read_config: Config | None = None
        self._read_after_rollbacks = 0
        self._wanted_config: Config | None = None
        self._is_wanted = anyio.Event()
        self._was_read = anyio.Event()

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

                self._made_here += roll_back_if_failing(store, name, rollout)

    async def read_when_wanted(self) -> None:
        """Read the log each time that `allows` asks for that, until cancelled."""
        while True:
            await self._is_wanted.wait()
            config = self._wanted_config
            assert config
            made_here = self._made_here
            self._rolled_back = await anyio.to_thread.run_sync(self._log.rolled_back, config, abandon_on_cancel=True)
            self._read_at = time.monotonic()
            self._read_config = config
            self._read_after_rollbacks = made_here
            self._is_wanted = anyio.Event()
            self._was_read.set()
            self._was_read = anyio.Event()

    def _age(self, config: Config) -> float:
        """Seconds since the log was read. A new config or a rollback made here makes what was read stale at once."""
        if self._read_config is not config or self._read_after_rollbacks != self._made_here:
            return _STALE_SECONDS
        return time.monotonic() - self._read_at

    async def _refresh(self, config: Config) -> None:
        """Have the log read again. Wait for that only if what is known is stale, and the log answered last time."""
        self._wanted_config = config
        self._is_wanted.set()
        if self._age(config) < _STALE_SECONDS or self._rolled_back is None:
            return
        with anyio.move_on_after(_WAIT_SECONDS) as wait:
            await self._was_read.wait()
        if wait.cancelled_caught:
            self._rolled_back = None
