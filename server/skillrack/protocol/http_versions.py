"""Serves the clients and proxies that speak HTTP/1.0, or offer to switch to HTTP/2.

Left to itself, uvicorn sends chunks to the first, which HTTP/1.0 does not have, and loses the request body of the
second. Java's HTTP client makes that offer by default.
"""

from functools import partial

import httptools
from uvicorn._types import ASGISendEvent
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from skillrack.protocol.connections import Connection


class AnyVersionConnection(Connection):
    """A connection that ignores an `Upgrade` header, and answers HTTP/1.0 in HTTP/1.0's framing."""

    def data_received(self, data: bytes) -> None:
        """Parse what has arrived. The parser stops after a head with `Upgrade`, and is given that again without it."""
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                self.send_400_response("The request is not valid HTTP/1.1. For HTTPS or HTTP/2, use a proxy.")
                return
            except httptools.HttpParserUpgrade as upgrade:
                end_of_head = upgrade.args[0]
                data = data[end_of_head:]
                if self._offers_upgrade():
                    data = self._head_without_upgrade() + data
                    self._renew_parser()

    def on_headers_complete(self) -> None:
        if self._offers_upgrade():
            return
        super().on_headers_complete()
        if self.scope["http_version"] == "1.0":
            self.cycle.chunked_encoding = False
            self.cycle.send = partial(_send_without_chunks, self.cycle)  # type: ignore[method-assign]

    def on_message_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_message_complete()

    def _offers_upgrade(self) -> bool:
        # The parser takes every CONNECT for an upgrade, with or without the header.
        return self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"

    def _renew_parser(self) -> None:
        """Make a parser as uvicorn does. After a head that asks to close the connection, the old one reads no more."""
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        for name, value in self.headers:
            if name != b"upgrade":
                lines.append(name + b": " + value)
        return b"\r\n".join(lines) + b"\r\n\r\n"


async def _send_without_chunks(cycle: RequestResponseCycle, message: ASGISendEvent) -> None:
    """Send a part of a response as it is. The client knows the end by the connection closing."""
    if message["type"] == "http.response.start":
        # An event stream asks for the connection to be kept.
        message["headers"] = [header for header in message.get("headers", ()) if header[0] != b"connection"]
    elif message["type"] == "http.response.body":
        cycle.expected_content_length = len(message.get("body", b""))  # uvicorn counts this down to zero.
    await RequestResponseCycle.send(cycle, message)
