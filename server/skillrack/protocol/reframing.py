"""Turns an answer at /mcp from an event stream into JSON, or back, for a client that accepts only one of the two.

Both classes stand in for an ASGI `send`. They rely on the SDK sending each event, and each JSON body, in one piece.
"""

import json

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

JSON = "application/json"
EVENT_STREAM = "text/event-stream"


class AsJson:
    """Sends only the answer of an event stream, as JSON. Progress and pings are left out.

    A question for the user cannot be left out. If one comes, the client gets the stream after all.
    """

    def __init__(self, send: Send) -> None:
        self._send = send
        self._held_start: Message | None = None
        self._has_answered = False

    async def __call__(self, message: Message) -> None:
        if self._has_answered:
            return
        if _starts_success_of_type(message, EVENT_STREAM):
            self._held_start = message
            return
        if self._held_start is None:
            await self._send(message)
            return

        data = _data_of(message.get("body", b""))
        members = json.loads(data or "{}")
        is_answer = "result" in members or "error" in members
        is_question = "method" in members and "id" in members
        if is_answer:
            self._has_answered = True
            await send_whole(self._send, self._held_start, data, JSON)
        elif is_question:
            await self._send(self._held_start)
            self._held_start = None
            await self._send(message)
        elif not message.get("more_body"):  # The request was cancelled, or its session has ended.
            await send_whole(self._send, {**self._held_start, "status": 202}, b"", JSON)


class AsEventStream:
    """Sends a JSON answer as a stream of one event."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._held_start: Message | None = None

    async def __call__(self, message: Message) -> None:
        if _starts_success_of_type(message, JSON):
            self._held_start = message
        elif self._held_start is None:
            await self._send(message)
        elif message["body"]:
            event = b"event: message\r\ndata: " + message["body"] + b"\r\n\r\n"
            await send_whole(self._send, self._held_start, event, EVENT_STREAM)
        else:
            await send_whole(self._send, self._held_start, b"", JSON)


async def send_whole(send: Send, start: Message, body: bytes, media_type: str) -> None:
    """Send a response that was held back, with another body."""
    headers = MutableHeaders(scope=start)
    headers["content-type"] = media_type
    headers["content-length"] = str(len(body))
    await send(start)
    await send({"type": "http.response.body", "body": body})


def _starts_success_of_type(message: Message, media_type: str) -> bool:
    if message["type"] != "http.response.start" or message["status"] != 200:
        return False
    return MutableHeaders(scope=message).get("content-type", "").startswith(media_type)


def _data_of(event: bytes) -> bytes:
    """The JSON in one event, which takes one line. A ping has none."""
    for line in event.splitlines():
        if line.startswith(b"data:"):
            return line.removeprefix(b"data:").strip()
    return b""
