"""How a worker confines itself on macOS."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import os
import sys
from typing import cast

assert sys.platform != "win32"

from skillrack.platforms.macos.rules import MacRules
from skillrack.platforms.posix.worker_side import PosixWorkerSide
from skillrack.platforms.worker_side import Rules


class MacWorkerSide(PosixWorkerSide):
    """Applies the profile that the server wrote for Seatbelt, macOS's sandbox."""

    def confine(self, rules: Rules) -> None:
        import ctypes

        profile = os.fsencode(cast(MacRules, rules)["profile"])
        system = ctypes.CDLL("/usr/lib/libSystem.B.dylib")
        reason = ctypes.c_char_p()
        no_flags = ctypes.c_uint64(0)
        if system.sandbox_init(profile, no_flags, ctypes.byref(reason)):  # It returns 0 on success.
            raise OSError(f"Seatbelt refused the profile ({os.fsdecode(reason.value or b'no reason')})")


WORKER_SIDE = MacWorkerSide()
