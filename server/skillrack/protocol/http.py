"""Serves MCP over HTTP: Streamable HTTP at /mcp, and the older SSE transport at /sse and /messages/.

A request passes through draining, the finding of its route, the health checks, advice on refusals, CORS, auth, the
count of sessions, buffering and the mending of small faults, in that order.
The rack is the running skills and their workers. Told to stop, it drains: the calls in flight are finished first.
"""

import contextlib
import ipaddress
import logging
import signal
import socket
from collections.abc import Iterator

import anyio
import uvicorn
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from skillrack import limits
from skillrack.config.settings import Auth
from skillrack.protocol.advice import AdviceMiddleware
from skillrack.protocol.approvals import ApprovalRoutes
from skillrack.protocol.auth import AuthMiddleware
from skillrack.protocol.buffering import BufferingMiddleware
from skillrack.protocol.connections import close_stalled_connections
from skillrack.protocol.draining import DrainingMiddleware, stop_listening
from skillrack.protocol.health import HealthMiddleware
from skillrack.protocol.hosts import allowed_hosts_and_origins, host_in_url, listed_origins
from skillrack.protocol.http_versions import AnyVersionConnection
from skillrack.protocol.lenient import LenientMiddleware
from skillrack.protocol.metrics import Metrics
from skillrack.protocol.routes import MESSAGES_PATH, METRICS_PATH, SSE_PATH, PublicPath, RouteMiddleware
from skillrack.protocol.server import RackServer
from skillrack.protocol.sessions import Sessions
from skillrack.protocol.sse import SseEndpoint
from skillrack.protocol.streamable import SessionMiddleware
from skillrack.rack import Rack

logger = logging.getLogger(__name__)

# How long uvicorn waits for the connections that are still open when it is told to stop.
_SHUTDOWN_SECONDS = 2
_POLL_SECONDS = 0.02


class ListenError(Exception):
    """The server cannot listen where it was told to. The message is for the user."""


def listen(host: str, port: int, auth: Auth) -> socket.socket:
    """Open the server's port. Any address but a loopback one is refused unless auth is on."""
    address = _parse_host(host)
    if not address.is_loopback and not auth.is_on:
        raise ListenError(
            f"--host {host} is not a loopback address, and the config has no auth, so anyone who reached it could run "
            "your skills. Add [auth.tokens.NAME] or [auth.oauth], or use 127.0.0.1."
        )
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family, backlog=1024)
    except OSError as error:
        raise ListenError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port.") from None
    # The event loop turns Nagle's 40 ms delay off only on sockets that say they are TCP.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def _parse_host(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    if host.lower() == "localhost":
        return ipaddress.ip_address("127.0.0.1")
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        raise ListenError(f"--host takes an IP address, such as 127.0.0.1 or 0.0.0.0, got {host}.") from None


async def serve_http(server: RackServer, rack: Rack, listener: socket.socket, path: str) -> None:
    """Serve until the rack has drained or this is cancelled, and then close the connections in order.

    `path` is only shown to the user. Both transports are always served.
    """
    host, port = listener.getsockname()[:2]
    sessions = Sessions(rack.reloader)
    server.middleware.append(sessions.track_request)
    app = DrainingMiddleware(_build_app(server, rack, sessions, host), rack)
    web_config = uvicorn.Config(
        app,
        http=AnyVersionConnection,
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    web_server = _WebServer(web_config)

    async with server.running(), anyio.create_task_group() as tasks:

        async def run_web_server() -> None:
            with anyio.CancelScope(shield=True):  # `handle_exit` stops it, in good order.
                await web_server.serve([listener])
            tasks.cancel_scope.cancel()

        tasks.start_soon(run_web_server)
        tasks.start_soon(close_stalled_connections, web_server)
        logger.info("Listening on http://%s:%d%s", host_in_url(host), port, path)
        try:
            await rack.draining.wait()
            with anyio.move_on_after(rack.reloader.catalog.config.settings.limits.drain_timeout):
                await _drain(server, sessions, app, web_server, listener)
            if server.is_busy:
                await server.cut_off()
        finally:
            server.list_changes.listen.close()
            web_server.handle_exit(signal.SIGTERM, frame=None)


async def _drain(
    server: RackServer, sessions: Sessions, app: DrainingMiddleware, web_server: uvicorn.Server, listener: socket.socket
) -> None:
    """Take no more connections, and wait until every request has been answered."""
    while not web_server.started:
        await anyio.sleep(_POLL_SECONDS)
    await stop_listening(listener, web_server)
    while server.is_busy or not app.is_quiet:
        # A `subscriptions/listen` stream is a POST that would never finish. One can still come on an open connection.
        server.list_changes.listen.close()
        await anyio.sleep(_POLL_SECONDS)
    server.list_changes.listen.close()  # Those on the SSE transport hold no POST open.
    await anyio.sleep(0.05)  # An answer on the SSE transport is sent after its call has ended.
    while not sessions.are_all_idle:  # A large one takes longer.
        await anyio.sleep(_POLL_SECONDS)


def _build_app(server: RackServer, rack: Rack, sessions: Sessions, host: str) -> ASGIApp:
    """The routes, wrapped in their middleware from the inside out."""
    auth = rack.reloader.catalog.config.settings.auth
    is_reachable_by_others = not ipaddress.ip_address(host).is_loopback
    public_path = PublicPath(auth.url)
    app = _build_routes(server, rack, sessions, allowed_hosts_and_origins(host, auth), public_path)
    app = LenientMiddleware(app)
    app = BufferingMiddleware(app, rack.reloader.catalog.config.state)
    app = SessionMiddleware(app, sessions)
    app = AuthMiddleware(app, rack.reloader, always_on=is_reachable_by_others)
    if auth.origins:  # Outside auth, since a browser's preflight request carries no token.
        app = CORSMiddleware(
            app,
            allow_origins=listed_origins(auth),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Mcp-Session-Id", "WWW-Authenticate"],
        )
    app = AdviceMiddleware(app)
    app = HealthMiddleware(app, rack, sessions)
    return RouteMiddleware(app, public_path)


def _build_routes(
    server: RackServer, rack: Rack, sessions: Sessions, security: TransportSecuritySettings, public_path: PublicPath
) -> ASGIApp:
    """The SDK's app for /mcp, with our routes beside it. Each route checks `Host` and `Origin` itself."""
    sse = SseEndpoint(server, rack, sessions, security, public_path)
    metrics = Metrics(rack)
    host_check = TransportSecurityMiddleware(security)

    async def metrics_page(request: Request) -> Response:
        refusal = await host_check.validate_request(request)
        if refusal:
            return refusal
        return metrics.page(request)

    return server.streamable_http_app(
        max_request_body_size=limits.REQUEST_BYTES,
        max_sessions=None,  # `Sessions` keeps the limit.
        transport_security=security,
        custom_starlette_routes=[
            Route(SSE_PATH, sse, methods=["GET"]),
            Route(MESSAGES_PATH, sse, methods=["POST"]),
            Route(METRICS_PATH, metrics_page),
            *ApprovalRoutes(rack, host_check).routes(),
        ],
    )


class _WebServer(uvicorn.Server):
    """A uvicorn server that leaves signals to us, since workers and the call log must be closed after it."""

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
