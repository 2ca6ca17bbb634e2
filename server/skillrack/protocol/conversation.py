"""A tool call that runs in a task of its own, so that it can wait for its user between one request and the next.

The answer may reach another replica, that is, another server behind the same address. That one runs the call again
from its start, and knows the questions that were answered already by their digests.
"""

import hashlib
import json
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import anyio

from skillrack.calls.origin import Callbacks, Progress
from skillrack.calls.outcome import Outcome
from skillrack.schema.shape import Node

RunCall = Callable[[Callbacks], Awaitable[Outcome]]
"""Runs one tool call to its end, given the ways back to the client."""

Answer = dict[str, Any] | None
"""What the user entered in a form, or None if they did not accept it."""


class PastAnswer(NamedTuple):
    """An answer that the user has given, with the digest of its question. As JSON it is a pair."""

    digest: str
    answer: Answer


@dataclass
class Question:
    """A form for the user, on which a call is waiting."""

    message: str
    form: Node
    digest: str | None
    """Identifies the question and the skill's content. None if the call may have had an effect already."""
    answer: Answer = None
    closed: anyio.Event = field(default_factory=anyio.Event)
    """Set once it is answered, or the call has stopped waiting, as when a sibling step has failed."""

    def reply(self, answer: Answer) -> None:
        """Let the call go on with this answer, if it is still waiting."""
        if not self.closed.is_set():
            self.answer = answer
            self.closed.set()


class Conversation:
    """One call and its questions. A task awaits `run`, and each request in turn awaits `next_question`."""

    def __init__(self, principal_name: str | None, answered_elsewhere: Iterable[PastAnswer]) -> None:
        """`answered_elsewhere` is what the user has told another replica. Those questions are not asked again."""
        self.principal_name = principal_name
        self.answers: list[PastAnswer] = []
        """The answers so far that another replica could use."""
        self._answered_elsewhere = deque(answered_elsewhere)
        self._questions: deque[Question] = deque()
        self._changed: anyio.Event | None = None
        self._progress: Progress | None = None
        # Shielded, so that a server that is stopping gives this call as long as it gives the request.
        self._scope = anyio.CancelScope(shield=True)
        self._has_ended = False
        self._result: Outcome | Exception | None = None
        """None while the call runs, and if it was cancelled."""

    async def run(self, run_call: RunCall) -> None:
        """Run the call until it ends or `cancel` is called."""
        try:
            with self._scope:
                self._result = await run_call(Callbacks(progress=self._report_progress, ask_user=self._ask))
        except Exception as error:  # It belongs to the request. Raised here, it would stop the server.
            self._result = error
        finally:
            self._has_ended = True
            self._wake_request()

    def cancel(self) -> None:
        self._scope.cancel()

    async def next_question(self, progress: Progress) -> Question | None:
        """Wait for the call's next question, or return None when the call has ended.

        Meanwhile its progress goes to `progress`. Cancelling this wait cancels the call.
        """
        self._progress = progress
        try:
            while not self._has_ended:
                if not self._questions:
                    self._changed = anyio.Event()
                    await self._changed.wait()
                    continue
                question = self._questions.popleft()
                if not question.closed.is_set():
                    return question
            return None
        except anyio.get_cancelled_exc_class():
            self.cancel()
            raise
        finally:
            self._progress = None

    def add_question(self, question: Question) -> None:
        """Queue a question for `next_question`."""
        self._questions.append(question)
        self._wake_request()

    def outcome(self) -> Outcome:
        """How the call ended. If it raised an error, so does this."""
        if self._result is None:
            raise RuntimeError("The call was cancelled.")
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    async def _ask(self, message: str, form: Node, fingerprint: str | None) -> Answer:
        """Get the answer to one of the call's questions: from the user, unless they gave it to another replica.

        `fingerprint` identifies the skill's content. It is None if the call may have had an effect already.
        """
        digest = _digest(fingerprint, message, form)
        if self._answered_elsewhere and self._answered_elsewhere[0].digest == digest:
            answer = self._answered_elsewhere.popleft().answer
        else:
            answer = await self._wait_for_answer(Question(message, form, digest))
        if digest:
            self.answers.append(PastAnswer(digest, answer))
        return answer

    async def _wait_for_answer(self, question: Question) -> Answer:
        self.add_question(question)
        try:
            await question.closed.wait()
        finally:
            question.closed.set()
        return question.answer

    async def _report_progress(self, done: float, total: float | None, message: str | None) -> None:
        if self._progress:  # Between two requests there is nobody to tell.
            await self._progress(done, total, message)

    def _wake_request(self) -> None:
        if self._changed:
            self._changed.set()


def _digest(fingerprint: str | None, message: str, form: Node) -> str | None:
    """A hash that is the same on every replica where the same skill asks the same question."""
    if not fingerprint:
        return None
    return hashlib.sha256(json.dumps([fingerprint, message, form]).encode()).hexdigest()
