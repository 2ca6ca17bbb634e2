"""How far one call has come, as plain data that can be stored. `call.py` adds what only lives while it runs."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from skillrack.calls.origin import Origin
from skillrack.policy.chain import Budget, Effect
from skillrack.store.record import CallRecord


@dataclass(slots=True)
class Questions:
    """What has been put to the user. A top-level call shares it with all the calls below it."""

    count: int = 0
    was_declined: bool = False
    """Whether the user said no, or gave no answer."""
    was_unconfirmed: bool = False
    """Whether a skill was not run for want of a confirmation."""

    @property
    def was_refused(self) -> bool:
        return self.was_declined or self.was_unconfirmed


@dataclass(slots=True)
class CallState:
    """One call, from its arrival to its row in the log."""

    record: CallRecord
    """What the log will say of it: its id, its caller's id, the skill, the version and how it ended."""
    origin: Origin
    """Who made the top-level call, and on what terms."""
    arguments: Any
    """As they were sent, plus what the user has added."""
    budget: Budget
    """The count of nested calls, which is shared by everything below one top-level call."""
    questions: Questions
    notices: list[str] = field(default_factory=list)
    """What the client should know beside the result. This too is shared by everything below one top-level call."""
    callers: tuple[str, ...] = ()
    """The ids of the calls above it, outermost first."""
    top_request: str | None = None
    """A hash of the top-level call's principal, skill and arguments, if that call can come to wait for approval."""
    idempotency_key: str | None = None
    """What its handler sees as `ctx.idempotency_key`. None if that is the call's id."""
    durable_step: str | None = None
    """If it is a step of a durable run, a digest that is the same each time that this run comes to this step."""
    is_midway: bool = False
    """Whether it is a durable run that had passed its guards on an earlier server."""
    may_have_begun: bool = False
    """Whether it is a step of a resumed run, which may have made this call before it was cut off."""
    must_be_read_only: bool = False
    """Whether it came through `run_read_only`."""
    is_built_in: bool = False
    """Whether one of skillrack's own tools answers it."""
    is_prompted: bool = False
    """Whether it named a hidden skill as the skill's prompt does, which shows that the user has picked that."""
    nested_effects: list[Effect] = field(default_factory=list)
    """The calls that its handler has made to skills that may change something."""
    asked_fields: list[str] = field(default_factory=list)
    """The parameters that the user has been asked for."""
    question_rounds: int = 0
    """How many times the user has added arguments."""
    is_rate_counted: bool = False
    """Whether it has been counted against the rate limit, which trying again after a question must not repeat."""
    passed_guards: bool = False
    """Whether its latest attempt got as far as being run."""
    is_repeatable: bool = False
    """Whether that attempt failed without having had any effect, so that it is safe to try again."""
    misused_callee: bool = False
    """Whether it sent a callee wrong arguments. An `invalid_arguments` that it passes on is then its own doing."""

    def digest_for(self, *parts: object) -> str:
        """An idempotency key for a call that this one makes. `parts` tell that from its other calls."""
        return digest_of(self.idempotency_key or self.record.call_id, *parts)

    def to_json(self) -> Any:
        return _adapter().dump_python(self, mode="json")

    @staticmethod
    def from_json(data: Any) -> "CallState":
        return _adapter().validate_python(data)


def digest_of(*parts: object) -> str:
    """A hash of JSON values, in the form of a call's id."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@cache
def _adapter() -> TypeAdapter[CallState]:
    return TypeAdapter(CallState)  # Made on first use, to spare the launch.
