"""Answers a load balancer's checks: /healthz while the server runs, and /readyz while it can take a new client.

A server that is told to stop drains: it finishes the calls in flight, and then leaves.
"""

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from skillrack.protocol.routes import HEALTH_PATH, READY_PATH
from skillrack.protocol.sessions import Sessions
from skillrack.rack import Rack


class HealthMiddleware:
    """Serves the two checks, and passes every other request on.

    It goes in front of auth and the Host check, since a load balancer passes neither. Its answers tell nothing more.
    """

    def __init__(self, app: ASGIApp, rack: Rack, sessions: Sessions) -> None:
        self._app = app
        self._rack = rack
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in (HEALTH_PATH, READY_PATH):
            await self._app(scope, receive, send)
            return
        if scope["path"] == READY_PATH and self._rack.draining.is_set():
            response = PlainTextResponse("draining\n", status_code=503)
        elif scope["path"] == READY_PATH and not self._sessions.has_room:
            response = PlainTextResponse("full\n", status_code=503)
        else:
            response = PlainTextResponse("ok\n")
        await response(scope, receive, send)
