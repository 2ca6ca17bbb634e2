"""A call in flight: its state, and its ties to the client and to the calls that wait for it."""

import os
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skillrack.calls.dialogue import Dialogue
from skillrack.calls.origin import Callbacks, Origin, Progress
from skillrack.calls.state import CallState, Questions
from skillrack.calls.tracing import trace_id_in
from skillrack.policy.chain import Budget, Chain
from skillrack.store.record import CallRecord

if TYPE_CHECKING:
    from opentelemetry.trace import Span


@dataclass(slots=True)
class Call:
    """What each stage of the call path is given."""

    state: CallState
    """The part that is plain data: its arguments, its record for the log, and how far it has come."""
    dialogue: Dialogue
    """The way to ask the user. A top-level call shares it with all the calls below it."""
    progress: Progress | None = None
    """The way to tell the client of progress. A nested call has none."""
    chain: Chain | None = None
    """The callers of a nested call."""
    span: "Span | None" = None
    """Its OpenTelemetry span, if tracing is on."""

    @property
    def is_top_level(self) -> bool:
        """Whether a client or a command made it, and not another skill."""
        return self.chain is None

    @classmethod
    def top_level(cls, name: str, arguments: Any, origin: Origin, callbacks: Callbacks) -> "Call":
        """A call that a client or a command makes."""
        questions = Questions()
        state = CallState(_new_record(name, origin), origin, _or_empty(arguments), Budget(), questions)
        return cls(state, Dialogue(origin, questions, callbacks.ask_user), progress=callbacks.progress)

    def nested(self, name: str, arguments: Any, chain: Chain, step: str | None) -> "Call":
        """A call that this one makes. `chain` ends in this one, and `step` is the label of a workflow's step."""
        origin = self.state.origin
        record = _new_record(name, origin)
        record.parent_id = chain.call_id
        record.step = step
        state = CallState(record, origin, _or_empty(arguments), chain.budget, self.state.questions, self.state.notices)
        return Call(state, self.dialogue, chain=chain)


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
