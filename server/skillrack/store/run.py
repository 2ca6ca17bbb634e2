"""A run, which is a call that somebody may come back to, and the key of an effect that must not happen twice.

A call has a run if it is a background call, if it holds a key or waits for approval, or if its result is being
fetched in parts.
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

from skillrack import limits
from skillrack.config.source import Config

Status = Literal["running", "ended", "cancelled", "interrupted", "skipped"]
"""A run is "interrupted" if nobody knows whether it had its effect, and "skipped" once the operator says that it had.
"""

_DAY_SECONDS = 86_400


@dataclass
class Run:
    """A row of the table `runs`."""

    call_id: str
    callers: str
    """The ids of the calls above it, with spaces between them."""
    principal: str | None
    skill: str
    version: str
    step: str | None
    """The step of a workflow that made it."""
    config_file: str
    """Several configs can share a state folder, and each must go on with its own runs alone."""
    server_id: str | None
    """The server that runs it. None while it waits for one to take it over."""
    started_at: float
    updated_at: float
    status: Status = "running"
    state: str | None = None
    """As JSON, what another server needs to go on with it. None if none can."""
    outcome: str | None = None
    """As JSON, what it answered. None until then, and once that is no longer kept."""
    news: str | None = None
    """As JSON, its latest `progress` and its open `questions`, by key."""
    answers: str | None = None
    """As JSON, the user's answers by the keys of their questions."""
    is_cancel_wanted: bool = False
    is_joined: bool = False
    """Whether a repeat of it has waited for its result."""
    awaits_approval: bool = False
    """Whether it, or a call below it, does. This is no column, but comes from the table `approvals`."""

    def to_row(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "awaits_approval"}

    @property
    def progress(self) -> dict[str, Any] | None:
        """`done`, `total` and `message`."""
        progress: dict[str, Any] | None = json.loads(self.news or "{}").get("progress")
        return progress

    @property
    def open_questions(self) -> dict[str, dict[str, Any]]:
        """By key, the `message` and the `form` of each question that has no answer yet."""
        answers = json.loads(self.answers or "{}")
        questions = json.loads(self.news or "{}").get("questions", {})
        return {key: question for key, question in questions.items() if key not in answers}


@dataclass(frozen=True)
class EffectKey:
    """Names one effect. The call that holds it is the only one that may run."""

    digest: str
    request_hash: str
    """A hash of the principal and of all the arguments. Only a repeat that has the same gets the first result."""
    workflow_call_id: str | None = None
    """For the key of a durable workflow's step, that workflow's call. Such a key goes when that call ends."""


def log_seconds(config: Config) -> float:
    """How long the log keeps content, and a stopped run can be resumed."""
    return config.settings.log.keep_days * _DAY_SECONDS


def result_seconds(config: Config) -> float:
    """How long a run's outcome is kept."""
    if config.settings.log.record == "hash":
        return min(limits.UNFETCHED_SECONDS, log_seconds(config))
    return log_seconds(config)
