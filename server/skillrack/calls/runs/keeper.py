"""Stores this server's runs as they begin, report and end, and waits for a run of any server."""

import json
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.live import LiveRun
from skillrack.catalog.reloader import Reloader
from skillrack.config.source import Config
from skillrack.store.run import EffectKey, Run, Status, result_seconds
from skillrack.store.writer import CallLog

if TYPE_CHECKING:
    from skillrack.store.runs import RunStore

logger = logging.getLogger(__name__)

T = TypeVar("T")

POLL_SECONDS = 0.2
"""How soon one server learns what another has written."""
_THREADS = 4


class RunKeeper:
    """The way to the stored runs from the event loop. It opens no database until a call needs a run."""

    def __init__(self, log: CallLog, reloader: Reloader) -> None:
        self.server_id = log.server_id
        self.calls: dict[str, Call] = {}
        """By id, this server's calls whose runs are stored and have not ended."""
        self._log = log
        self._reloader = reloader
        self._limiter = anyio.CapacityLimiter(_THREADS)
        self._unsaved: list[Callable[[RunStore], object]] = []
        """Writes that have failed, and are tried again. Until then their runs seem to go on."""
        self._has_work = anyio.Event()

    @property
    def config(self) -> Config:
        return self._reloader.catalog.config

    def blocking_store(self) -> "RunStore":
        from skillrack.store.runs import RunStore  # SQLAlchemy is slow to import.

        return RunStore(self._log.store(self.config), self.server_id)

    async def with_store(self, work: "Callable[[RunStore], T]") -> T:
        """Use the database, in a thread. Raises `SkillError` if it cannot be read or written."""

        def use_store() -> T:
            from skillrack.store.database import StoreError

            try:
                return work(self.blocking_store())
            except StoreError as error:
                raise SkillError(str(error), code="unavailable") from None

        return await anyio.to_thread.run_sync(use_store, limiter=self._limiter)

    def run_of(self, call: Call) -> Run:
        """A new row for a call."""
        record = call.state.record
        return Run(
            call_id=record.call_id,
            callers=" ".join(call.state.callers),
            principal=record.principal,
            skill=record.skill,
            version=record.version or "",
            step=record.step,
            config_file=self.config.file,
            server_id=self.server_id,
            started_at=record.started_at,
            updated_at=time.time(),
        )

    async def begin(self, call: Call, keys: list[EffectKey], state: str | None) -> bool:
        """Store a call's run, unless another call holds one of its keys. Raises `SkillError` if that fails.

        `state` is what another server needs to go on with it.
        """
        run = self.run_of(call)
        run.state = state
        try:
            if not await self.with_store(lambda store: store.begin(run, keys)):
                return False
        except SkillError as error:
            raise SkillError(f"{run.skill} was not run. {error.message} Tell the user.", code="unavailable") from None
        live = self.adopt(call)
        live.keys = keys
        live.is_durable = state is not None
        live.is_waiting = False
        return True

    def adopt(self, call: Call) -> LiveRun:
        """From now on, store the news and the end of a call whose run is stored as this server's."""
        call.run = call.run or LiveRun(call.callbacks)
        call.run.is_stored = True
        self.calls[call.state.record.call_id] = call
        self._has_work.set()
        return call.run

    async def free_once_key(self, call: Call) -> None:
        """Let a later call have the `once_per` key of one that has had no effect."""
        live = call.run
        if live and live.holds_once_key:
            live.keys = [key for key in live.keys if key.workflow_call_id]
            await self.save(lambda store: store.free_once_key(call.state.record.call_id))

    async def finish(self, call: Call, outcome: Outcome | None, *, can_resume: bool) -> bool:
        """Store how a run has ended, with None if it was cancelled. Returns whether that has been stored."""
        live = call.run
        assert live
        status: Status = "ended"
        if outcome is None or call.stopped_by == "request":
            status = "cancelled"
        elif outcome.error and (live.holds_once_key or can_resume or outcome.error.code == "interrupted"):
            status = "interrupted"
        stored = outcome.to_stored() if outcome else None
        call_id = call.state.record.call_id
        return await self.save(lambda store: store.finish(call_id, status, stored, can_resume=can_resume))

    async def get(self, call_id: str) -> Run | None:
        """A run as it stands now, without an outcome that is past its time."""
        run = await self.with_store(lambda store: store.get(call_id))
        if run and run.updated_at < time.time() - result_seconds(self.config):
            run.outcome = None
        return run

    async def wait(
        self, call_id: str, seconds: float = math.inf, on_news: Callable[[Run], Awaitable[None]] | None = None
    ) -> Run | None:
        """A run, once it has ended or the time is up. Until then `on_news` is shown it again and again."""
        deadline = anyio.current_time() + seconds
        while True:
            call = self.calls.get(call_id)
            ended = call.run.ended if call and call.run else anyio.Event()
            run = await self.get(call_id)
            if run is None or run.status != "running":
                return run
            if on_news:
                await on_news(run)
            seconds_left = deadline - anyio.current_time()
            if seconds_left <= 0:
                return run
            with anyio.move_on_after(min(seconds_left, POLL_SECONDS)):
                await ended.wait()

    async def cancel(self, call_id: str) -> None:
        """Ask a run to stop, with those below it, on whichever servers they are."""
        await self.with_store(lambda store: store.request_cancel(call_id))
        for call in self.calls.values():
            if call.state.record.call_id == call_id or (call.state.record.is_resumed and call_id in call.state.callers):
                call.stop("request")

    async def answer(self, call_id: str, answers: dict[str, Any]) -> None:
        """Give a run the user's answers to its questions, by their keys."""
        await self.with_store(lambda store: store.answer(call_id, answers))

    async def exchange_while_needed(self) -> None:
        """While this server has runs, store their news, and fetch the answers and cancellations that they are sent."""
        while True:
            await self._has_work.wait()
            await anyio.sleep(POLL_SECONDS)
            if not self.calls and not self._unsaved:
                self._has_work = anyio.Event()
                continue
            with suppress(SkillError):  # The log's writer reports the trouble, and this is tried again.
                while self._unsaved:
                    await self.with_store(self._unsaved[0])
                    del self._unsaved[0]
                await self._exchange()

    async def save(self, write: "Callable[[RunStore], object]") -> bool:
        """Make a write that neither a cancellation nor a fault of the database may lose. Returns whether it is done."""
        with anyio.CancelScope(shield=True):
            try:
                if not self._unsaved:  # Writes keep their order.
                    return await self.with_store(write) is not False
            except SkillError as error:
                logger.error("%s The end of a call will be stored later.", error.message)
        self._unsaved.append(write)
        self._has_work.set()
        return False

    async def _exchange(self) -> None:
        lives = {call_id: call.run for call_id, call in self.calls.items() if call.run and call.run.has_news}
        news_by_id = {call_id: live.take_news() for call_id, live in lives.items()}
        try:
            runs = await self.with_store(lambda store: store.exchange(news_by_id))
        except SkillError:
            for live in lives.values():
                live.has_news = True
            raise
        for run in runs:
            call = self.calls.get(run.call_id)
            if call and run.is_cancel_wanted:
                call.stop("request")
            elif call and call.run and run.answers:
                call.run.take_answers(json.loads(run.answers))
