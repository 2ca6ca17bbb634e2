"""A request for a second person's yes to one call, and what became of it."""

from dataclasses import dataclass
from typing import Literal

from skillrack.config.source import Config

OPERATOR = "@operator"
"""Stands for whoever decides on the command line or in the dashboard. No principal can have this name."""

Status = Literal["pending", "approved", "denied", "expired", "void"]
"""An approval is "void" once the call that waited for it has gone."""


@dataclass
class Approval:
    """A row of the table `approvals`."""

    approval_id: str
    """What a decision names. The first under a top-level call has that call's id, and a later one has its own.

    So a yes that was meant for one can never land on the next.
    """
    call_id: str
    """The top-level call's id."""
    top_request: str
    """A hash of the top-level call's principal, skill and arguments, by which the same request is known again."""
    waiter: str
    """The only one that can use it: a call's id, or the digest of a durable run's step."""
    request: str
    """A hash of the principal, the skill's manifest and code, and the arguments. It holds for these alone."""
    run_id: str | None
    """The stored run that goes on waiting after a restart, if one does."""
    server_id: str | None
    """If none does, the server whose death makes it void."""
    rack: str
    """As `rack_of` gives it."""
    rules: str
    """The names of the tables under `[approvals]` that ask for it, with spaces between them."""
    principal: str | None
    skill: str
    version: str
    callers: str
    """The names of the skills above it, with spaces between them."""
    arguments: str | None
    """As redacted JSON, until it has been decided."""
    requested_at: float
    expires_at: float
    status: Status = "pending"
    decided_by: str | None = None
    decided_at: float | None = None
    reason: str | None = None

    @property
    def decider(self) -> str | None:
        """Who decided, as a message names them."""
        return "the operator" if self.decided_by == OPERATOR else self.decided_by


def rack_of(config: Config) -> str:
    """Tells apart the configs that share a state folder. Replicas on one PostgreSQL are one rack, at whatever paths."""
    return "" if config.settings.log.url else config.file
