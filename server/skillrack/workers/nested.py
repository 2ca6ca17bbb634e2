"""Answers the calls that the code in a worker makes to other skills."""

from collections.abc import Callable
from functools import partial
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.runtime.messages import NestedCall, NestedOutcome
from skillrack.workers.background import Background
from skillrack.workers.frames import encode_frame
from skillrack.workers.job import Job

_MAX_AT_ONCE = 1024


class NestedCalls:
    """Makes one worker's nested calls, each in a task of its own, and sends their outcomes back."""

    def __init__(self, send: Callable[[bytes], None], background: Background) -> None:
        self._send = send
        self._background = background

    def start(self, call: NestedCall, job: Job | None) -> None:
        """`job` is the one that makes the call, or None if that has ended."""
        if job is None:
            error = SkillError("The call that this context belongs to has ended.")
            self._answer(call, {"error": error.to_json()})
        elif job.nested_call_count >= _MAX_AT_ONCE:
            error = SkillError(f"More than {_MAX_AT_ONCE} nested calls at once.", code="budget_exceeded")
            self._answer(call, {"error": error.to_json()})
        else:
            job.nested_call_count += 1
            self._background.start(partial(self._make, call, job))

    async def _make(self, call: NestedCall, job: Job) -> None:
        try:
            outcome = await job.make_nested_call(call["name"], call["arguments"])
            if outcome is not None:
                self._answer(call, outcome)
        finally:
            job.nested_call_count -= 1

    def _answer(self, call: NestedCall, outcome: dict[str, Any]) -> None:
        self._send(encode_frame(NestedOutcome(type="nested_outcome", number=call["number"], outcome=outcome)))
