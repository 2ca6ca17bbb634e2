"""What a load balancer asks: /healthz and /readyz."""

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from skillrack.rack import Rack


class Health:
    """In front of auth and the Host check, since a load balancer passes neither. The answers tell nothing more."""

    def __init__(self, app: ASGIApp, rack: Rack) -> None:
        self._app = app
        self._rack = rack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] in ("/healthz", "/readyz"):
            is_leaving = scope["path"] == "/readyz" and self._rack.draining.is_set()
            app = PlainTextResponse("draining\n", 503) if is_leaving else PlainTextResponse("ok\n")
        await app(scope, receive, send)
