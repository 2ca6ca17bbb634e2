"""Closes HTTP connections whose clients never finish a request, or stop reading a response.

uvicorn times only the silence between two requests. Without more, such a client would keep a socket and its buffers
for good. The time that the server takes is never counted, so a long call or a quiet event stream is not cut.
"""

import time
from typing import Any

import anyio
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from skillrack import limits

# A body that comes at least this fast is given more time.
_SLOWEST_BYTES_A_SECOND = 1024
_CHECKS_PER_TIMEOUT = 10


class Connection(HttpToolsProtocol):
    """uvicorn's protocol for one connection, extended to note how far the client has come."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._requests_begun = 0
        self._requests_received = 0
        self._responses_sent = 0
        self._body_bytes = 0
        self._request_deadline = _request_deadline()
        self._unsent_bytes = 0
        self._last_read_at = time.monotonic()

    def close_if_stalled(self) -> None:
        now = time.monotonic()
        unsent_bytes = self.transport.get_write_buffer_size()
        if self._unsent_bytes == 0 or unsent_bytes < self._unsent_bytes:
            self._last_read_at = now
        self._unsent_bytes = unsent_bytes
        if now - self._last_read_at > limits.STALLED_OUTPUT_SECONDS:
            self.transport.abort()  # `close` would wait to send the rest.
            return

        is_our_turn = self._requests_received > self._responses_sent or self.flow.read_paused
        if is_our_turn or unsent_bytes:
            self._request_deadline = _request_deadline()
        elif now > self._request_deadline:
            self._time_out()

    def _time_out(self) -> None:
        """Close the connection. If a request has begun and has no response yet, answer 408 first."""
        if self.transport.is_closing():
            return
        is_responding = self.cycle is not None and self.cycle.response_started and not self.cycle.response_complete
        if self._requests_begun > self._responses_sent and not is_responding:
            reason = f"The request did not arrive within {limits.STALLED_REQUEST_SECONDS:g} s. Send it again."
            head = f"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: {len(reason)}\r\n\r\n"
            self.transport.write((head + reason).encode())
        self.transport.close()

    # The event loop, the parser and uvicorn call the methods from here on.

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._requests_begun = self._requests_received + 1  # A head that is parsed twice counts once.
        self._body_bytes = 0

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._body_bytes += len(body)
        if self._body_bytes <= limits.REQUEST_BYTES:  # A larger body has been refused, and may have no end.
            extended = self._request_deadline + len(body) / _SLOWEST_BYTES_A_SECOND
            self._request_deadline = min(extended, _request_deadline())

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._requests_received += 1

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._responses_sent += 1
        self._request_deadline = _request_deadline()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._last_read_at = time.monotonic()


async def close_stalled_connections(web_server: uvicorn.Server) -> None:
    """Check every connection now and then, until cancelled. A timer for each request would cost more."""
    while True:
        await anyio.sleep(limits.STALLED_REQUEST_SECONDS / _CHECKS_PER_TIMEOUT)
        for connection in list(web_server.server_state.connections):
            if isinstance(connection, Connection):
                connection.close_if_stalled()


def _request_deadline() -> float:
    return time.monotonic() + limits.STALLED_REQUEST_SECONDS
