"""What the broker and the proxy need of `skillrack.relay`, which takes the connections that may carry a secret."""

from collections.abc import Sequence
from typing import Protocol

from anyio.abc import ByteStream


class Interceptor(Protocol):
    """Serves some of a worker's connections in place of their hosts.

    One address can have many names, so `hosts` lists all that the worker may have meant, the likeliest first.
    """

    def wants(self, hosts: Sequence[str], port: int) -> bool:
        """Whether a connection must be passed to `serve`."""

    async def serve(self, client: ByteStream, hosts: Sequence[str], port: int) -> None:
        """Handle a connection to its end, and close it. No failure is raised."""
