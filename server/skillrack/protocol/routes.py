"""Finds the route that a request's path means, behind a proxy or with stray slashes.

A proxy may serve the rack below a prefix, such as /team, and may or may not take that off. Both ways work, and no
request is redirected: many clients would not repeat a POST, or its token, at the new address.
"""

import re
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

MCP_PATH = "/mcp"
SSE_PATH = "/sse"
MESSAGES_PATH = "/messages/"
METRICS_PATH = "/metrics"
APPROVALS_PATH = "/approvals"
HEALTH_PATH = "/healthz"
READY_PATH = "/readyz"
METADATA_PATH = "/.well-known/oauth-protected-resource"

_ROUTES = frozenset((MCP_PATH, SSE_PATH, MESSAGES_PATH, METRICS_PATH, APPROVALS_PATH, HEALTH_PATH, READY_PATH))
_PLAIN_PATH = re.compile(r"[\w/.~-]+")


class PublicPath:
    """Where clients see the server, as the path of `auth.url` says."""

    def __init__(self, url: str | None) -> None:
        path = without_stray_slashes(unquote(urlsplit(url or "").path))
        parent, _, last_part = path.rpartition("/")
        ends_with_route = f"/{last_part}" in (MCP_PATH, SSE_PATH)
        self._prefix = parent if ends_with_route else path
        # Clients are given the URL as it is, so one that names no route must lead to MCP itself.
        self._root_is_mcp = bool(url) and not ends_with_route

    def prefix_for(self, scope: Scope) -> str:
        """What to put before a path that a client is told to use. A proxy can name it if the config does not."""
        if self._prefix:
            return self._prefix
        forwarded = Headers(scope=scope).get("x-forwarded-prefix", "")
        if _PLAIN_PATH.fullmatch(forwarded):
            return without_stray_slashes(forwarded)
        return ""

    def route_of(self, requested: str) -> str:
        """The path of a request as the routes spell it.

        No header has a say in this. A client could use one to reach a route that its proxy does not pass on.
        """
        path = without_stray_slashes(requested)
        if path not in _ROUTES and f"{path}/".startswith(f"{self._prefix}/"):
            path = path.removeprefix(self._prefix)
        if f"{path}/" == MESSAGES_PATH:
            return MESSAGES_PATH
        if not path and self._root_is_mcp:
            return MCP_PATH
        return path or "/"


class RouteMiddleware:
    """Rewrites each request's path to the route that it means. It goes outside all that looks at a path."""

    def __init__(self, app: ASGIApp, public_path: PublicPath) -> None:
        self._app = app
        self._public_path = public_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in _ROUTES:
            scope = {**scope, "path": self._public_path.route_of(scope["path"])}
        await self._app(scope, receive, send)


def without_stray_slashes(path: str) -> str:
    """A path with one slash before each part, and none at the end. The root is the empty text."""
    return "".join(f"/{part}" for part in path.split("/") if part)
