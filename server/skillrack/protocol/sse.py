"""The older HTTP transport: a client holds a GET open for our messages, and sends each of its own in a POST."""

import anyio
from mcp.server.sse import SseServerTransport
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from skillrack import limits
from skillrack.protocol.backlog import Backlog
from skillrack.protocol.backpressure import ReadStream, WriteStream
from skillrack.protocol.buffering import BufferedResponse
from skillrack.protocol.routes import MESSAGES_PATH, PublicPath
from skillrack.protocol.server import RackServer, new_session_id
from skillrack.protocol.sessions import Session, Sessions
from skillrack.rack import Rack


class SseEndpoint:
    """The ASGI app of both routes: GET /sse and POST /messages/."""

    def __init__(
        self,
        server: RackServer,
        rack: Rack,
        sessions: Sessions,
        security: TransportSecuritySettings,
        public_path: PublicPath,
    ) -> None:
        self._server = server
        self._rack = rack
        self._sessions = sessions
        self._public_path = public_path
        self._host_check = TransportSecurityMiddleware(security)
        self._transport = SseServerTransport(MESSAGES_PATH, security, max_request_body_size=limits.REQUEST_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST":
            await self._take_message(scope, receive, send)
            return
        refusal = await self._host_check.validate_request(Request(scope))
        if refusal:
            await refusal(scope, receive, send)
        elif scope["method"] == "HEAD":  # It has no stream, so it must not take a session's place.
            await Response(media_type="text/event-stream")(scope, receive, send)
        else:
            await self._serve_session(scope, receive, send)

    async def _take_message(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a POST once the session has taken its message.

        The SDK answers first, which would let a client queue any number of messages for a session that takes none.
        """
        response: list[Message] = []

        async def keep(message: Message) -> None:
            response.append(message)

        try:
            await self._transport.handle_post_message(scope, receive, keep)
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            await Response("The session has ended. Connect again.", status_code=404)(scope, receive, send)
            return
        for message in response:
            await send(message)

    async def _serve_session(self, scope: Scope, receive: Receive, send: Send) -> None:
        serving = anyio.CancelScope()

        async def close() -> None:
            serving.cancel()

        session = Session(new_session_id(), close, open_streams=1)
        if not await self._sessions.admit(session):
            await self._sessions.refusal()(scope, receive, send)
            return

        backlog = Backlog(self._rack.reloader.catalog.config.state)
        response = BufferedResponse(send, backlog, while_sending=session.busy)
        # The SDK puts this before the address that it announces for the client's messages.
        scope = {**scope, "root_path": self._public_path.prefix_for(scope)}
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(response.send_backlog)
                async with self._transport.connect_sse(scope, receive, response.send) as (sdk_read, sdk_write):
                    read_stream = ReadStream(sdk_read, backlog, disconnect=serving.cancel)
                    async with sdk_write:  # Closing it ends the event stream.
                        with serving:
                            write_stream = WriteStream(sdk_write.send, backlog)
                            await self._server.serve_connection(read_stream, write_stream, session.id)
                response.finish()
        finally:
            self._sessions.forget(session.id)
