"""Finds out what this Linux kernel can enforce.

There are three mechanisms. Landlock limits the files that a worker opens, and seccomp its system calls. With the
broker, seccomp hands calls such as connect() to the server, which checks them and makes them for the worker.
"""

import contextlib
import errno
import platform
import sys
import threading
from pathlib import Path

from skillrack.platforms.linux.rules import MOVE_ABI, SIGNAL_ABI, TCP_ABI
from skillrack.platforms.support import GUARDS, Support

assert sys.platform == "linux"

NO_MOVES = (
    "Before Linux 5.19, the kernel does not let a confined process move or link a file into another folder. "
    "Copy the file and delete it, as shutil.move and mv do, or use a newer kernel."
)


def detect_support() -> Support:
    """Try Landlock, seccomp and seccomp's notifications, and say what is lost for each that is missing."""
    abi = _landlock_abi()
    mechanisms = set()
    gaps: dict[str, str] = {}  # For "files", "processes" or "network", why that is not guarded in full.
    if _has_seccomp():
        mechanisms.add("seccomp")
        why_no_broker = _why_no_broker()
        if why_no_broker:
            gaps = _gaps_without_broker(why_no_broker, abi)
        else:
            mechanisms.add("broker")
    else:
        gaps = dict.fromkeys(GUARDS, "seccomp is not available")
    if abi:
        mechanisms.add("landlock")
    else:
        gaps["files"] = gaps["processes"] = "this kernel has Landlock off"
    caveat = NO_MOVES if forbids_moves(abi) else None
    return Support(mechanisms=frozenset(mechanisms), gaps=tuple(gaps.items()), landlock_abi=abi, caveat=caveat)


def forbids_moves(abi: int) -> bool:
    """Whether this version of Landlock refuses every move between folders."""
    return 0 < abi < MOVE_ABI


def _landlock_abi() -> int:
    """The kernel's version of Landlock, or 0 if it has none."""
    import landlockpy

    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


def _has_seccomp() -> bool:
    import seccompy

    is_64_bit = sys.maxsize > 2**32
    return platform.machine() in ("x86_64", "aarch64") and is_64_bit and seccompy.supported()


def _gaps_without_broker(why: str, abi: int) -> dict[str, str]:
    reach = "its proxy's port on any host" if abi >= TCP_ABI else "any host"
    gaps = {"network": f"{why}, so a skill with a network grant gets an HTTP proxy, and can reach {reach}"}
    if abi < SIGNAL_ABI:
        gaps["processes"] = f"{why}, so signals are not confined before Linux 6.12"
    return gaps


def _why_no_broker() -> str | None:
    """Why the server cannot make system calls for its workers here, if it cannot."""
    if platform.libc_ver()[0] != "glibc":
        return "the C library is not glibc"
    with contextlib.suppress(OSError):
        if int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text()) > 1:
            return "kernel.yama.ptrace_scope is above 1"
    if not _can_hand_over_descriptors():
        return "seccomp notification is missing or taken"
    return None


def _can_hand_over_descriptors() -> bool:
    """Whether a seccomp listener can be had, and can put a descriptor into the process that it serves."""
    from seccompy import Action, Filter, FilterFlag

    errors = []

    def attempt() -> None:
        try:
            listener = Filter(Action.ALLOW, flags=FilterFlag.NEW_LISTENER).load()
            assert listener
            with listener:
                listener.addfd(0, listener.fileno())  # No such request: a kernel that can do it says ENOENT.
        except OSError as error:
            errors.append(error.errno)

    # A filter belongs to the thread that loads it, and this one ends at once.
    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
    return errors == [errno.ENOENT]
