"""Reads the first bytes of a worker's connection, to learn which host it is for and whether it is TLS."""

import contextlib
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import h11
from anyio.abc import ByteStream

from skillrack import limits
from skillrack.platforms.network_filter import is_loopback_host, normalize_host

MAX_HEAD_BYTES = 128 * limits.KIB

_TLS_HANDSHAKE = b"\x16"


@dataclass(frozen=True)
class Destination:
    """Where one connection leads."""

    host: str
    """As a grant spells it."""
    port: int
    is_tls: bool

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_private(self) -> bool:
        """Whether what is sent there is hidden from the network."""
        return self.is_tls or is_loopback_host(self.host)

    def is_named_by(self, host_header: bytes) -> bool:
        spellings = (self.host, self.address, f"{self.host}.", f"{self.host}.:{self.port}")
        return host_header.decode("latin-1").lower() in spellings


@dataclass(frozen=True)
class Opening:
    """How a connection begins."""

    data: bytes
    """All that was read. Whoever serves the connection needs it again."""
    is_tls: bool
    host: str | None
    """The name in the TLS greeting or in the Host header. A client gives none for TLS to an IP address."""


async def read_opening(client: ByteStream) -> Opening:
    """Read until the host is known. Nothing is sent. Raises `anyio.EndOfStream` if the client leaves first."""
    piece = await client.receive()
    is_tls = piece.startswith(_TLS_HANDSHAKE)
    feed = _greeting_reader() if is_tls else _request_reader()
    data = bytearray(piece)
    while (name := feed(piece)) is None and len(data) <= MAX_HEAD_BYTES:
        piece = await client.receive()
        data += piece
    return Opening(bytes(data), is_tls, normalize_host(name) if name else None)


# Each reader is fed pieces. It returns None while it needs more, and then the host's name, or "" if there is none.


def _greeting_reader() -> Callable[[bytes], str | None]:
    """Have OpenSSL read the greeting, in a handshake that is then thrown away."""
    names: list[str] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _connection, name, _context: names.append(name or "")
    incoming = ssl.MemoryBIO()
    handshake = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)

    def feed(piece: bytes) -> str | None:
        incoming.write(piece)
        with contextlib.suppress(ssl.SSLError):  # With no certificate, it fails once it has read the name.
            try:
                handshake.do_handshake()
            except ssl.SSLWantReadError:
                if not names:
                    return None
        return names[0] if names else ""

    return feed


def _request_reader() -> Callable[[bytes], str | None]:
    parser = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)

    def feed(piece: bytes) -> str | None:
        parser.receive_data(piece)
        try:
            request = parser.next_event()
            if not isinstance(request, h11.Request):
                return None
            host_header = dict(request.headers).get(b"host", b"")
            return urlsplit(f"//{host_header.decode('ascii')}").hostname or ""
        except (h11.ProtocolError, ValueError):
            return ""

    return feed
