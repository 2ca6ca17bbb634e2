"""What this machine can enforce. The server decides, and a worker that cannot apply it does not start."""

import contextlib
import errno
import platform
import sys
import threading
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@dataclass(frozen=True)
class Support:
    means: frozenset[str]
    """Of "landlock", "seccomp", "broker" and "seatbelt"."""
    gaps: tuple[tuple[str, str], ...] = ()
    """Each guard that is not enforced in full ("files", "processes" or "network"), and why."""

    def __str__(self) -> str:
        return "; ".join(f"{guard}: {why}" for guard, why in self.gaps)


def _nothing(why: str) -> Support:
    return Support(frozenset(), tuple((guard, why) for guard in ("files", "processes", "network")))


@cache
def support() -> Support:
    if sys.platform == "linux":
        return _linux()
    if sys.platform == "darwin" and find_spec("nono_py"):
        return Support(frozenset({"seatbelt"}))
    return _nothing(f"{platform.system()} gets process isolation only")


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
    if abi < 3:
        gaps["files"] = "a file can be truncated before Linux 6.2" if abi else "this kernel has Landlock off"
    if abi < 6:
        gaps["processes"] = "signals are not confined without the Landlock of Linux 6.12"
    if not has_seccomp:
        gaps = dict(_nothing("seccomp is not available").gaps) | gaps
    elif no_broker:
        reach = "its proxy's port on any host" if abi >= 4 else "any host"
        gaps["network"] = f"{no_broker}, so a skill with a network grant gets an HTTP proxy, and can reach {reach}"
    return Support(frozenset(name for name, present in means.items() if present), tuple(gaps.items()))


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
