"""How the server confines a worker on macOS."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import sys
from typing import TYPE_CHECKING

assert sys.platform != "win32"

from skillrack.platforms.posix.launcher import PosixLauncher
from skillrack.platforms.support import Support

if TYPE_CHECKING:
    from skillrack.platforms.confinement import Confinement
    from skillrack.platforms.network_filter import NetworkFilter
    from skillrack.platforms.sandbox import Sandbox

_CAVEAT = "The macOS sandbox is untested: its authors have not run it on a Mac. `skillrack doctor` tries each guard."


class MacLauncher(PosixLauncher):
    """A POSIX launcher whose workers are confined by Seatbelt."""

    def detect_support(self) -> Support:
        return Support(mechanisms=frozenset({"seatbelt"}), caveat=_CAVEAT)

    def make_sandbox(self, confinement: "Confinement", network_filter: "NetworkFilter") -> "Sandbox":
        from skillrack.platforms.macos.sandbox import MacSandbox

        return MacSandbox(confinement, network_filter)


LAUNCHER = MacLauncher()
