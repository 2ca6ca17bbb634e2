"""The way in for every call. It sends the call down the pipeline, turns a failure into an outcome, and logs it."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import anyio

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.dialogue import Dialogue
from skillrack.calls.origin import NO_CALLBACKS, Callbacks, Origin
from skillrack.calls.outcome import Outcome, clean_error, clean_traceback
from skillrack.calls.pipeline import Pipeline, Target, shutting_down
from skillrack.calls.runs.answers import still_running, stopped_error
from skillrack.calls.runs.background import Background
from skillrack.calls.runs.live import LiveRun
from skillrack.calls.runs.results import Results
from skillrack.calls.runs.stored_call import StoredCall
from skillrack.calls.state import CallState
from skillrack.calls.tracing import Tracing
from skillrack.store.record import CallRecord
from skillrack.store.writer import CallLog

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Dispatcher:
    """MCP clients, commands, replay, tests and other skills all make their calls here."""

    def __init__(self, pipeline: Pipeline, results: Results, log: CallLog, tracing: Tracing | None) -> None:
        self.listeners: list[Callable[[CallRecord], None]] = []
        """Told of each call as it ends."""
        self.background = Background()
        self._calls: dict[str, Call] = {}
        self._pipeline = pipeline
        self._runs = pipeline.runs
        self._results = results
        self._log = log
        self._tracing = tracing

    @property
    def calls_in_flight(self) -> dict[str, CallState]:
        """By id, the calls that have not ended, nested ones too."""
        return {call_id: call.state for call_id, call in self._calls.items()}

    @property
    def has_background_work(self) -> bool:
        """Whether a background call does more than wait for an approval that would outlast this server."""
        if not self.background.count:
            return False
        caller_ids = {call.state.record.parent_id for call in self._calls.values()}
        return not all(call.is_parked or call_id in caller_ids for call_id, call in self._calls.items())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Host the calls that outlast their requests. Leaving cuts them off, and waits until they are logged."""
        async with self.background.running():
            try:
                yield
            finally:
                self.cut_off()

    async def call(self, name: str, arguments: Any, origin: Origin, callbacks: Callbacks = NO_CALLBACKS) -> Outcome:
        """Make a top-level call. Every failure comes back as an outcome, and only cancellation is raised."""
        call = Call.top_level(name, arguments, origin, callbacks)
        outcome = await self._dispatch(call, caller=None)
        if call.state.is_built_in:
            return outcome
        return await self._results.deliver(call, outcome)

    def resume(self, stored: StoredCall) -> None:
        """Go on with a call that another server began, and whose run is now this server's."""
        state = stored.state
        state.record.is_resumed = True
        state.is_midway = stored.awaited_fingerprint is None
        live = LiveRun.for_resumed_call(can_ask=stored.can_ask, is_midway=state.is_midway)
        call = Call(state, Dialogue(state.origin, state.questions, live.callbacks), live.callbacks, run=live)
        self._runs.keeper.adopt(call)
        self._begin(call, caller=None)
        call.began -= time.time() - state.record.started_at
        self.background.start(call, partial(self._run_resumed, call, stored))

    def refuse_new_calls(self) -> None:
        """Refuse top-level calls from now on. Those in flight go on, and so do the calls that they make."""
        self._pipeline.is_closing = True

    def cut_off(self) -> None:
        """End every call now, as `interrupted`. Another server can go on with the durable ones."""
        self.refuse_new_calls()
        self._runs.is_shutting_down = True
        for call in self._calls.values():
            if call.is_top_level or call.state.record.is_resumed:
                call.stop("shutdown")

    async def _dispatch_nested(self, call: Call, caller: Call) -> Outcome:
        outcome = await self._dispatch(call, caller)
        state = call.state
        # Note that the calling skill sent wrong arguments. If it passes the error on, the log must blame its code,
        # and not the client's arguments.
        if state.record.error_code == "invalid_arguments" and (state.misused_callee or not state.passed_guards):
            caller.state.misused_callee = True
        return outcome

    async def _dispatch(self, call: Call, caller: Call | None) -> Outcome:
        """Run one call and log it, however it ends. `caller` is the call that made it, if it is nested."""
        self._begin(call, caller)
        target = await self._guarded(call, self._resolve(call))
        if isinstance(target, Outcome):
            return await self._end(call, target)
        if _outlasts_request(call, target):
            seconds = target.catalog.config.settings.limits.wait
            work = partial(self._run, call, target)
            is_background = target.skill.manifest.may_outlast
            return await self.background.start_and_wait(call, work, seconds, is_background=is_background)
        return await self._run(call, target)

    async def _resolve(self, call: Call) -> Target | Outcome:
        target = await self._pipeline.resolve(call)
        if isinstance(target, Target) and _outlasts_request(call, target):
            self.background.check_room(target.skill.name, call.state.record.principal)
        return target

    async def _run(self, call: Call, target: Target) -> Outcome:
        outcome = await self._guarded(call, self._run_until_stopped(call, target))
        return await self._end(call, outcome)

    async def _run_resumed(self, call: Call, stored: StoredCall) -> Outcome:
        outcome = await self._guarded(call, self._go_on(call, stored))
        return await self._end(call, outcome)

    async def _go_on(self, call: Call, stored: StoredCall) -> Outcome:
        try:
            target = await self._pipeline.resolve_resumed(call, stored)
            return await self._run_until_stopped(call, target)
        except SkillError as error:
            if call.state.passed_guards or call.stopped_by or not call.state.is_midway:
                raise
            raise await self._runs.with_resume_advice(call, error) from None

    async def _run_until_stopped(self, call: Call, target: Target) -> Outcome:
        if call.stopped_by is None:
            with call.scope:
                return await self._pipeline.run(call, target, self._dispatch_nested)
        if not call.state.passed_guards and call.stopped_by == "shutdown":
            raise shutting_down(target.skill.name)
        raise call.reworded(stopped_error(target.skill.name, was_cancelled=call.stopped_by == "request"))

    def _begin(self, call: Call, caller: Call | None) -> None:
        record = call.state.record
        if self._tracing:
            call.span = self._tracing.begin(record, caller.span if caller else None, call.state.origin.trace)
        self._calls[record.call_id] = call
        self._log.begin(record, self._pipeline.reloader.catalog.config, self._pipeline.issued_secrets.redactor)

    async def _guarded(self, call: Call, stages: Awaitable[T]) -> T | Outcome:
        """What some stages give, or their failure as an outcome. If they are cancelled, the call ends here."""
        try:
            return await stages
        except SkillError as error:
            return self._failure(call.state, error)
        except anyio.get_cancelled_exc_class():
            outcome = None
            if call.chain and call.chain.is_out_of_time:
                outcome = self._failure(call.state, SkillError("The caller ran out of time.", code="timeout"))
            await self._store_and_log(call, outcome)
            raise
        except Exception:  # The call boundary.
            logger.exception("A call to %s failed inside skillrack", call.state.record.skill[:100])
            message = "The call failed inside skillrack. Ask the user to report what the server's log shows."
            return self._failure(call.state, SkillError(message, code="unavailable"))

    async def _end(self, call: Call, outcome: Outcome) -> Outcome:
        """Log a call that has an outcome. Returns that as the caller gets it."""
        state = call.state
        record = state.record
        if record.status != "error":
            record.status = "ok"
            record.result = outcome.data_json
        elif call.stopped_by == "request":
            record.status = "cancelled"
            record.error_code = None
        if state.notices and call.is_top_level:
            redactor = self._pipeline.issued_secrets.redactor(outcome.skill)
            outcome = replace(outcome, notice=redactor.text("\n".join(state.notices))[: limits.MESSAGE_CHARS])
        if await self._store_and_log(call, outcome):
            return replace(outcome, run_id=record.call_id)
        if call.stopped_by and self._runs.is_left_to_others(call):
            is_waiting = call.run is not None and call.run.is_waiting
            return still_running(record.skill, record.version, record.call_id, None, awaits_approval=is_waiting)
        return outcome

    async def _store_and_log(self, call: Call, outcome: Outcome | None) -> bool:
        """Returns whether the outcome is stored in a run of the call's own."""
        record = call.state.record
        try:
            return call.run is not None and await self._runs.end(call, outcome)
        finally:
            del self._calls[record.call_id]
            record.duration_ms = (time.perf_counter() - call.began) * 1000
            self._record(call)

    def _failure(self, state: CallState, error: SkillError) -> Outcome:
        """Redact an error, and note it in the call's record."""
        record = state.record
        redactor = self._pipeline.issued_secrets.redactor(record.skill)
        error = clean_error(error, redactor)
        record.status = "error"
        record.error_code = error.code
        record.error_message = error.message
        record.failure = _whose_failure(state, error)
        if record.traceback:
            record.traceback = clean_traceback(record.traceback, redactor)
            logger.warning("%s failed in call %s:\n%s", record.skill, record.call_id, record.traceback.rstrip())
        return Outcome(record.skill, record.version, error=error)

    def _record(self, call: Call) -> None:
        record = call.state.record
        if self._tracing and call.span:
            self._tracing.end(call.span, record)
        config = self._pipeline.reloader.catalog.config
        self._log.add(record, config, self._pipeline.issued_secrets.redactor(record.skill))
        for listener in self.listeners:
            listener(record)


def _outlasts_request(call: Call, target: Target) -> bool:
    """Whether a call may go on after its client has been answered. Callers inside the rack wait for the end."""
    return call.is_top_level and call.state.origin.is_model and target.catalog.may_outlast(target.skill)


def _whose_failure(state: CallState, error: SkillError) -> str | None:
    """Either "arguments" for the caller's mistake, "refused" for a guard's no, or "execution" for the skill's fault.

    A guard is any check before the skill runs. Only "execution" counts towards rolling back a new version.
    """
    code = error.code
    if not state.passed_guards:
        return "arguments" if code in ("invalid_arguments", "too_large") else "refused"
    if code == "interrupted":  # It was cut off, which is nobody's fault.
        return None
    if code == "needs_input":
        return "arguments"
    if (code == "invalid_arguments" or error.fields) and not state.misused_callee:
        return "arguments"
    if code in ("busy", "rate_limited", "conflict") or state.questions.was_refused:
        return "refused"
    return "execution"
