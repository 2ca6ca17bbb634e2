"""A worker shuts itself in, before any skill code runs and before it has a second thread. Children inherit it all."""

import os
import sys
from typing import Any

# The versions of Landlock that first allow a move between folders, and first judge truncation, TCP and signals.
MOVE_ABI, TRUNCATE_ABI, TCP_ABI, SIGNAL_ABI = 2, 3, 4, 6
_CAPABILITY_VERSION_3, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1


def limit_memory(limit: int) -> None:
    """On Linux this makes a large allocation fail at once. The server also watches what is resident."""
    if sys.platform == "linux":
        import resource

        present = resource.getrlimit(resource.RLIMIT_DATA)[1]
        limit = limit if present == resource.RLIM_INFINITY else min(limit, present)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def confine(rules: dict[str, Any]) -> None:
    before = set(sys.modules)
    if "seatbelt" in rules["means"]:
        _seatbelt(rules["profile"])
    if sys.platform == "linux":
        _drop_capabilities()
        if "landlock" in rules["means"]:
            from skillrack.platforms.landlock import apply_rules

            apply_rules(rules)
        if "seccomp" in rules["means"]:
            from skillrack.platforms.seccomp import apply_filter

            apply_filter(rules)
    for name in set(sys.modules) - before:
        if name.partition(".")[0] not in sys.stdlib_module_names:
            del sys.modules[name]  # The skill may bring its own version of what these libraries import.


def _drop_capabilities() -> None:
    """Root's would reach devices and the network's settings through ioctl, which no list can cover.

    It keeps the one that lets it open other users' files, where those are granted. With no_new_privs, which Landlock
    and seccomp set, no program gets the rest back. Neither of their libraries offers this call.
    """
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    header, held = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    failed = libc.capget(header, held)
    kept = held[0] & _CAP_DAC_OVERRIDE
    if failed or libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)):
        raise OSError(ctypes.get_errno(), "capabilities cannot be dropped")


def _seatbelt(profile: str) -> None:
    import ctypes

    system = ctypes.CDLL("/usr/lib/libSystem.B.dylib")
    reason = ctypes.c_char_p()
    if system.sandbox_init(os.fsencode(profile), ctypes.c_uint64(0), ctypes.byref(reason)):
        raise OSError(f"Seatbelt refused the profile ({os.fsdecode(reason.value or b'no reason')})")
