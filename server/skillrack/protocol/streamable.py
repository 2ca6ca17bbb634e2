"""Follows the sessions of Streamable HTTP, at /mcp, from the requests and responses that pass.

The SDK keeps its sessions to itself, and can only refuse a new one. So they are counted here, and one is dropped in the
way that its client would end it: by a DELETE.

The SDK also ends a session by itself after 30 idle minutes. That one stays in our count, which does no harm: it is
among the longest idle, so it is dropped before any that is alive.
"""

from contextlib import ExitStack
from functools import partial

from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillrack.protocol.routes import MCP_PATH
from skillrack.protocol.sessions import Session, Sessions


class SessionMiddleware:
    """Tells `Sessions` when a session at /mcp opens, is used and ends. It goes inside auth."""

    def __init__(self, app: ASGIApp, sessions: Sessions) -> None:
        self._app = app
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != MCP_PATH:
            await self._app(scope, receive, send)
            return
        session_id = Headers(scope=scope).get(MCP_SESSION_ID_HEADER)
        if session_id is None:
            await self._serve_without_session(scope, receive, send)
            return
        session = self._sessions.get(session_id)
        if session is None:
            await self._app(scope, receive, send)  # The SDK answers 404.
        else:
            await self._serve_in_session(session, scope, receive, send)

    async def _serve_without_session(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a stateless request, or one that opens a session.

        Only the response shows which it is. Waiting for that also keeps a bad request from dropping a session.
        """
        refused: Session | None = None

        async def admit_and_send(message: Message) -> None:
            nonlocal refused
            session_id = _opened_session_id(message)
            if session_id:
                session = Session(session_id, close=partial(self._delete, _delete_request(scope, session_id)))
                until_answered.enter_context(session.busy())
                if not await self._sessions.admit(session):
                    refused = session
            if refused:
                return
            await send(message)
            if _ends_response(message):
                until_answered.close()

        with ExitStack() as until_answered:
            await self._app(scope, receive, admit_and_send)
        if refused:
            await refused.close()
            await self._sessions.refusal()(scope, receive, send)

    async def _serve_in_session(self, session: Session, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a request, which counts as use of the session if it succeeds. One from another caller does not."""

        async def watch_and_send(message: Message) -> None:
            if _starts_success(message):
                self._sessions.mark_used(session.id)
                until_answered.callback(self._sessions.mark_used, session.id)
                if scope["method"] == "DELETE":
                    self._sessions.forget(session.id)
            await send(message)
            if _ends_response(message):
                until_answered.close()  # The SDK returns later, when the client may have sent its next request.

        with ExitStack() as until_answered:
            if scope["method"] == "GET":
                until_answered.enter_context(session.listening())
            else:
                until_answered.enter_context(session.busy())
            await self._app(scope, receive, watch_and_send)

    async def _delete(self, request: Scope) -> None:
        async def receive_no_body() -> Message:
            return {"type": "http.request"}

        async def discard(message: Message) -> None:
            pass

        await self._app(request, receive_no_body, discard)


def _starts_success(message: Message) -> bool:
    return bool(message["type"] == "http.response.start" and message["status"] < 300)


def _ends_response(message: Message) -> bool:
    return message["type"] == "http.response.body" and not message.get("more_body")


def _opened_session_id(message: Message) -> str | None:
    """The id of the new session, if this message starts a response that opens one."""
    if not _starts_success(message):
        return None
    return Headers(raw=message.get("headers", [])).get(MCP_SESSION_ID_HEADER)


def _delete_request(opening: Scope, session_id: str) -> Scope:
    """The request that ends a session. The SDK takes it only from the user who opened it, and for a known host."""
    host = Headers(scope=opening).get("host", "")
    headers = Headers({"host": host, MCP_SESSION_ID_HEADER: session_id})
    return {"type": "http", "method": "DELETE", "path": MCP_PATH, "headers": headers.raw, "user": opening.get("user")}
