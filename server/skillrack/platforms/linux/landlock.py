"""Applies Landlock, the kernel's sandbox, inside a worker, with the rules that the server sent.

That limits the files that it may open, the port that it may connect to and the processes that it may signal, as far as
the kernel's version of Landlock (its ABI) can.
"""

import os
import stat
import sys

from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version, fs_for_abi, net_for_abi, scope_for_abi

from skillrack.platforms.linux.rules import OWN_PROC_FILES, LinuxRules

assert sys.platform == "linux"

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_CHANGE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_MAKE = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.MAKE_SYM | AccessFS.MAKE_FIFO
_WRITE = _READ | _CHANGE | _MAKE | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER
# The kernel refuses a rule that gives a file the rights of a folder.
_FOR_FILES = AccessFS.READ_FILE | AccessFS.EXECUTE | _CHANGE


def apply_rules(rules: LinuxRules) -> None:
    """Restrict this process, and the children that it starts, to what the rules allow."""
    abi = rules["landlock_abi"]
    scoped = (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) & scope_for_abi(abi)
    with Ruleset(handled_fs=fs_for_abi(abi), handled_net=net_for_abi(abi), scoped=scoped, best_effort=False) as ruleset:
        for path in rules["read"]:
            _allow(ruleset, path, _READ)
        for path in rules["write"]:
            _allow(ruleset, path, _WRITE)
        for name in OWN_PROC_FILES:
            _allow_own_proc_file(ruleset, name)
        if rules["proxy_port"]:
            ruleset.allow_port(rules["proxy_port"], AccessNet.CONNECT_TCP)
        ruleset.restrict()


def kernels_abi() -> int:
    return abi_version()


def _allow_own_proc_file(ruleset: Ruleset, name: str) -> None:
    path = f"/proc/self/{name}"
    if os.path.exists(path):
        os.open(path, os.O_PATH)  # Left open: /proc forgets an inode that nobody holds, and its rule with it.
        ruleset.allow_path(path, AccessFS.READ_FILE)


def _allow(ruleset: Ruleset, path: str, access: AccessFS) -> None:
    """Add a rule for a file or folder, if it exists."""
    if not os.path.exists(path):
        return
    descriptor = os.open(path, os.O_PATH)
    opened = f"/proc/self/fd/{descriptor}"
    # The server checked real paths. Another skill could have put a link in the way since.
    if os.readlink(opened) != path:
        raise OSError(f"{path} changed while the worker was starting")
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        access &= _FOR_FILES
    ruleset.allow_path(opened, access)
    os.close(descriptor)
