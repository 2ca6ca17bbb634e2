"""A call in flight: its state, and its ties to the client and to the calls that wait for it."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import anyio

from skillrack.api.errors import SkillError
from skillrack.calls.dialogue import Dialogue
from skillrack.calls.origin import NO_CALLBACKS, Callbacks, Origin, Progress
from skillrack.calls.state import CallState, Questions
from skillrack.calls.tracing import trace_id_in
from skillrack.policy.chain import Budget, Chain
from skillrack.store.record import CallRecord

if TYPE_CHECKING:
    from opentelemetry.trace import Span

    from skillrack.calls.runs.live import LiveRun


@dataclass(slots=True)
class Call:
    """What each stage of the call path is given."""

    state: CallState
    """The part that is plain data: its arguments, its record for the log, and how far it has come."""
    dialogue: Dialogue
    """The way to ask the user. A top-level call shares it with all the calls below it."""
    callbacks: Callbacks = NO_CALLBACKS
    """The ways back to the client. A nested call has none."""
    chain: Chain | None = None
    """The callers of a nested call."""
    outermost: "Call | None" = None
    """For a nested call, the one at the top of those that run on this server."""
    span: "Span | None" = None
    """Its OpenTelemetry span, if tracing is on."""
    run: "LiveRun | None" = None
    """Set if somebody may come back to it, as to a background call."""
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    """It runs inside this, so that `stop` can end it."""
    began: float = field(default_factory=time.perf_counter)
    is_parked: bool = False
    """Whether it waits for an approval, for which another server could wait just as well."""
    stopped_by: Literal["request", "shutdown"] | None = None
    failure_rewriter: Callable[[SkillError], SkillError] | None = None
    """If its kind has set one, any failure of its latest attempt goes through that."""

    @property
    def progress(self) -> Progress | None:
        return self.callbacks.progress

    def connect(self, callbacks: Callbacks) -> None:
        """Change the ways back to the client."""
        self.callbacks = callbacks
        self.dialogue = Dialogue(self.state.origin, self.state.questions, callbacks)

    def stop(self, cause: Literal["request", "shutdown"]) -> None:
        """End it where it is. Unlike a call whose client has cancelled it, it still gets an outcome."""
        self.stopped_by = self.stopped_by or cause
        self.scope.cancel()

    def reworded(self, error: SkillError) -> SkillError:
        if self.failure_rewriter:
            return self.failure_rewriter(error)
        return error

    @property
    def is_top_level(self) -> bool:
        """Whether a client or a command made it, and not another skill."""
        return self.chain is None

    @classmethod
    def top_level(cls, name: str, arguments: Any, origin: Origin, callbacks: Callbacks) -> "Call":
        """A call that a client or a command makes."""
        questions = Questions()
        state = CallState(_new_record(name, origin), origin, _or_empty(arguments), Budget(), questions)
        return cls(state, Dialogue(origin, questions, callbacks), callbacks)

    def nested(self, name: str, arguments: Any, chain: Chain, step: str | None) -> "Call":
        """A call that this one makes. `chain` ends in this one, and `step` is the label of a workflow's step."""
        origin = self.state.origin
        record = _new_record(name, origin)
        record.parent_id = chain.call_id
        record.step = step
        state = CallState(record, origin, _or_empty(arguments), chain.budget, self.state.questions, self.state.notices)
        state.callers = (*self.state.callers, self.state.record.call_id)
        state.top_request = self.state.top_request
        return Call(state, self.dialogue, chain=chain, outermost=self.outermost or self)


def _new_record(name: str, origin: Origin) -> CallRecord:
    record = CallRecord(
        call_id=os.urandom(16).hex(),
        parent_id=None,
        session_id=origin.session_id,
        skill=name,
        started_at=time.time(),
        principal=origin.principal.name,
        origin=origin.purpose,
    )
    if origin.trace:
        record.trace_id = trace_id_in(origin.trace)
    return record


def _or_empty(arguments: Any) -> Any:
    if arguments is None:
        return {}
    return arguments
