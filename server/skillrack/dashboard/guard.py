"""Keeps other users and other web pages out of the dashboard."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Against DNS rebinding. Any port will do, so that a tunnel can use its own.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", re.IGNORECASE)
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Middleware that lets in only a request with the right host and token, and adds security headers to responses.

    The token is the first part of the path. A cookie would be sent to every other port of this host too.
    """

    def __init__(self, app: ASGIApp, token: str, *, takes_posts: bool = False) -> None:
        self._app = app
        self._token = token
        self._takes_posts = takes_posts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        if refusal:
            await refusal(scope, receive, send_with_headers)
            return
        below_token = {**scope, "root_path": f"/{self._token}"}
        await self._app(below_token, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        """The response that turns a request away, or None if it may pass."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host):
            return PlainTextResponse("The dashboard answers only as 127.0.0.1 or localhost.", status_code=421)
        given_token = scope["path"].removeprefix("/").partition("/")[0]
        if not hmac.compare_digest(given_token.encode(errors="replace"), self._token.encode()):
            message = "Open the whole address that `skillrack dashboard` printed at its start."
            return PlainTextResponse(message, status_code=403)
        if scope["method"] == "POST" and self._takes_posts:
            if _is_from_own_page(headers):
                return None
            return PlainTextResponse("Only the dashboard's own page may send that.", status_code=403)
        if scope["method"] != "GET":
            return PlainTextResponse("The dashboard is read-only.", status_code=405, headers={"Allow": "GET"})
        return None


def _is_from_own_page(headers: Headers) -> bool:
    """Whether a POST is no other site's. A form cannot send JSON, and a browser names the origin of a script."""
    return headers.get("content-type") == "application/json" and headers.get("origin") == f"http://{headers['host']}"
