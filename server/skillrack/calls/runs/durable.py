"""Gives a durable workflow the place where it keeps its finished steps."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.calls.runs.keeper import RunKeeper
from skillrack.calls.runs.keys import step_digest

if TYPE_CHECKING:
    from skillrack.store.checkpoints import Checkpoints, Engine

T = TypeVar("T")


class StoredSteps:
    """The finished steps of one run. It implements the `Checkpoints` protocol of `kinds/kind.py`."""

    def __init__(self, durable: "Durable", checkpoints: "Checkpoints") -> None:
        self.earlier: Mapping[str, Any] = checkpoints.earlier
        self.keys = list(self.earlier)
        self.close = checkpoints.close
        self._durable = durable
        self._checkpoints = checkpoints

    async def record(self, key: str, step: Any) -> None:
        with anyio.CancelScope(shield=True):
            await self._durable.in_thread(lambda: self._checkpoints.record(key, step), code="interrupted")
        self.keys.append(key)


class Durable:
    """Starts the engine when a durable skill first needs it."""

    def __init__(self, keeper: RunKeeper) -> None:
        self._keeper = keeper
        self._engine: Engine | None = None
        self._address = ""
        """The call log beside which the engine was started."""
        self._start_lock = anyio.Lock()
        self._limiter = anyio.CapacityLimiter(math.inf)  # These threads only wait for the engine's own.

    async def engine(self) -> "Engine":
        """The engine, which is started on first use. Raises `SkillError` if it cannot be."""
        config = self._keeper.config
        address = config.settings.log.url or config.log_file
        async with self._start_lock:
            if self._engine is None:
                self._engine = await self.in_thread(self._start_engine)
                self._address = address
        if address != self._address:
            message = "The call log has been moved. Ask the user to restart the server, for durable skills to run."
            raise SkillError(message, code="unavailable")
        return self._engine

    async def open(self, call_id: str, *, is_resumed: bool) -> StoredSteps:
        """The steps of a run that is stored as this server's. Raises `SkillError`."""
        engine = await self.engine()
        return StoredSteps(self, await self.in_thread(lambda: engine.open(call_id, is_resumed=is_resumed)))

    async def forget_begun(self, call_id: str, steps: StoredSteps) -> None:
        """Drop the notes that a run's finished steps had begun. Those that are left are of steps that were cut off."""
        digests = [step_digest(call_id, key) for key in steps.keys]
        if digests:
            with contextlib.suppress(SkillError):  # A finished step never looks at its note.
                await self._keeper.with_store(lambda store: store.forget_finished_steps(digests))

    async def delete(self, call_id: str) -> None:
        """Erase the steps of a run that has ended for good."""
        engine = self._engine
        if engine:
            with contextlib.suppress(SkillError):  # Pruning erases them then.
                await self.in_thread(lambda: engine.delete(call_id))

    async def prune(self) -> None:
        """Erase what dead servers have left in the engine. Raises `SkillError`."""
        engine = await self.engine()
        await self._keeper.with_store(lambda store: engine.prune(store.can_go_on, store.is_present))

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    async def in_thread(self, work: Callable[[], T], code: str = "unavailable") -> T:
        """Use the engine. A fault of its database becomes a `SkillError` with this code."""

        def use_engine() -> T:
            from skillrack.store.database import StoreError

            try:
                return work()
            except StoreError as error:
                raise SkillError(f"{error} Tell the user.", code) from None

        return await anyio.to_thread.run_sync(use_engine, limiter=self._limiter)

    def _start_engine(self) -> "Engine":
        from skillrack.store.checkpoints import Engine

        return Engine(self._keeper.config, self._keeper.server_id)
