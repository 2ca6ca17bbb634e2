"""The server's side of one worker's sandbox.

A worker confines itself. The server prepares the rules for that from a `Confinement`, which lists the paths and hosts
that the skill may reach.

A worker cannot connect by itself, so the server opens each connection for it. A `NetworkFilter`, made from the same
hosts, says yes or no to each. Each platform's subclass chooses how the worker asks: macOS calls `_use_proxy`, and Linux
intercepts the system call, or calls `_use_proxy` where the kernel cannot do that.
"""

import os

import anyio

from skillrack.platforms.confinement import Confinement
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.proxy import Proxy
from skillrack.platforms.worker_side import Rules


class Sandbox:
    """The base of each platform's sandbox.

    Start the worker with `environment` and `inherited_descriptors`, send it `rules()`, and run `serve` until `close`.
    """

    def __init__(self, confinement: Confinement, network_filter: NetworkFilter) -> None:
        self.confinement = confinement
        self.network_filter = network_filter
        self.environment: dict[str, str] = {}
        """Variables to add to the worker's environment."""
        self.inherited_descriptors: tuple[int, ...] = ()
        """Open files to pass to the worker, such as a socket that leads back to the server."""
        self._proxy: Proxy | None = None
        self._serving = anyio.CancelScope()

    def rules(self) -> Rules:
        """What the worker must apply to itself."""
        rules = Rules(read=list(self.confinement.read), write=[*self.confinement.write, os.devnull], proxy_port=None)
        if self._proxy:
            rules["proxy_port"] = self._proxy.port
        return rules

    def worker_started(self, pid: int) -> None:
        """Take note of the worker's process id, if the subclass needs it. This comes before it is sent its rules."""

    async def serve(self) -> None:
        """Handle the worker's connections until `close` is called, then release the sockets."""
        with self._serving:
            await self._serve()

    def close(self) -> None:
        self._serving.cancel()

    async def _serve(self) -> None:
        if self._proxy:
            await self._proxy.serve()

    def _use_proxy(self) -> None:
        """Give the worker an HTTP proxy as its only way to the network, if it has a network grant."""
        if self.confinement.network:
            self._proxy = Proxy(self.network_filter)
            self.environment |= self._proxy.environment()
