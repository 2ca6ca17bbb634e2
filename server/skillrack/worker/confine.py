"""A worker shuts itself in, before any skill code runs and before it has a second thread. Children inherit it all."""

import errno
import os
import stat
import sys
from typing import Any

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
BROKERED = ("chmod", "fchmod", "fchmodat", "utimensat")
_ON_SELF_ONLY = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"
_NEW_NAMESPACES = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)
_FLAGS_ARGUMENT = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}
_MSG_FASTOPEN = 0x20000000
# FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY: they change a file through a read-only descriptor.
_CHANGING_IOCTLS = (0x40086602, 0x401C5820, 0x40806685)
_CAPABILITY_VERSION_3, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
# Libraries size themselves by these. None shows another process.
_OWN_PROC_FILES = ("cgroup", "cmdline", "maps", "stat", "statm", "status")
_LOW_WORD = 0xFFFFFFFF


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
        _seatbelt(rules)
    if sys.platform == "linux":
        _drop_capabilities()
    if "landlock" in rules["means"]:
        _landlock(rules)
    if "seccomp" in rules["means"]:
        _seccomp(rules)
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


def _seatbelt(rules: dict[str, Any]) -> None:
    import nono_py

    capabilities = nono_py.CapabilitySet()
    for paths, mode in ((rules["read"], nono_py.AccessMode.READ), (rules["write"], nono_py.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, paths):
            (capabilities.allow_path if os.path.isdir(path) else capabilities.allow_file)(path, mode)
    capabilities.block_network()
    if rules["proxy_port"]:
        capabilities.allow_localhost_port(rules["proxy_port"])
    nono_py.apply(capabilities)


def _landlock(rules: dict[str, Any]) -> None:
    assert sys.platform == "linux"
    from landlockpy import AccessFS, AccessNet, Ruleset, Scope

    read = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
    change = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    make = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.MAKE_SYM | AccessFS.MAKE_FIFO
    write = read | change | make | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER
    for_files = AccessFS.READ_FILE | AccessFS.EXECUTE | change
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as ruleset:
        for paths, access in ((rules["read"], read), (rules["write"], write)):
            for path in filter(os.path.exists, paths):
                descriptor = os.open(path, os.O_PATH)
                opened = f"/proc/self/fd/{descriptor}"
                # The server checked real paths. Another skill could have put a link in the way since.
                if os.readlink(opened) != path:
                    raise OSError(f"{path} changed while the worker was starting")
                ruleset.allow_path(opened, access if stat.S_ISDIR(os.fstat(descriptor).st_mode) else access & for_files)
                os.close(descriptor)
        for name in _OWN_PROC_FILES:
            if os.path.exists(path := f"/proc/self/{name}"):
                os.open(path, os.O_PATH)  # Left open: /proc forgets an inode that nobody holds, and its rule with it.
                ruleset.allow_path(path, AccessFS.READ_FILE)
        if rules["proxy_port"]:
            ruleset.allow_port(rules["proxy_port"], AccessNet.CONNECT_TCP)
        ruleset.restrict()


def _seccomp(rules: dict[str, Any]) -> None:
    assert sys.platform == "linux"
    import resource
    import socket

    from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, syscalls

    def equal(index: int, value: int, mask: int = _LOW_WORD) -> ArgCmp:
        return ArgCmp(index, CmpOp.MASKED_EQ, value, mask=mask)  # The kernel ignores the high word of an int.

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
    for name in known.keys() & BROKERED:
        calls.notify(name) if has_broker else calls.errno(name, 0)

    if has_broker or rules["proxy_port"]:
        for family in (socket.AF_INET, socket.AF_INET6):
            for protocol in (0, socket.IPPROTO_TCP):
                calls.allow("socket", args=[equal(0, family), equal(1, socket.SOCK_STREAM, 0xF), equal(2, protocol)])
    calls.errno("socket", errno.EACCES)
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # One of a datagram pair can send to any address.
        calls.allow("socketpair", args=[equal(0, socket.AF_UNIX), equal(1, kind, 0xF)])
    calls.errno("socketpair", errno.EACCES)
    for name, index in _FLAGS_ARGUMENT.items():  # Fast Open connects without connect().
        calls.errno(name, errno.EACCES, args=[equal(index, _MSG_FASTOPEN, _MSG_FASTOPEN)])
    if has_broker:
        calls.notify("connect")
        # It would make the server's close() of a handed-over socket wait.
        calls.errno("setsockopt", 0, args=[equal(1, socket.SOL_SOCKET), equal(2, socket.SO_LINGER)])

    for name in _ON_SELF_ONLY.split():
        calls.errno(name, errno.EPERM, args=[ArgCmp(0, CmpOp.NE, 0)])
    for index in (0, 1):
        calls.errno("setpriority", errno.EPERM, args=[ArgCmp(index, CmpOp.NE, 0)])
    calls.errno("setrlimit", errno.EPERM, args=[equal(0, resource.RLIMIT_DATA)])
    calls.errno("prlimit64", errno.EPERM, args=[equal(1, resource.RLIMIT_DATA), ArgCmp(2, CmpOp.NE, 0)])
    for flag in _NEW_NAMESPACES:
        calls.errno("clone", errno.EPERM, args=[equal(0, flag, flag)])
    for request in _CHANGING_IOCTLS:
        calls.errno("ioctl", errno.EPERM, args=[equal(1, request)])
    for name in known:
        calls.allow(name)

    if listener := calls.load():
        # Whoever holds the listener answers for the kernel, so no copy may stay here.
        with listener, socket.socket(fileno=rules["broker"]) as to_server:
            socket.send_fds(to_server, [b"listener"], [listener.fileno()])
