"""The server's side of a Linux worker's sandbox: the rules that the worker confines itself by, and its way out.

A worker is the process that runs a skill's code. The server makes a `LinuxSandbox` just before it starts one, and sends
it `rules()`, which it applies with the kernel's Landlock and seccomp. From then on it cannot connect to a host itself.
The broker, a task in the server, is handed each connect() and a few other system calls, and makes those that are
allowed. On a machine that cannot have a broker, a worker with a network grant gets an HTTP proxy.
"""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import sys

assert sys.platform == "linux"

from skillrack.platforms.confinement import Confinement
from skillrack.platforms.linux.broker import Broker
from skillrack.platforms.linux.rules import LinuxRules
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.sandbox import Sandbox


class LinuxSandbox(Sandbox):
    """Adds the broker, and Linux's members of the rules, to `Sandbox`.

    The base class has the proxy, the paths in the rules, and the `environment` and `inherited_descriptors` that the
    worker is started with. It runs `_serve` for as long as the worker lives.
    """

    def __init__(self, confinement: Confinement, network_filter: NetworkFilter, landlock_abi: int) -> None:
        """`confinement` lists what the skill may reach, and `landlock_abi` is the kernel's version of Landlock."""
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
            "runs_programs": self.confinement.runs_programs,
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
        """Make the broker, and give the worker a socket over which it hands the broker its seccomp listener."""
        self._broker = Broker(self.network_filter, writable=self.confinement.write)
        self._broker_socket = self._broker.workers_end.fileno()
        self.inherited_descriptors = (self._broker_socket,)
        # "use-vc" has the C library look names up over TCP, since a worker has no UDP. Each lookup then arrives as a
        # connection to port 53, which the broker answers. The other two keep a search domain from being added to names.
        self.environment |= {"RES_OPTIONS": "use-vc ndots:0", "LOCALDOMAIN": "."}
