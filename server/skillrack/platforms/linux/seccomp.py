"""The seccomp filter of a Linux worker: it refuses, or passes to the server, what Landlock cannot judge.

Landlock is the kernel's guard on files. The worker loads this filter into itself, before any skill code runs. The
broker is a task in the server: `calls.notify` pauses a system call and hands it to the broker, which checks it against
the skill's grants and answers it. Not every machine can have one. `abi` is the kernel's version of Landlock, or 0.
"""

import array  # noqa: F401  # `send_fds` imports it, at a time when nobody would answer the open().
import errno
import os
import resource
import socket
import sys
from collections.abc import KeysView
from functools import cache

from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, syscalls

from skillrack.platforms.linux.rules import SIGNAL_ABI, TRUNCATE_ABI, LinuxRules

assert sys.platform == "linux"

# These fail with EPERM. They reach past Landlock's guard on files and on other processes, most of them only for root.
_REFUSED = """
    acct add_key adjtimex bpf chroot clock_adjtime clock_settime delete_module fanotify_init finit_module fsconfig
    fsmount fsopen fspick init_module inotify_add_watch ioperm iopl ioprio_set kcmp kexec_file_load kexec_load keyctl
    listen migrate_pages mount mount_setattr move_mount move_pages mq_open mq_unlink msgctl msgget msgrcv msgsnd
    open_by_handle_at open_tree open_tree_attr perf_event_open pidfd_getfd pivot_root process_madvise process_vm_readv
    process_vm_writev ptrace quotactl quotactl_fd reboot request_key semctl semget semop semtimedop setdomainname
    sethostname setns settimeofday shmat shmctl shmget swapoff swapon syslog umount2 unshare userfaultfd vhangup
    file_setattr futimesat utime utimes
"""
# These fail with ENOSYS, as if they did not exist. Callers then use an older call, which can be filtered, or a file in
# place of memory that the memory limit would miss.
_ABSENT = "clone3 fchmodat2 io_uring_enter io_uring_register io_uring_setup memfd_create memfd_secret"
# Changes to extended attributes, which fail as on a file system that has none.
_UNSUPPORTED = "fremovexattr fsetxattr lremovexattr lsetxattr removexattr removexattrat setxattr setxattrat"
# Copying a file makes these calls, as does urllib3's test for IPv6, so they report success and do nothing.
_IGNORED = "bind chown fchown fchownat lchown"
_BROKERED = "chmod fchmod fchmodat utimensat"
# The first argument of each is a process id, and 0 means the caller.
_ON_SELF_ONLY = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"
# The CLONE_NEW* flags of clone().
_NEW_NAMESPACES = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)
# For each call, the position of its `flags` argument. Likewise `_OPEN_FLAGS_ARGUMENT`.
_SEND_FLAGS_ARGUMENT = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}
_MSG_FASTOPEN = 0x20000000
# FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY: they change a file through a read-only descriptor.
_CHANGING_IOCTLS = (0x40086602, 0x401C5820, 0x40806685)
_OPEN_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
# The first argument of each names the receiver.
SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_F_SETOWN = 8
_F_SETOWN_EX = 15
_FIOSETOWN = 0x8901
_SIOCSPGRP = 0x8902
# The rest of a socket's type is flags, such as SOCK_CLOEXEC.
_SOCKET_TYPE_MASK = 0xF
_LOW_WORD = 0xFFFFFFFF
_AT_FDCWD = -100 & _LOW_WORD
# As the errno of a rule, this skips the call and tells the caller that it worked.
_PRETEND_SUCCESS = 0


def apply_rules(rules: LinuxRules) -> None:
    """Load the filter into this process."""
    has_broker = rules["broker_socket"] is not None
    allows_tcp = has_broker or bool(rules["proxy_port"])
    listener = _filter(rules["landlock_abi"], has_broker, allows_tcp, rules["runs_programs"]).load()
    if listener:
        # Whoever holds the listener answers for the kernel, so no copy may stay here.
        with listener, socket.socket(fileno=rules["broker_socket"]) as to_server:
            socket.send_fds(to_server, [b"listener"], [listener.fileno()])


def compile_ahead(abi: int) -> None:
    """In a template, compile the filters that workers with a broker load. That would be half of a fork's start."""
    for runs_programs in (False, True):
        _ = _filter(abi, True, True, runs_programs).program


@cache
def _filter(abi: int, has_broker: bool, allows_tcp: bool, runs_programs: bool) -> Filter:
    """For each call, the first rule that fits decides."""
    known = _known_calls()
    flags = FilterFlag.NEW_LISTENER if has_broker else FilterFlag.NONE
    # A call that is unknown today, or made through the x32 ABI, does not exist.
    calls = Filter(Action.ERRNO | errno.ENOSYS, flags=flags)

    if has_broker and runs_programs:
        _allow_idle_unix_sockets(calls)
        _broker_plain_opens(calls)
    _refuse_whole_calls(calls, known)
    _guard_modes_and_times(calls, known, has_broker)
    _guard_sockets(calls, allows_tcp)
    if has_broker:
        _broker_connections(calls)
    _guard_processes(calls)
    for request in _CHANGING_IOCTLS:
        calls.errno("ioctl", errno.EPERM, args=[_equal(1, request)])
    if 0 < abi < TRUNCATE_ABI:
        _guard_truncation(calls, known, has_broker)
    if 0 < abi < SIGNAL_ABI and has_broker:
        _guard_signals(calls)
    for name in known:
        calls.allow(name)
    return calls


def _known_calls() -> KeysView[str]:
    """The names of the system calls that this architecture has."""
    if syscalls.audit_arch() == syscalls.AUDIT_ARCH_X86_64:
        return syscalls.X86_64_SYSCALLS.keys()
    return syscalls.AARCH64_SYSCALLS.keys()


def _equal(index: int, value: int, mask: int = _LOW_WORD) -> ArgCmp:
    """A test that the call's argument at `index` has a value, in the bits of `mask`.

    By default those are the low 32 bits. A filter sees all 64, but the kernel reads only the low 32 of a C int. If all
    were compared, a caller could slip past a rule by setting a high bit.
    """
    return ArgCmp(index, CmpOp.MASKED_EQ, value, mask=mask)


def _refuse_whole_calls(calls: Filter, known: KeysView[str]) -> None:
    """Give a fixed answer to the calls that a skill never makes, whatever their arguments."""
    answers = {_REFUSED: errno.EPERM, _ABSENT: errno.ENOSYS, _UNSUPPORTED: errno.ENOTSUP, _IGNORED: _PRETEND_SUCCESS}
    for names, answer in answers.items():
        for name in known & names.split():
            calls.errno(name, answer)


def _allow_idle_unix_sockets(calls: Filter) -> None:
    """Let a program make a unix socket. The broker refuses to connect it, and only pretends that it listens."""
    is_stream = _equal(1, socket.SOCK_STREAM, mask=_SOCKET_TYPE_MASK)
    calls.allow("socket", args=[_equal(0, socket.AF_UNIX), is_stream])
    calls.notify("listen")


def _broker_plain_opens(calls: Filter) -> None:
    """Pass on the opens that could be of a program's own file in /proc. Walking a folder makes none of this form."""
    is_plain_read = _equal(2, os.O_RDONLY, mask=_LOW_WORD & ~os.O_CLOEXEC)
    calls.notify("openat", args=[_equal(0, _AT_FDCWD), is_plain_read])


def _guard_modes_and_times(calls: Filter, known: KeysView[str], has_broker: bool) -> None:
    """Pass changes of a file's mode or times to the broker. With no broker, they do nothing."""
    for name in known & _BROKERED.split():
        if has_broker:
            calls.notify(name)
        else:
            calls.errno(name, _PRETEND_SUCCESS)


def _guard_sockets(calls: Filter, allows_tcp: bool) -> None:
    """Allow only the sockets that reach nothing without a call to connect()."""
    if allows_tcp:
        is_stream = _equal(1, socket.SOCK_STREAM, mask=_SOCKET_TYPE_MASK)
        for family in (socket.AF_INET, socket.AF_INET6):
            for protocol in (0, socket.IPPROTO_TCP):
                calls.allow("socket", args=[_equal(0, family), is_stream, _equal(2, protocol)])
    calls.errno("socket", errno.EACCES)
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # One of a datagram pair can send to any address.
        calls.allow("socketpair", args=[_equal(0, socket.AF_UNIX), _equal(1, kind, mask=_SOCKET_TYPE_MASK)])
    calls.errno("socketpair", errno.EACCES)
    for name, index in _SEND_FLAGS_ARGUMENT.items():  # Fast Open connects without connect().
        calls.errno(name, errno.EACCES, args=[_equal(index, _MSG_FASTOPEN, mask=_MSG_FASTOPEN)])


def _broker_connections(calls: Filter) -> None:
    calls.notify("connect")
    # Lingering would make the server's close() of a handed-over socket wait.
    calls.errno("setsockopt", _PRETEND_SUCCESS, args=[_equal(1, socket.SOL_SOCKET), _equal(2, socket.SO_LINGER)])


def _guard_processes(calls: Filter) -> None:
    """Keep a worker from changing other processes, from changing its memory limit, and from making namespaces."""
    for name in _ON_SELF_ONLY.split():
        calls.errno(name, errno.EPERM, args=[ArgCmp(0, CmpOp.NE, 0)])
    # setpriority(which, who, ...) names the caller when its first two arguments are 0. Refuse it if either is not.
    for index in (0, 1):
        calls.errno("setpriority", errno.EPERM, args=[ArgCmp(index, CmpOp.NE, 0)])
    calls.errno("setrlimit", errno.EPERM, args=[_equal(0, resource.RLIMIT_DATA)])
    # prlimit64(pid, resource, new_limit, ...) only reads the limit when `new_limit` is null.
    calls.errno("prlimit64", errno.EPERM, args=[_equal(1, resource.RLIMIT_DATA), ArgCmp(2, CmpOp.NE, 0)])
    for flag in _NEW_NAMESPACES:
        calls.errno("clone", errno.EPERM, args=[_equal(0, flag, mask=flag)])


def _guard_truncation(calls: Filter, known: KeysView[str], has_broker: bool) -> None:
    """Close the ways to empty a file without opening it for writing, which is all that an old Landlock judges."""
    for name in known & _OPEN_FLAGS_ARGUMENT.keys():
        for mode in (os.O_RDONLY, os.O_ACCMODE):  # The second opens for neither reading nor writing.
            truncates = _equal(_OPEN_FLAGS_ARGUMENT[name], os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)
            calls.errno(name, errno.EACCES, args=[truncates])
    calls.errno("openat2", errno.ENOSYS)  # Its flags lie in memory, where a filter cannot look.
    if has_broker:
        calls.notify("truncate")
    else:
        calls.errno("truncate", errno.EACCES)


def _guard_signals(calls: Filter) -> None:
    """Have the server check each signal's receiver, and close the ways to signal that name none."""
    calls.allow("kill", args=[_equal(0, 0)])  # The caller's own group.
    for name in SIGNAL_CALLS:
        calls.notify(name)
    calls.errno("pidfd_send_signal", errno.ENOSYS)  # Callers fall back to kill().
    # A descriptor's owner gets its SIGIO, or any other signal.
    for command in (_F_SETOWN, _F_SETOWN_EX):
        calls.errno("fcntl", errno.EPERM, args=[_equal(1, command)])
    for request in (_FIOSETOWN, _SIOCSPGRP):
        calls.errno("ioctl", errno.EPERM, args=[_equal(1, request)])
