"""Keeps the number of HTTP sessions within `limits.max_sessions`, by dropping idle ones.

A session belongs to a handshake client of /mcp, or to an SSE client. Many clients of /mcp never end theirs.
"""

import contextlib
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

import anyio
import mcp_types as types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from starlette.responses import JSONResponse, Response

from skillrack.catalog.reloader import Reloader
from skillrack.protocol.messages import Context

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1


@dataclass
class Session:
    """One client's session, and what it is doing."""

    id: str
    close: Callable[[], Awaitable[None]]
    """Ends the session in its transport."""
    open_streams: int = 0
    """The event streams on which its client waits for notifications."""
    activities: int = 0
    """Its requests that are being received, run or answered. It is idle when there are none."""

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """Keep the session from being dropped during the block."""
        self.activities += 1
        try:
            yield
        finally:
            self.activities -= 1

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Count an open stream during the block."""
        self.open_streams += 1
        try:
            yield
        finally:
            self.open_streams -= 1


class Sessions:
    """The sessions of both HTTP transports."""

    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        """By id, the longest idle first."""

    @property
    def has_room(self) -> bool:
        """Whether a new session would be admitted."""
        return self._choose_to_drop() is not None

    @property
    def are_all_idle(self) -> bool:
        return not any(session.activities for session in self._sessions.values())

    def get(self, session_id: str) -> Session | None:
        return self._sessions.get(session_id)

    async def admit(self, session: Session) -> bool:
        """Add a session, and drop others to make room for it. Return False if too few of them are idle."""
        to_drop = self._choose_to_drop()
        if to_drop is None:
            logger.warning("A new session is refused, as limits.max_sessions (%d) are busy.", self._limit)
            return False
        # The table changes before any wait, so that two new sessions cannot take the same place.
        self._sessions[session.id] = session
        for idle in to_drop:
            self.forget(idle.id)
        with anyio.CancelScope(shield=True):
            for idle in to_drop:
                await idle.close()
        return True

    def refusal(self) -> Response:
        """The response to a client that was not admitted."""
        message = (
            f"The server has no room for a session: {self._limit} have requests in flight. "
            "Try again, or ask the operator to raise limits.max_sessions."
        )
        body = {"jsonrpc": "2.0", "id": None, "error": {"code": types.INTERNAL_ERROR, "message": message}}
        return JSONResponse(body, status_code=503, headers={"Retry-After": str(_RETRY_SECONDS)})

    def mark_used(self, session_id: str) -> None:
        if session_id in self._sessions:
            self._sessions.move_to_end(session_id)

    def forget(self, session_id: str) -> None:
        self._sessions.pop(session_id, None)

    async def track_request(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """MCP middleware that keeps a session busy while a request of its runs, which can outlast the POST."""
        session = self.get(_session_id(ctx))
        only_listens = ctx.request_id is None or ctx.method == "subscriptions/listen"
        if session is None or only_listens:
            return await call_next(ctx)
        try:
            with session.busy():
                return await call_next(ctx)
        finally:
            self.mark_used(session.id)

    @property
    def _limit(self) -> int:
        return self._reloader.catalog.config.settings.limits.max_sessions

    def _choose_to_drop(self) -> list[Session] | None:
        """The idle sessions to drop so that one more fits, or None if there are too few.

        A session with an open stream goes last, since its client is still there.
        """
        needed = len(self._sessions) + 1 - self._limit
        if needed <= 0:
            return []
        unconnected = []
        connected = []
        for session in self._sessions.values():
            if session.activities:
                continue
            if session.open_streams:
                connected.append(session)
                continue
            unconnected.append(session)
            if len(unconnected) == needed:
                break
        idle = unconnected + connected
        if len(idle) < needed:
            return None
        return idle[:needed]


def _session_id(ctx: Context) -> str:
    """The id of a request's session, or "" if its client is stateless."""
    if isinstance(ctx.lifespan_context, str):  # An SSE session's, from `RackServer.serve_connection`.
        return ctx.lifespan_context
    headers = getattr(ctx.request, "headers", {})
    return str(headers.get(MCP_SESSION_ID_HEADER, ""))
