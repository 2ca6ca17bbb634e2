"""What this machine can enforce. The server decides, and a worker that cannot apply it does not start."""

import contextlib
import errno
import platform
import sys
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from skillrack.platforms.confine import MOVE_ABI, SIGNAL_ABI, TCP_ABI

_GUARDS = ("files", "processes", "network")
_ON_WINDOWS = (
    "Windows has no file or network confinement yet, so a skill can reach all the files, programs and hosts that you "
    "can, whatever it was granted"
)
_ON_MACOS = "The macOS sandbox is untested: its authors have not run it on a Mac. `skillrack doctor` tries each guard."
_NO_MOVES = (
    "Before Linux 5.19, the kernel does not let a confined process move or link a file into another folder. "
    "Copy the file and delete it, as shutil.move and mv do, or use a newer kernel."
)


@dataclass(frozen=True)
class Support:
    means: frozenset[str]
    """Of "landlock", "seccomp", "broker" and "seatbelt"."""
    gaps: tuple[tuple[str, str], ...] = ()
    """Each guard that is not enforced in full ("files", "processes" or "network"), and why."""
    landlock_abi: int = 0
    caveat: str | None = None
    """What the user should know, though no guard is missing."""

    def reasons(self) -> dict[str, str]:
        """Each reason for a gap, once, by the guards that it concerns."""
        guards: dict[str, list[str]] = {}
        for guard, why in self.gaps:
            guards.setdefault(why, []).append(guard)
        return {", ".join(names): why for why, names in guards.items()}

    def __str__(self) -> str:
        return "; ".join(f"{guards}: {why}" for guards, why in self.reasons().items())


def _nothing(why: str) -> Support:
    return Support(frozenset(), tuple((guard, why) for guard in _GUARDS))


@cache
def support() -> Support:
    if sys.platform == "linux":
        return _linux()
    if sys.platform == "darwin":
        return Support(frozenset({"seatbelt"}), caveat=_ON_MACOS)
    if sys.platform == "win32":
        return _nothing(_ON_WINDOWS)
    return _nothing(f"{platform.system()} gets process isolation only")


def kernel_hint(failure: str) -> str:
    """What to add to a confined skill's failure if an old kernel may be its cause. Otherwise nothing."""
    if 0 < support().landlock_abi < MOVE_ABI and "cross-device link" in failure:
        return f" ({_NO_MOVES})"
    return ""


def _linux() -> Support:
    import landlockpy
    import seccompy

    try:
        abi = landlockpy.abi_version()
    except OSError:
        abi = 0
    has_seccomp = platform.machine() in ("x86_64", "aarch64") and sys.maxsize > 2**32 and seccompy.supported()
    no_broker = _why_no_broker() if has_seccomp else "seccomp is not available"
    means = {"landlock": abi > 0, "seccomp": has_seccomp, "broker": not no_broker}
    gaps: dict[str, str] = {}
    if not has_seccomp:
        gaps = dict.fromkeys(_GUARDS, "seccomp is not available")
    elif no_broker:
        reach = "its proxy's port on any host" if abi >= TCP_ABI else "any host"
        gaps["network"] = f"{no_broker}, so a skill with a network grant gets an HTTP proxy, and can reach {reach}"
        if abi < SIGNAL_ABI:
            gaps["processes"] = f"{no_broker}, so signals are not confined before Linux 6.12"
    if not abi:
        gaps["files"] = gaps["processes"] = "this kernel has Landlock off"
    present = frozenset(name for name, is_present in means.items() if is_present)
    return Support(present, tuple(gaps.items()), abi, _NO_MOVES if 0 < abi < MOVE_ABI else None)


def _why_no_broker() -> str | None:
    from seccompy import Action, Filter, FilterFlag

    if platform.libc_ver()[0] != "glibc":
        return "the C library is not glibc"
    with contextlib.suppress(OSError):
        if int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text()) > 1:
            return "kernel.yama.ptrace_scope is above 1"
    failures = []

    def attempt() -> None:
        try:  # A filter belongs to the thread that loads it, and this one ends at once.
            listener = Filter(Action.ALLOW, flags=FilterFlag.NEW_LISTENER).load()
            assert listener
            with listener:
                listener.addfd(0, listener.fileno())  # No such request: a kernel that can do it says ENOENT.
        except OSError as error:
            failures.append(error.errno)

    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
    return None if failures == [errno.ENOENT] else "seccomp notification is missing or taken"
