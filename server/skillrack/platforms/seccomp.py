"""The seccomp filter of a Linux worker: it refuses, or passes to the server, what Landlock cannot judge."""

import errno
import os
import resource
import socket
import sys
from typing import Any

from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, syscalls

from skillrack.platforms.confine import SIGNAL_ABI, TRUNCATE_ABI

assert sys.platform == "linux"

# Landlock covers files, and signals and ptrace to other processes. These reach past it, most of them only for root.
_REFUSED = """
    acct add_key adjtimex bpf chroot clock_adjtime clock_settime delete_module fanotify_init finit_module fsconfig
    fsmount fsopen fspick init_module inotify_add_watch ioperm iopl ioprio_set kcmp kexec_file_load kexec_load keyctl
    listen migrate_pages mount mount_setattr move_mount move_pages mq_open mq_unlink msgctl msgget msgrcv msgsnd
    open_by_handle_at open_tree open_tree_attr perf_event_open pidfd_getfd pivot_root process_madvise process_vm_readv
    process_vm_writev ptrace quotactl quotactl_fd reboot request_key semctl semget semop semtimedop setdomainname
    sethostname setns settimeofday shmat shmctl shmget swapoff swapon syslog umount2 unshare userfaultfd vhangup
    file_setattr futimesat utime utimes
"""
# Callers fall back to an older call, which can be filtered, or to a file, which hides no memory from the cap.
_ABSENT = "clone3 fchmodat2 io_uring_enter io_uring_register io_uring_setup memfd_create memfd_secret"
_UNSUPPORTED = "fremovexattr fsetxattr lremovexattr lsetxattr removexattr removexattrat setxattr setxattrat"
# Copying a file makes these calls, as does urllib3's test for IPv6, so they report success and do nothing.
_IGNORED = "bind chown fchown fchownat lchown"
_BROKERED = ("chmod", "fchmod", "fchmodat", "utimensat")
_ON_SELF_ONLY = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"
_NEW_NAMESPACES = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)
_FLAGS_ARGUMENT = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}
_MSG_FASTOPEN = 0x20000000
# FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY: they change a file through a read-only descriptor.
_CHANGING_IOCTLS = (0x40086602, 0x401C5820, 0x40806685)
_OPEN_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
# The first argument of each names the receiver.
SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_F_SETOWN, _F_SETOWN_EX = 8, 15
_FIOSETOWN, _SIOCSPGRP = 0x8901, 0x8902
_LOW_WORD = 0xFFFFFFFF


def _equal(index: int, value: int, mask: int = _LOW_WORD) -> ArgCmp:
    return ArgCmp(index, CmpOp.MASKED_EQ, value, mask=mask)  # The kernel ignores the high word of an int.


def apply_filter(rules: dict[str, Any]) -> None:
    has_broker = rules["broker"] is not None
    known = (
        syscalls.X86_64_SYSCALLS if syscalls.audit_arch() == syscalls.AUDIT_ARCH_X86_64 else syscalls.AARCH64_SYSCALLS
    )
    # A call that is unknown today, or made through the x32 ABI, does not exist. The first rule that fits decides.
    calls = Filter(Action.ERRNO | errno.ENOSYS, flags=FilterFlag.NEW_LISTENER if has_broker else FilterFlag.NONE)
    for names, error in (
        (_REFUSED, errno.EPERM),
        (_ABSENT, errno.ENOSYS),
        (_UNSUPPORTED, errno.ENOTSUP),
        (_IGNORED, 0),
    ):
        for name in known.keys() & names.split():
            calls.errno(name, error)
    for name in known.keys() & _BROKERED:
        calls.notify(name) if has_broker else calls.errno(name, 0)

    if has_broker or rules["proxy_port"]:
        for family in (socket.AF_INET, socket.AF_INET6):
            for protocol in (0, socket.IPPROTO_TCP):
                calls.allow("socket", args=[_equal(0, family), _equal(1, socket.SOCK_STREAM, 0xF), _equal(2, protocol)])
    calls.errno("socket", errno.EACCES)
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # One of a datagram pair can send to any address.
        calls.allow("socketpair", args=[_equal(0, socket.AF_UNIX), _equal(1, kind, 0xF)])
    calls.errno("socketpair", errno.EACCES)
    for name, index in _FLAGS_ARGUMENT.items():  # Fast Open connects without connect().
        calls.errno(name, errno.EACCES, args=[_equal(index, _MSG_FASTOPEN, _MSG_FASTOPEN)])
    if has_broker:
        calls.notify("connect")
        # It would make the server's close() of a handed-over socket wait.
        calls.errno("setsockopt", 0, args=[_equal(1, socket.SOL_SOCKET), _equal(2, socket.SO_LINGER)])

    for name in _ON_SELF_ONLY.split():
        calls.errno(name, errno.EPERM, args=[ArgCmp(0, CmpOp.NE, 0)])
    for index in (0, 1):
        calls.errno("setpriority", errno.EPERM, args=[ArgCmp(index, CmpOp.NE, 0)])
    calls.errno("setrlimit", errno.EPERM, args=[_equal(0, resource.RLIMIT_DATA)])
    calls.errno("prlimit64", errno.EPERM, args=[_equal(1, resource.RLIMIT_DATA), ArgCmp(2, CmpOp.NE, 0)])
    for flag in _NEW_NAMESPACES:
        calls.errno("clone", errno.EPERM, args=[_equal(0, flag, flag)])
    for request in _CHANGING_IOCTLS:
        calls.errno("ioctl", errno.EPERM, args=[_equal(1, request)])
    if 0 < rules["landlock_abi"] < TRUNCATE_ABI:
        _guard_truncation(calls, set(known), has_broker)
    if 0 < rules["landlock_abi"] < SIGNAL_ABI and has_broker:
        _guard_signals(calls)
    for name in known:
        calls.allow(name)

    if listener := calls.load():
        # Whoever holds the listener answers for the kernel, so no copy may stay here.
        with listener, socket.socket(fileno=rules["broker"]) as to_server:
            socket.send_fds(to_server, [b"listener"], [listener.fileno()])


def _guard_truncation(calls: Filter, known: set[str], has_broker: bool) -> None:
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
