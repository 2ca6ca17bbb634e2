"""The server's side of a Linux worker's sandbox."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import sys

assert sys.platform == "linux"

from skillrack.platforms.confinement import Confinement
from skillrack.platforms.linux.broker import Broker
from skillrack.platforms.linux.rules import LinuxRules
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.sandbox import Sandbox


class LinuxSandbox(Sandbox):
    """Rules for Landlock and seccomp, and a broker. Where there can be no broker, an HTTP proxy stands in for it."""

    def __init__(self, confinement: Confinement, network_filter: NetworkFilter, landlock_abi: int) -> None:
        super().__init__(confinement, network_filter)
        self._landlock_abi = landlock_abi
        self._broker: Broker | None = None
        self._broker_socket: int | None = None
        if "broker" in confinement.mechanisms:
            self._use_broker()
        else:
            self._use_proxy()

    def rules(self) -> LinuxRules:
        return {
            **super().rules(),
            "mechanisms": sorted(self.confinement.mechanisms),
            "landlock_abi": self._landlock_abi,
            "broker_socket": self._broker_socket,
        }

    def worker_started(self, pid: int) -> None:
        if self._broker:
            self._broker.worker_pid = pid

    async def _serve(self) -> None:
        if self._broker:
            await self._broker.serve()
        else:
            await super()._serve()

    def _use_broker(self) -> None:
        self._broker = Broker(self.network_filter, writable=self.confinement.write)
        self._broker_socket = self._broker.workers_end.fileno()
        self.inherited_descriptors = (self._broker_socket,)
        # Name lookups then arrive as connections to port 53, which the broker answers.
        self.environment |= {"RES_OPTIONS": "use-vc ndots:0", "LOCALDOMAIN": "."}
