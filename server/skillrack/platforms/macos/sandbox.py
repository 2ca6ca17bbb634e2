"""The server's side of a macOS worker's sandbox. It uses nothing of macOS, so it can be tested anywhere."""

import os

from skillrack.platforms.confinement import Confinement
from skillrack.platforms.macos.rules import MacRules
from skillrack.platforms.macos.seatbelt import profile
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.sandbox import Sandbox

_SYSTEM_CERTIFICATES = "/etc/ssl/cert.pem"


class MacSandbox(Sandbox):
    """Writes the profile for Seatbelt, macOS's sandbox, which the worker then applies to itself.

    The base class lists the paths that go into it, and runs an HTTP proxy for a worker with a network grant.
    """

    def __init__(self, confinement: Confinement, network_filter: NetworkFilter) -> None:
        super().__init__(confinement, network_filter)
        self._use_proxy()
        # The profile closes the system's own check of certificates, so clients must use a file of them.
        self.environment["SSL_CERT_FILE"] = os.environ.get("SSL_CERT_FILE") or _SYSTEM_CERTIFICATES

    def rules(self) -> MacRules:
        common = super().rules()
        return {**common, "profile": profile(common["read"], common["write"], common["proxy_port"])}
