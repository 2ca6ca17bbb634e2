"""Puts right the requests that are slightly off but plain in meaning, before the SDK judges them.

Nothing that a guard goes by is supplied here. A POST must still say that it is JSON, since a web page can send any
other type, or none, without the browser asking the server first.
"""

import codecs

from mcp.server.streamable_http import check_accept_headers
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillrack.protocol.reframing import EVENT_STREAM, JSON, AsEventStream, AsJson
from skillrack.protocol.routes import MCP_PATH

_BOTH_TYPES = f"{JSON}, {EVENT_STREAM}"
_USUAL_HEADERS = frozenset({(b"accept", _BOTH_TYPES.encode()), (b"content-type", JSON.encode())})
_COMPRESSED = "The request's body is compressed. Send it with no Content-Encoding."


class LenientMiddleware:
    """Mends a request's headers and body, and has the answer sent in a type that its client accepts."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if not _has_usual_headers(scope):
            headers = MutableHeaders(scope=scope)
            if headers.get("content-encoding", "").lower() in ("gzip", "deflate", "br", "zstd"):
                await PlainTextResponse(_COMPRESSED, status_code=415)(scope, receive, send)
                return
            _mend_content_type(headers)
            if scope["path"] == MCP_PATH:
                send = _negotiate(scope, send)
        await self._app(scope, _without_byte_order_mark(receive), send)


def _has_usual_headers(scope: Scope) -> bool:
    """Whether there is nothing to mend. This is all that a well-formed POST pays for."""
    if not _USUAL_HEADERS.issubset(scope["headers"]):
        return False
    return all(name != b"content-encoding" for name, _ in scope["headers"])


def _mend_content_type(headers: MutableHeaders) -> None:
    media_type = headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() == JSON:
        headers["content-type"] = JSON


def _negotiate(scope: Scope, send: Send) -> Send:
    """Widen `Accept` to both types, as the SDK demands. Return a `send` that keeps to the one that the client takes."""
    headers = MutableHeaders(scope=scope)
    # A subscription has no end, so it can only be a stream.
    needs_stream = scope["method"] == "GET" or headers.get("mcp-method") == "subscriptions/listen"
    default_type = EVENT_STREAM if needs_stream else JSON
    headers["accept"] = ", ".join(headers.getlist("accept")) or default_type  # The SDK reads only the first line.
    takes_json, takes_stream = check_accept_headers(Request(dict(scope)))  # A request replaces its scope's headers.
    if takes_stream and not takes_json:
        headers["accept"] = _BOTH_TYPES
        return AsEventStream(send)
    if takes_json and not takes_stream and not needs_stream:
        headers["accept"] = _BOTH_TYPES
        return AsJson(send)
    return send


def _without_byte_order_mark(receive: Receive) -> Receive:
    """Drop the mark that .NET and Windows editors put before UTF-8. It can come in a chunk of its own."""
    is_at_start = True

    async def receive_without_mark() -> Message:
        nonlocal is_at_start
        message = await receive()
        if is_at_start and message.get("body"):
            is_at_start = False
            message["body"] = message["body"].removeprefix(codecs.BOM_UTF8)
        return message

    return receive_without_mark
