"""Adds the likely cause and the fix to the SDK's terse HTTP refusals. Their status, code and first words stay."""

import json
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillrack import limits
from skillrack.protocol.reframing import JSON, send_whole

_TEXT = "text/plain; charset=utf-8"
_SEND_JSON = "Send one JSON-RPC message, in UTF-8."
_CONNECT_AGAIN = "It has ended, or belongs to another caller or replica. Connect again. Replicas need sticky routing."
_ADD_ORIGIN = "Pages from there may not call this server. The operator can add them to auth.origins, and restart it."
_ROUTES = "POST to /mcp or, for the older SSE transport, GET /sse. Behind a proxy, both follow its own path."
_ADVICE = {
    "Invalid Host header": (
        "The server does not know that name for itself. Its log shows the name, which the operator can add to "
        "auth.hosts, and then restart it."
    ),
    "Invalid Origin header": _ADD_ORIGIN,
    "Invalid Content-Type header": "Send Content-Type: application/json.",
    "Disallowed CORS origin": _ADD_ORIGIN,
    "Authentication required": "Send Authorization: Bearer TOKEN, with a token that is valid for this server.",
    "Request body too large": (
        f"The limit is {limits.size(limits.REQUEST_BYTES)}. Put large input in a file in the workspace."
    ),
    "Parse error": _SEND_JSON,
    "Could not parse message": _SEND_JSON,
    "Bad Request: Missing session ID": (
        "POST initialize first, and send its Mcp-Session-Id header back with each request. A stateless client sends "
        "MCP-Protocol-Version instead, and a client of the older SSE transport uses /sse. A proxy must pass both "
        "headers on."
    ),
    "Session not found": _CONNECT_AGAIN,
    "Could not find session": _CONNECT_AGAIN,
    "session_id is required": "POST to the address in the first event of /sse. A proxy must pass its query on.",
    "Not Acceptable": "Send Accept: application/json, text/event-stream.",
    "Method Not Allowed": _ROUTES,
    "Not Found": f"{_ROUTES} If a proxy puts a prefix before those, the operator must have it in auth.url.",
}


class AdviceMiddleware:
    """Rewrites the body of each refusal that it has advice for. Any other response passes as it is."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held_start: Message | None = None

        async def send_with_advice(message: Message) -> None:
            nonlocal held_start
            if message.get("status", 0) >= 400:
                held_start = message
            elif held_start is None:
                await send(message)
            else:
                start, held_start = held_start, None
                await _send_refusal(send, start, message)

        await self._app(scope, receive, send_with_advice)


async def _send_refusal(send: Send, start: Message, first_part: Message) -> None:
    if first_part.get("more_body"):  # It is large, so it is none of the SDK's own.
        await send(start)
        await send(first_part)
        return
    body: bytes = first_part.get("body", b"")
    if body and MutableHeaders(scope=start).get("content-type") == JSON:
        await send_whole(send, start, _json_with_advice(body), JSON)
        return
    reason = body.decode() or HTTPStatus(start["status"]).phrase
    await send_whole(send, start, _with_advice(reason).encode(), _TEXT)


def _json_with_advice(body: bytes) -> bytes:
    """The body of an OAuth error or of a JSON-RPC error, with advice in its text."""
    refusal = json.loads(body)
    if "error_description" in refusal:
        refusal["error_description"] = _with_advice(refusal["error_description"])
    else:
        refusal["error"]["message"] = _with_advice(refusal["error"]["message"])
    return json.dumps(refusal, separators=(",", ":")).encode()


def _with_advice(reason: str) -> str:
    if reason in _ADVICE:
        return f"{reason}. {_ADVICE[reason]}"
    return reason
