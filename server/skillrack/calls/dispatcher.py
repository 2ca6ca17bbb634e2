"""The way in for every call. It sends the call down the pipeline, turns a failure into an outcome, and logs it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import anyio

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.origin import NO_CALLBACKS, Callbacks, Origin
from skillrack.calls.outcome import Outcome, clean_error, clean_traceback
from skillrack.calls.pipeline import Pipeline
from skillrack.calls.state import CallState
from skillrack.calls.tracing import Tracing
from skillrack.store.record import CallRecord
from skillrack.store.writer import CallLog

logger = logging.getLogger(__name__)


class Dispatcher:
    """MCP clients, commands, replay, tests and other skills all make their calls here."""

    def __init__(self, pipeline: Pipeline, log: CallLog, tracing: Tracing | None) -> None:
        self.listeners: list[Callable[[CallRecord], None]] = []
        """Told of each call as it ends."""
        self.calls_in_flight: dict[str, CallState] = {}
        """By id, the calls that have not ended, nested ones too."""
        self._pipeline = pipeline
        self._log = log
        self._tracing = tracing

    async def call(self, name: str, arguments: Any, origin: Origin, callbacks: Callbacks = NO_CALLBACKS) -> Outcome:
        """Make a top-level call. Every failure comes back as an outcome, and only cancellation is raised."""
        call = Call.top_level(name, arguments, origin, callbacks)
        outcome = await self._dispatch(call, caller=None)
        if not call.state.notices:
            return outcome
        redactor = self._pipeline.issued_secrets.redactor(outcome.skill)
        return replace(outcome, notice=redactor.text("\n".join(call.state.notices))[: limits.MESSAGE_CHARS])

    def refuse_new_calls(self) -> None:
        """Refuse top-level calls from now on. Those in flight go on, and so do the calls that they make."""
        self._pipeline.is_closing = True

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
        began = time.perf_counter()
        record = call.state.record
        if self._tracing:
            call.span = self._tracing.begin(record, caller.span if caller else None, call.state.origin.trace)
        self.calls_in_flight[record.call_id] = call.state
        try:
            outcome = await self._pipeline.handle(call, self._dispatch_nested)
            record.status = "ok"
            record.result = outcome.data_json
            return outcome
        except SkillError as error:
            return self._failure(call.state, error)
        except anyio.get_cancelled_exc_class():
            if call.chain and call.chain.is_out_of_time:
                self._failure(call.state, SkillError("The caller ran out of time.", code="timeout"))
            raise
        except Exception:  # The call boundary.
            logger.exception("A call to %s failed inside skillrack", record.skill[:100])
            message = "The call failed inside skillrack. Ask the user to report what the server's log shows."
            return self._failure(call.state, SkillError(message, code="unavailable"))
        finally:
            del self.calls_in_flight[record.call_id]
            record.duration_ms = (time.perf_counter() - began) * 1000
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


def _whose_failure(state: CallState, error: SkillError) -> str:
    """Either "arguments" for the caller's mistake, "refused" for a guard's no, or "execution" for the skill's fault.

    A guard is any check before the skill runs. Only "execution" counts towards rolling back a new version.
    """
    code = error.code
    if not state.passed_guards:
        return "arguments" if code in ("invalid_arguments", "too_large") else "refused"
    if code == "needs_input":
        return "arguments"
    if (code == "invalid_arguments" or error.fields) and not state.misused_callee:
        return "arguments"
    if code in ("busy", "rate_limited") or state.questions.was_refused:
        return "refused"
    return "execution"
