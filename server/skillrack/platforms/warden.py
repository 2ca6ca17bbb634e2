"""What the server runs beside one confined worker, and what it tells the worker to apply."""

import os
import sys
from typing import TYPE_CHECKING, Any

from skillrack.platforms import seatbelt
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.proxy import Proxy
from skillrack.platforms.support import support
from skillrack.policy.confinement import Confinement

if TYPE_CHECKING:
    from skillrack.platforms.broker import Broker  # type: ignore[attr-defined, unused-ignore]  # Linux alone has it.

_MACOS_CERTIFICATES = "/etc/ssl/cert.pem"


class Warden:
    def __init__(self, gate: NetworkFilter, confinement: Confinement, home: str | None, packages: str | None) -> None:
        self.gate = gate
        self.environment: dict[str, str] = {}
        self.inherited: tuple[int, ...] = ()
        self._broker: Broker | None = None
        self._proxy: Proxy | None = None
        write = (*confinement.write, *([os.path.realpath(home)] if home else ()))
        if sys.platform == "linux" and "broker" in confinement.means:
            from skillrack.platforms import broker  # Its library is installed on Linux alone.

            self._broker = broker.Broker(self.gate, write)
            self.inherited = (self._broker.workers_end.fileno(),)
            # Name lookups then arrive as connections to port 53, which the broker answers.
            self.environment = {"RES_OPTIONS": "use-vc ndots:0", "LOCALDOMAIN": "."}
        elif confinement.network:
            self._proxy = Proxy(self.gate)
            names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
            self.environment = dict.fromkeys(names, f"http://127.0.0.1:{self._proxy.port}")
        self.rules: dict[str, Any] = {
            "means": sorted(confinement.means),
            "read": [*confinement.read, *([os.path.realpath(packages)] if packages else ())],
            "write": [*write, os.devnull],
            "broker": self.inherited[0] if self.inherited else None,
            "proxy_port": self._proxy.port if self._proxy else None,
            "landlock_abi": support().landlock_abi,
        }
        if "seatbelt" in confinement.means:
            self.rules["profile"] = seatbelt.profile(self.rules["read"], self.rules["write"], self.rules["proxy_port"])
            # The profile closes the system's own check of certificates, so clients must use a file of them.
            self.environment["SSL_CERT_FILE"] = os.environ.get("SSL_CERT_FILE", _MACOS_CERTIFICATES)

    def watch(self, worker: int) -> None:
        """Take note of the worker's process id."""
        if self._broker:
            self._broker.worker = worker

    def close(self) -> None:
        for part in (self._broker, self._proxy):
            if part:
                part.close()
