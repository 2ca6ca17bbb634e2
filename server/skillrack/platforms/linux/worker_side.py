"""How a worker confines itself on Linux, by the rules that the server sends it, before it runs a skill's code."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import gc
import sys
import time
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import cast

assert sys.platform == "linux"

from skillrack.platforms.linux.rules import LinuxRules
from skillrack.platforms.posix.worker_side import PosixWorkerSide
from skillrack.platforms.worker_side import Rules

_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1
# The low three bits of a clock's id that say: one thread's scheduled time.
_THREAD_CLOCK = 0b110


class LinuxWorkerSide(PosixWorkerSide):
    """Drops root's capabilities, then applies Landlock and a seccomp filter."""

    def limit_memory(self, limit: int) -> None:
        import resource

        _lower_limit(resource.RLIMIT_DATA, limit)

    def limit_processes(self, ceiling: int) -> None:
        import resource

        _lower_limit(resource.RLIMIT_NPROC, ceiling)

    def cpu_seconds_by_thread(self, native_ids: Iterable[int]) -> dict[int, float]:
        """The clock's id is made as glibc makes it, since `pthread_getcpuclockid` can crash on an ended thread."""
        seconds = {}
        for thread in native_ids:
            with contextlib.suppress(OSError):
                seconds[thread] = time.clock_gettime(~thread << 3 | _THREAD_CLOCK)
        return seconds

    def fork_on_request(self) -> None:
        from skillrack.platforms.linux.forking import fork_on_request

        with contextlib.suppress(Exception):  # A fork that needs these meets the error again, and reports it.
            _mechanism("seccomp").compile_ahead(_mechanism("landlock").kernels_abi())
        gc.freeze()  # A collection would write to every object, and so copy the pages that the forks share.
        fork_on_request()

    def confine(self, rules: Rules) -> None:
        rules = cast(LinuxRules, rules)
        _drop_capabilities()
        for mechanism in [_mechanism(name) for name in ("landlock", "seccomp") if name in rules["mechanisms"]]:
            mechanism.apply_rules(rules)


@cache
def _mechanism(name: str) -> ModuleType:
    """The module beside this one that applies Landlock or seccomp."""
    modules_before = set(sys.modules)
    module = import_module(f"skillrack.platforms.linux.{name}")
    _forget_libraries(set(sys.modules) - modules_before)
    return module


def _lower_limit(which: int, limit: int) -> None:
    import resource

    _, hard_limit = resource.getrlimit(which)
    if hard_limit != resource.RLIM_INFINITY:
        limit = min(limit, hard_limit)
    resource.setrlimit(which, (limit, limit))


def _drop_capabilities() -> None:
    """Give up all of root's capabilities but the one to open other users' files, which a grant may name.

    The others would reach devices and the network's settings through ioctl, which no list can cover. With
    no_new_privs, which Landlock and seccomp set, no program gets them back. Neither's library offers this call.
    """
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)  # A process id of 0 is the caller.
    # The effective, permitted and inheritable sets, for the first 32 capabilities and then for the rest.
    capability_sets = ctypes.c_uint32 * 6
    held = capability_sets()
    if libc.capget(header, held) == 0:
        kept = held[0] & _CAP_DAC_OVERRIDE
        if libc.capset(header, capability_sets(kept, kept)) == 0:
            return
    raise OSError(ctypes.get_errno(), "capabilities cannot be dropped")


def _forget_libraries(modules: set[str]) -> None:
    """Unload the modules that are not Python's own, since the skill may bring other versions of them."""
    for name in modules:
        package = name.partition(".")[0]
        if package not in sys.stdlib_module_names:
            del sys.modules[name]


WORKER_SIDE = LinuxWorkerSide()
