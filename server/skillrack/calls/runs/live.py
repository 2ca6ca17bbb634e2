"""The part of a run that lives in its server's memory: its ties to the client, and what is yet to be stored."""

import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import anyio

from skillrack.calls.origin import NO_CALLBACKS, Callbacks
from skillrack.schema.shape import Node
from skillrack.store.run import EffectKey

if TYPE_CHECKING:
    from skillrack.calls.runs.durable import StoredSteps

Answer = dict[str, Any] | None
"""What the user entered in a form, or None if they did not accept it."""


@dataclass
class _PostedQuestion:
    message: str
    form: Node
    answer: Answer = None
    answered: anyio.Event = field(default_factory=anyio.Event)


class LiveRun:
    """Stands between a call and its client, which may leave.

    While the client waits, progress and questions go straight to it. Afterwards they are posted in the run's row,
    where a later request finds them, on whichever server.
    """

    def __init__(self, client: Callbacks) -> None:
        self.is_stored = False
        self.can_be_left = anyio.Event()
        """Set once it is stored and its client need not stay, or has ended."""
        self.ended = anyio.Event()
        self.keys: list[EffectKey] = []
        """Those that it holds."""
        self.steps: StoredSteps | None = None
        self.is_durable = False
        self.is_waiting = False
        """Whether it is stored as a call that waits for approval, and has done nothing yet."""
        self.open_approvals = 0
        """How many it and the calls below it wait for."""
        self.progress: dict[str, Any] | None = None
        self.has_news = False
        """Whether its progress or its questions have changed since they were stored."""
        self._client = client
        self._direct_questions: set[anyio.CancelScope] = set()
        self._posted_questions: dict[str, _PostedQuestion] = {}
        self.callbacks = Callbacks(
            self._report_progress, self._ask_user if client.ask_user else None, client.takes_many_questions
        )
        """For the call to use in place of the client's own."""

    @classmethod
    def for_resumed_call(cls, *, can_ask: bool, is_midway: bool) -> "LiveRun":
        """One that has no client, and whose questions are all posted."""
        live = cls(NO_CALLBACKS)
        live.is_durable = is_midway
        live.is_waiting = not is_midway
        if can_ask:
            live.callbacks = Callbacks(live._report_progress, live._ask_user)
        return live

    @property
    def holds_once_key(self) -> bool:
        return any(key.workflow_call_id is None for key in self.keys)

    @property
    def is_only_a_step(self) -> bool:
        """Whether it is stored only to show that a durable run's step has begun. That run keeps its result."""
        return bool(self.keys) and not self.holds_once_key and not self.is_durable

    @property
    def is_asking_client(self) -> bool:
        return bool(self._direct_questions)

    def detach_client(self) -> None:
        """Note that the request which made the call has ended. A question that was open on it is posted instead."""
        self._client = NO_CALLBACKS
        for scope in self._direct_questions:
            scope.cancel()

    def take_news(self) -> str:
        """The progress and the posted questions as JSON, for the run's row."""
        self.has_news = False
        questions = {key: {"message": each.message, "form": each.form} for key, each in self._posted_questions.items()}
        return json.dumps({"progress": self.progress, "questions": questions})

    def take_answers(self, answers: dict[str, Answer]) -> None:
        for key, question in self._posted_questions.items():
            if key in answers:
                question.answer = answers[key]
                question.answered.set()

    async def _report_progress(self, done: float, total: float | None, message: str | None) -> None:
        self.progress = {"done": done, "total": total, "message": message}
        self.has_news = True
        if self._client.progress:
            await self._client.progress(done, total, message)

    async def _ask_user(self, message: str, form: Node, fingerprint: str | None) -> Answer:
        if self._client.ask_user:
            with anyio.CancelScope() as scope:
                self._direct_questions.add(scope)
                try:
                    # With the fingerprint, another replica would start the call again, which a stored one must not.
                    return await self._client.ask_user(message, form, None if self.is_stored else fingerprint)
                finally:
                    self._direct_questions.remove(scope)
        if not self.is_stored:  # Nobody could find the question.
            return None
        return await self._post_question(_PostedQuestion(message, form))

    async def _post_question(self, question: _PostedQuestion) -> Answer:
        key = os.urandom(8).hex()
        self._posted_questions[key] = question
        self.has_news = True
        try:
            await question.answered.wait()
        finally:
            del self._posted_questions[key]
            self.has_news = True
        return question.answer
