"""Who makes a top-level call, and how to reach them while it runs. Nested calls inherit both."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from skillrack.policy.principal import LOCAL, Principal
from skillrack.schema.shape import Node

Progress = Callable[[float, float | None, str | None], Awaitable[None]]
"""Reports how much is done, of what total, with what message."""

AskUser = Callable[[str, Node, str | None], Awaitable[dict[str, Any] | None]]
"""Shows a message and a flat form. Returns what was entered, or None if the user did not accept.

The last argument is the skill's fingerprint, a hash of its manifest and code, with which another replica of the
server can take the answer and start the call again. It is None for a nested call, which cannot start again.
"""


@dataclass(frozen=True, slots=True)
class Origin:
    """Who makes a call, and on what terms. It is plain data, so it can be stored with the call."""

    session_id: str
    principal: Principal = LOCAL
    """The caller's name, and which skills they may use. By default it is the local user, who may use them all."""
    has_session: bool = True
    """False if the transport has no sessions, so that `session_id` says nothing of who is calling."""
    purpose: Literal["replay", "test"] | None = None
    """Set for a call that no user made."""
    install_wait_seconds: float | None = None
    """How long the call waits for dependencies to be installed, or None for no limit. It is no part of `timeout`."""
    confirms_all: bool = False
    """Whether the user has said yes to every confirmation in advance."""
    confirms_changes: bool = False
    """Whether any skill that is not read_only is confirmed first, as when it was chosen for the user."""
    is_dry_run: bool = False
    """Whether the call stops short of running, with null for a result."""
    is_model: bool = False
    """Whether a model makes the call, through an MCP client. It cannot call a hidden skill by its plain name."""
    trace: dict[str, str] = field(default_factory=dict)
    """The client's `traceparent` and `tracestate`."""


@dataclass(frozen=True, slots=True)
class Callbacks:
    """The ways back to a connected client. Each is None if the client cannot do that."""

    progress: Progress | None = None
    ask_user: AskUser | None = None
    takes_many_questions: bool = False
    """Whether it can have several questions open at once."""


NO_CALLBACKS = Callbacks()
